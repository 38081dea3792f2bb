"""What earlier scans made of each file. It is derived: without it every file is read again, to the same end."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from benchtrail.ingest.observe import Outcome, printable
from benchtrail.model.record import make_id
from benchtrail.scratch import Entry
from benchtrail.store import Store
from benchtrail.store.folder import Folder, new_name


class FileState(msgspec.Struct, array_like=True, frozen=True, gc=False):
    signature: str
    outcome: Outcome
    reason: str | None = None
    lasting: bool = True  # False if the same file may give another outcome next time


class SavedScan(msgspec.Struct):
    root: str
    readers: str
    time: datetime
    files: dict[str, FileState]


class ScanState:
    """Each scan writes the whole state anew and removes those it started from, so racing scans leave several."""

    def __init__(self, store: Store, root: str, readers: str = "") -> None:
        self._folder = Folder(store.path / "scans", ".json")
        self._root, self._readers = root, make_id(readers.encode())
        self._suffix = f".{make_id(root.encode(errors='surrogateescape'))[:12]}.json"
        for _ in range(3):  # Another scan may replace a state between listing and reading.
            self._sources = [name for name in self._folder.names() if name.endswith(self._suffix)]
            contents = self._folder.read(self._sources)
            if len(contents) == len(self._sources):
                break
        self.files: dict[str, FileState] = {}
        doubted = set()
        for saved in _decoded(contents):
            files = saved.files
            if readers and saved.readers != self._readers:
                files = {path: state for path, state in files.items() if state.outcome == "read"}
            # One of the scans may have read a log while it grew. Reading it again settles that.
            doubted |= {path for path in self.files.keys() & files.keys() if self.files[path] != files[path]}
            self.files |= files
        for path in doubted:
            del self.files[path]
        self.is_tidy = len(self._sources) == 1

    def has_tried(self, entry: Entry) -> bool:
        known = self.files.get(printable(entry.path))
        return known is not None and known.signature == entry.signature

    def of(self, entry: Entry) -> FileState | None:
        """Return what reading this file would come to, if an earlier scan has shown that."""
        known = self.files.get(printable(entry.path))
        return known if known and known.lasting and known.signature == entry.signature else None

    def save(self) -> None:
        saved = SavedScan(printable(self._root), self._readers, datetime.now(UTC), self.files)
        name = self._folder.publish(msgspec.json.encode(saved), new_name(self._suffix))
        self._folder.remove(self._sources)
        self._sources = [name]


def saved_scans(store: Store) -> list[SavedScan]:
    """Return what the latest scans made of each file, for those who want to know why one was passed over."""
    folder = Folder(store.path / "scans", ".json")
    return list(_decoded(folder.read(folder.names())))


def _decoded(contents: dict[str, bytes]) -> Iterator[SavedScan]:
    for _, content in sorted(contents.items()):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            yield msgspec.json.decode(content, type=SavedScan)
