"""What earlier scans made of each file. It is derived: without it every file is read again, to the same end."""

from datetime import UTC, datetime

import msgspec

from benchtrail.ingest.observe import FileState, printable
from benchtrail.model.record import make_id
from benchtrail.scratch import Entry
from benchtrail.store import Store
from benchtrail.store.folder import Folder


class SavedScan(msgspec.Struct):
    root: str
    readers: str
    time: datetime
    files: dict[str, FileState]


class ScanState:
    """Each scan writes the whole state anew and removes those it started from, so racing scans leave several."""

    def __init__(self, store: Store, root: str, readers: str = "") -> None:
        suffix = f".{make_id(root.encode(errors='surrogateescape'))[:12]}.json"
        self._folder = Folder(store.scan_files.path, suffix)
        self._root, self._readers = root, make_id(readers.encode())
        for _ in range(3):  # Another scan may replace a state between listing and reading.
            self._sources = self._folder.names()
            contents = self._folder.read_derived(self._sources, SavedScan)
            if len(contents) == len(self._sources):
                break
        self.files: dict[str, FileState] = {}
        self.readers_changed, doubted = False, set()
        for saved in contents.values():
            files = saved.files
            if readers and saved.readers != self._readers:
                self.readers_changed = True
                files = {path: state for path, state in files.items() if state.outcome == "read"}
            # One of the scans may have read a log while it grew. Reading it again settles that.
            doubted |= {path for path in self.files.keys() & files.keys() if self.files[path] != files[path]}
            self.files |= files
        for path in doubted:
            del self.files[path]
        self.is_tidy = len(self._sources) == 1

    def of(self, entry: Entry) -> FileState | None:
        """Return what reading this file would come to, if an earlier scan has shown that."""
        known = self.files.get(printable(entry.path))
        return known if known and known.cacheable and known.signature == entry.signature else None

    def save(self) -> None:
        saved = SavedScan(printable(self._root), self._readers, datetime.now(UTC), self.files)
        name = self._folder.publish(msgspec.json.encode(saved))
        self._folder.remove(self._sources)
        self._sources = [name]


def saved_scans(store: Store) -> list[SavedScan]:
    """Return what the latest scans made of each file, for those who want to know why one was passed over."""
    return list(store.scan_files.read_derived(store.scan_files.names(), SavedScan).values())
