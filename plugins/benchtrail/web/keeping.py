"""Keeps an index of a store up to date, and shares it through the store's folder `index`, which is derived."""

import math
import shutil
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import file_digest
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchtrail.files import publishing
from benchtrail.store import Selection, Store
from benchtrail.store.folder import Folder, new_name
from benchtrail.web.catalog import Catalog
from benchtrail.web.index import Index
from benchtrail.web.indexing import build

# Series go stale by the clock alone, so verdicts expire even if the store stays as it is.
# A report is stricter than the page, so that an hourly report keeps the page's index from ever expiring.
PAGE_LIFE, REPORT_LIFE = timedelta(minutes=90), timedelta(minutes=20)
_FORMAT = "v1"
_RETRY_SECONDS = 15


class _Manifest(msgspec.Struct):
    catalog: Catalog
    digest: str  # of the runs


def index_of(store: Store, selection: Selection, life: timedelta = REPORT_LIFE) -> Index:
    """Return a current index: that of the whole store is shared, and that of a selection is the caller's own."""
    with TemporaryDirectory(prefix="benchtrail-") as folder:
        runs, whole = Path(folder, "runs.parquet"), selection == Selection()
        if whole and (catalog := _fetch(store, runs, life)):
            return Index(catalog, runs)
        catalog = build(store, selection, runs)
        if whole:
            with suppress(OSError):  # Without write access or room, each process builds its own.
                _publish(store, catalog, runs)
        return Index(catalog, runs)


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


class _Build:
    def __init__(self, store: Store, version: str) -> None:
        self.version, self.began, self._failed = version, time.monotonic(), math.inf
        self.outcome: Future[Index] = Future()
        # An executor's thread would keep the server from stopping until the build has ended.
        threading.Thread(target=self._work, args=[store], name="benchtrail-index", daemon=True).start()

    def _work(self, store: Store) -> None:
        try:
            self.outcome.set_result(index_of(store, Selection(), PAGE_LIFE))
        except Exception as error:
            self._failed = time.monotonic()
            self.outcome.set_exception(error)

    def has_just_failed(self, version: str) -> bool:
        """Starting again at once would hide the cause of a slow failure behind a page that waits."""
        return self.version == version and 0 <= time.monotonic() - self._failed < _RETRY_SECONDS


class Keeper:
    """Holds a server's index, and builds the next in the background, one at a time."""

    def __init__(self, patience: float) -> None:
        self._patience, self._lock = patience, threading.Lock()
        self._index: Index | None = None
        self._build: _Build | None = None

    def get(self, store: Store) -> tuple[Index | None, bool]:
        """Return the newest index and whether it is current. Raise what made the last build fail."""
        # The first build to end may have begun before the store last changed.
        for is_last in (False, False, True):
            version = store.version()
            with self._lock:
                if (last := self._build) and last.outcome.done():
                    if not last.outcome.exception() or last.has_just_failed(version):
                        self._index = last.outcome.result()
                    self._build = None
                if self._index and _is_current(self._index.catalog, version, PAGE_LIFE):
                    return self._index, True
                under_way = self._build = self._build or _Build(store, version)
            if is_last or wait([under_way.outcome], under_way.began + self._patience - time.monotonic()).not_done:
                break
        return self._index, False
