"""Watches scratch for a run that has finished, whether or not an ingest gets to it first."""

import time
from datetime import datetime

from benchtrail.ingest.observe import Observer
from benchtrail.model.naming import Naming
from benchtrail.readers.registry import Readers
from benchtrail.scratch import Scratch
from benchtrail.store import Store
from benchtrail.store.lookup import Lookup


class Arrivals:
    """:param quiet_seconds: A file is opened once nothing has written to it for this long."""

    def __init__(self, scratch: Scratch, store: Store, readers: Readers, since: datetime, quiet_seconds: float) -> None:
        scratch.never_scan(store.path)
        self._scratch, self._store, self._readers = scratch, store, readers
        self._since, self._quiet_seconds = since, quiet_seconds
        self._passed_over: dict[str, str] = {}  # the signatures of files that need not be opened again

    def first(self) -> str | None:
        """Return a file that has come or changed since the start, and whose last run is new and has ended."""
        observer = Observer(self._scratch, Naming(), self._readers, ingest_id="waiting", dag_id=None)
        written_by = time.time() - self._quiet_seconds
        with Lookup(self._store) as lookup:
            for entry in self._scratch.entries():
                is_due = entry.changed >= self._since.timestamp() and entry.mtime <= written_by
                if not is_due or self._passed_over.get(entry.path) == entry.signature:
                    continue
                (result,) = observer.observe([entry])
                for run in result.runs[-1:] if result.state.outcome == "read" else ():
                    # A report that was only copied or touched is no news, but a crash can happen again to the letter.
                    if run.status == "failed" or (
                        run.status != "incomplete" and not lookup.stored_before(run.id, self._since)
                    ):
                        return entry.path
                if result.state.cacheable:
                    self._passed_over[entry.path] = entry.signature
        return None
