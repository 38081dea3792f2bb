"""The view of what went wrong on the way in: failed runs, files passed over and tuning conflicts."""

from collections import Counter
from typing import NamedTuple

from benchtrail.ingest.state import saved_scans
from benchtrail.store import Selection, Store
from benchtrail.store.folder import Folder
from benchtrail.web.index import Index
from benchtrail.web.view import Page, View

_ROWS = 20
_MERGES = "tuning-merge"


class PassedOver(NamedTuple):
    path: str
    outcome: str
    reason: str


class Scans:
    """Reads the state of the scans again only when it has changed: it lists every file of scratch."""

    def __init__(self) -> None:
        self._known: tuple[list[str], list[PassedOver]] = [], []

    def passed_over(self, store: Store) -> list[PassedOver]:
        """Return the unreadable files, then the skipped ones."""
        if (names := Folder(store.path / "scans", ".json").names()) != self._known[0]:
            files = {}
            for scan in saved_scans(store):
                for path, state in scan.files.items():
                    if state.outcome in ("skipped", "unreadable"):
                        files[scan.root, path] = PassedOver(path, state.outcome, state.reason or "")
                    elif files:
                        files.pop((scan.root, path), None)
            self._known = names, sorted(files.values(), key=lambda file: (file.outcome == "skipped", file.path))
        return self._known[1]


def health(index: Index, store: Store, files: list[PassedOver], pages: dict[str, int], rows: int = _ROWS) -> View:
    """`pages` says which page to show of `runs`, `files`, `merges` and `decisions`."""
    statuses = index.catalog.statuses
    merges = [key for key in index.catalog.keys if key.benchmark == _MERGES]
    decisions = store.decisions()[::-1]
    totals = {
        "runs": index.count_setbacks(),
        "files": len(files),
        "merges": sum(key.complete for key in merges),
        "decisions": len(decisions),
    }
    paging = {name: Page(total, pages.get(name, 1), rows) for name, total in totals.items()}
    facts = {
        "statuses": statuses,
        "outcomes": Counter(file.outcome for file in files),
        "runs": index.setbacks(count=rows, skip=paging["runs"].skip),
        "files": paging["files"].of(files),
        "merges": index.newest(Selection(), merges, count=rows, skip=paging["merges"].skip),
        "decisions": paging["decisions"].of(decisions),
        "paging": paging,
    }
    return View("health", "Ingest health", facts)
