"""Keeps an index of a store up to date, and shares it through the store's folder `index`, which is derived."""

import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import file_digest
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchtrail.files import publishing
from benchtrail.report.catalog import Catalog
from benchtrail.report.index import Index, runs_file
from benchtrail.report.indexing import build
from benchtrail.store import Selection, Store
from benchtrail.store.folder import Folder, new_name

# Series go stale by the clock alone, so verdicts expire even if the store stays as it is.
# A report is stricter than the page, so that an hourly report keeps the page's index from ever expiring.
PAGE_LIFE, REPORT_LIFE = timedelta(minutes=90), timedelta(minutes=20)
_FORMAT = "v1"


class _Manifest(msgspec.Struct):
    catalog: Catalog
    digest: str  # of the runs


def index_of(store: Store, selection: Selection, life: timedelta = REPORT_LIFE) -> Index:
    """Return a current index: that of the whole store is shared, and that of a selection is the caller's own."""
    folder, whole = TemporaryDirectory(prefix="benchtrail-"), selection == Selection()
    if whole and (catalog := _fetch(store, runs_file(folder), life)):
        return Index(catalog, folder)
    catalog = build(store, selection, runs_file(folder))
    if whole:
        with suppress(OSError):  # Without write access or room, each process builds its own.
            _publish(store, catalog, runs_file(folder))
    return Index(catalog, folder)


def _is_current(catalog: Catalog, version: str, life: timedelta) -> bool:
    return catalog.version == version and abs(datetime.now(UTC) - catalog.checked) < life


def _manifests(store: Store) -> Folder:
    return Folder(store.path / "index" / _FORMAT, ".json")


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


def _fetch(store: Store, target: Path, life: timedelta) -> Catalog | None:
    """Whatever is wrong with a shared index, a new one mends it."""
    manifests, version = _manifests(store), store.version()
    with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        newest = [name for name in manifests.names() if version in name][-1:]
        for name, content in manifests.read(newest).items():
            manifest = msgspec.json.decode(content, type=_Manifest)
            if _is_current(manifest.catalog, version, life):
                with (manifests.path / name).with_suffix(".parquet").open("rb") as shared, target.open("wb") as own:
                    shutil.copyfileobj(shared, own)
                return manifest.catalog if _digest(target) == manifest.digest else None
    return None


def _publish(store: Store, catalog: Catalog, runs: Path) -> None:
    manifests, stem = _manifests(store), new_name(f"-{catalog.version}")
    with publishing(manifests.path / f"{stem}.parquet") as draft:
        shutil.copyfile(runs, draft)
    manifests.publish(msgspec.json.encode(_Manifest(catalog, _digest(runs))), f"{stem}.json")
    # Readers work on copies, so the older ones can go at once.
    manifests.remove(name for name in Folder(manifests.path, "").names() if name < stem)


class Keeper:
    """Holds a server's index, and builds the next in the background, one at a time."""

    def __init__(self, patience: float) -> None:
        self._patience, self._lock = patience, threading.Lock()
        self._index: Index | None = None
        self._next: Future[Index] | None = None
        self._deadline = 0.0  # until which requests wait for it

    def get(self, store: Store) -> tuple[Index | None, bool]:
        """Return the newest index and whether it is current. Raise what made the last build fail."""
        version = store.version()
        # The first build to end may have begun before the store last changed.
        for _ in range(2):
            with self._lock:
                if self._next and self._next.done():
                    ended, self._next = self._next, None
                    self._index = ended.result()
                if self._index and _is_current(self._index.catalog, version, PAGE_LIFE):
                    return self._index, True
                if not self._next:
                    self._next = _in_background(lambda: index_of(store, Selection(), PAGE_LIFE))
                    self._deadline = time.monotonic() + self._patience
                under_way = self._next
            if wait([under_way], max(self._deadline - time.monotonic(), 0)).not_done:
                return self._index, False
            version = store.version()
        index = under_way.result()
        return index, _is_current(index.catalog, version, PAGE_LIFE)


def _in_background(job: Callable[[], Index]) -> "Future[Index]":
    """An executor's thread would keep the server from stopping until its build has ended."""
    future: Future[Index] = Future()

    def work() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, name="benchtrail-index", daemon=True).start()
    return future
