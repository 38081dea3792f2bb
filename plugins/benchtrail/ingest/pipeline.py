"""The ingest: list scratch, read what has changed, store what is new."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import msgspec

from benchtrail.ingest.candidates import Candidate, candidates
from benchtrail.ingest.growth import Growth
from benchtrail.ingest.observe import Observer, printable
from benchtrail.ingest.reconcile import Reconciler
from benchtrail.ingest.state import FileState, ScanState
from benchtrail.ingest.tally import Tally
from benchtrail.ingest.workers import map_batches
from benchtrail.model.naming import Naming
from benchtrail.readers.registry import Readers, default_readers
from benchtrail.scratch import Entry, Scratch
from benchtrail.store import Store

Progress = Callable[[int, int], None]  # files done, files to read

# Bounds both memory and the work that a kill can cost.
RUNS_PER_FILE = 25_000


class _FileResult(msgspec.Struct, array_like=True, gc=False):
    state: FileState
    runs: list[Candidate]


def ingest(
    scratch: Scratch,
    store: Store,
    naming: Naming | None = None,
    *,
    readers: Readers | None = None,
    reread: bool = False,
    ingest_id: str | None = None,
    dag_id: str | None = None,
    progress: Progress | None = None,
) -> Tally:
    """Add the runs that the store lacks. Running it again, or twice at once, is harmless."""
    began = time.monotonic()
    naming, readers, tally = naming or Naming(), readers or default_readers(), Tally()
    scratch.never_scan(store.path)
    entries = {printable(entry.path): entry for entry in scratch.entries()}
    state = ScanState(store, scratch.address, readers.signature)
    changed = _sort_out(entries, state, reread, tally)
    gone = [path for path in state.files.keys() - entries.keys() if scratch.covers(path)]
    for path in gone:
        del state.files[path]

    observer = Observer(scratch, naming, readers, ingest_id or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}", dag_id)
    reconciler = Reconciler(store, Growth(scratch, entries, gone), naming, reread, tally)
    waiting: list[Candidate] = []
    done = 0
    decode = msgspec.msgpack.Decoder(list[_FileResult]).decode
    for packed in map_batches(lambda batch: _read_batch(observer, batch), changed, scratch.is_local):
        for result in decode(packed):
            path = printable(changed[done].path)
            tally.count_file(path, result.state.outcome, result.state.reason)
            tally.bytes_read += changed[done].size
            state.files[path] = result.state
            waiting += result.runs
            done += 1
        if len(waiting) >= RUNS_PER_FILE:
            reconciler.publish(waiting)
            waiting = []
        if progress:
            progress(done, len(changed))
    reconciler.publish(waiting)
    # Only now: a file must never count as read before its runs are safe.
    if changed or gone or not state.is_tidy:
        state.save()
    tally.seconds = round(time.monotonic() - began, 3)
    return tally


def _sort_out(entries: dict[str, Entry], state: ScanState, reread: bool, tally: Tally) -> list[Entry]:
    """Count the files that are as an earlier scan left them, and return the others."""
    changed = []
    for path, entry in entries.items():
        known = None if reread else state.of(entry)
        if not known:
            changed.append(entry)
        elif known.outcome == "read":
            tally.unchanged += 1
        else:
            tally.count_file(path, known.outcome, known.reason)
    return changed


def _read_batch(observer: Observer, batch: Sequence[Entry]) -> bytes:
    results = []
    for entry, observed in zip(batch, observer.observe(batch), strict=True):
        results.append(
            _FileResult(
                FileState(entry.signature, observed.outcome, observed.reason, observed.lasting), candidates(observed)
            )
        )
    return msgspec.msgpack.encode(results)
