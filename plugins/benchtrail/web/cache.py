"""Keeps the page's index up to date. Its verdicts are shared through the store's folder `index`, which is derived."""

import math
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib import metadata

import msgspec

from benchtrail.store import Selection, Store
from benchtrail.store.folder import Folder
from benchtrail.web.index import Index, Saved

_LIFE = timedelta(
    minutes=30
)  # Series go stale by the clock alone, so an index expires even if the store stays as it is.
_RETRY_SECONDS = 15


def index_of(store: Store, selection: Selection) -> Index:
    """Return a current index. The verdicts on the whole store are shared, and those on a selection the caller's own."""
    # Another release may judge by other rules.
    history, shared = store.history(), Folder(store.path / "index" / f"v2-{metadata.version('benchtrail')}", ".json")
    if not selection.is_everything:
        return Index(history, history.checked(selection))
    known = None
    with suppress(OSError):
        known = next(iter(shared.read_derived(shared.names()[-1:], Saved).values()), None)
    index = Index(history, known=known)
    if index.catalog.saved != known:
        with suppress(OSError):  # Without write access or room, each process builds its own.
            name = shared.publish(msgspec.json.encode(index.catalog.saved))
            shared.remove(older for older in shared.names() if older < name)
    return index


def _is_current(index: Index, version: str) -> bool:
    return index.catalog.version == version and abs(datetime.now(UTC) - index.catalog.checked) < _LIFE


class _Build:
    def __init__(self, store: Store, version: str) -> None:
        self.version, self.began, self._failed = version, time.monotonic(), math.inf
        self.outcome: Future[Index] = Future()
        # An executor's thread would keep the server from stopping until the build has ended.
        threading.Thread(target=self._work, args=[store], name="benchtrail-index", daemon=True).start()

    def _work(self, store: Store) -> None:
        try:
            self.outcome.set_result(index_of(store, Selection()))
        except Exception as error:
            self._failed = time.monotonic()
            self.outcome.set_exception(error)

    def has_just_failed(self, version: str) -> bool:
        """Starting again at once would hide the cause of a slow failure behind a page that waits."""
        return self.version == version and 0 <= time.monotonic() - self._failed < _RETRY_SECONDS


class IndexCache:
    """Holds a server's index, and builds the next in the background, one at a time."""

    def __init__(self, patience: float) -> None:
        self._patience, self._lock = patience, threading.Lock()
        self._index: Index | None = None
        self._build: _Build | None = None

    def get(self, store: Store) -> tuple[Index | None, bool]:
        """Return the newest index and whether it is current. Raise what made the last build fail."""
        # The first build to end may have begun before the store last changed.
        for is_last in (False, False, True):
            version = store.listing().version
            with self._lock:
                if (last := self._build) and last.outcome.done():
                    if not last.outcome.exception() or last.has_just_failed(version):
                        self._index = last.outcome.result()
                    self._build = None
                if self._index and _is_current(self._index, version):
                    return self._index, True
                under_way = self._build = self._build or _Build(store, version)
            if is_last or wait([under_way.outcome], under_way.began + self._patience - time.monotonic()).not_done:
                break
        return self._index, False
