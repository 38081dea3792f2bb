"""The view of what went wrong on the way in: failed runs, files passed over and tuning conflicts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchtrail.ingest.state import saved_scans
from benchtrail.model.record import TUNING_MERGE
from benchtrail.store import Decision, Store
from benchtrail.store.fold import StoredSeries
from benchtrail.web.index import Index
from benchtrail.web.views import Page, View

_ROWS = 20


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
        if (names := store.scan_files.names()) != self._known[0]:
            files = {}
            for scan in saved_scans(store):
                for path, state in scan.files.items():
                    if state.outcome in ("skipped", "unreadable"):
                        files[scan.root, path] = PassedOver(path, state.outcome, state.reason or "")
                    elif files:
                        files.pop((scan.root, path), None)
            self._known = names, sorted(files.values(), key=lambda file: (file.outcome == "skipped", file.path))
        return self._known[1]


def health(index: Index, files: list[PassedOver], pages: dict[str, int], rows: int = _ROWS) -> View:
    """`pages` says which page to show of `runs`, `files`, `merges` and `decisions`."""
    history, merges = index.history, index.scope.having("benchmark", TUNING_MERGE)
    causes, decisions = history.causes(index.runs), history.decisions[::-1]
    totals = {
        "runs": len(causes),
        "files": len(files),
        "merges": sum(count for _, _, count, _ in history.counts(merges)),
        "decisions": len(decisions),
    }
    paging = {name: Page(total, pages.get(name, 1), rows) for name, total in totals.items()}
    alike = dict(paging["runs"].of(causes))
    made = paging["decisions"].of(decisions)
    facts = {
        "statuses": index.catalog.statuses,
        "outcomes": Counter(file.outcome for file in files),
        "runs": [(run, alike[run.id]) for run in history.newest(index.runs.having("id", *alike), len(alike))],
        "files": paging["files"].of(files),
        "merges": history.newest(merges, rows, paging["merges"].skip),
        "decisions": list(zip(made, _series_of(index, made), strict=True)),
        "paging": paging,
    }
    return View("health", "Ingest health", facts)


def _series_of(index: Index, decisions: Sequence[Decision]) -> Iterator[list[StoredSeries]]:
    # Of the runs that an acceptance lists for a series, the last names it.
    runs = [[ids[-1] for ids in (one.runs, *one.more)] if one.action == "accept" else one.runs for one in decisions]
    located = index.history.locate(run for own in runs for run in own) if decisions else {}
    return (list(dict.fromkeys(located[run][0] for run in own if run in located)) for own in runs)
