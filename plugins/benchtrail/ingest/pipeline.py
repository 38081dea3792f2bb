"""The ingest: list scratch, read what has changed, store what is new."""

import time
from collections.abc import Callable
from getpass import getuser

import msgspec

from benchtrail.ingest.identity import Identities
from benchtrail.ingest.missing import in_place_of_results
from benchtrail.ingest.observe import FileResult, FileState, Found, Observer, printable
from benchtrail.ingest.reconcile import Reconciler
from benchtrail.ingest.relabels import Relabels
from benchtrail.ingest.state import ScanState
from benchtrail.ingest.tally import Tally
from benchtrail.ingest.workers import map_batches
from benchtrail.model.naming import Naming
from benchtrail.model.text import counted
from benchtrail.readers.registry import Readers, default_readers
from benchtrail.scratch import Entry, Scratch
from benchtrail.store import Store
from benchtrail.store.lookup import Lookup

Progress = Callable[[int, int], None]  # files done, files to read

# Bounds both memory and the work that a kill can cost.
RUNS_PER_FILE = 25_000

_decode = msgspec.msgpack.Decoder(list[FileResult]).decode


def ingest(
    scratch: Scratch,
    store: Store,
    naming: Naming | None = None,
    *,
    readers: Readers | None = None,
    reread: bool = False,
    relabel_as: Callable[[], str] | None = getuser,
    ingest_id: str | None = None,
    dag_id: str | None = None,
    processes: int = 1,
    progress: Progress | None = None,
) -> Tally:
    """Add the runs that the store lacks. Running it again, or twice at once, is harmless.

    :param relabel_as: Names the user who gives a reread's labels to stored runs. With none, only new runs get them.
    :param ingest_id: What the records name as their ingest. With none, no later scan is expected.
    """
    naming, readers, tally = naming or Naming(), readers or default_readers(), Tally(started=time.time())
    scratch.never_scan(store.path)
    entries = {printable(entry.path): entry for entry in scratch.entries()}
    state = ScanState(store, scratch.address, readers.signature)
    changed = _sort_out(entries, state, reread, tally)
    gone = [path for path in state.files.keys() - entries.keys() if scratch.covers(path)]
    for path in gone:
        del state.files[path]

    observer = Observer(scratch, naming, readers, ingest_id, dag_id, entries)
    batches = map_batches(
        lambda batch: msgspec.msgpack.encode(observer.observe(batch)), _killed_by, changed, scratch.is_local, processes
    )
    waiting: list[Found] = []
    crashes: list[Found] = []
    blanks: list[Found] = []
    done, relabels = 0, Relabels(store)
    with Lookup(store) as lookup:
        identities = Identities(scratch, entries, gone, reread)
        reconciler = Reconciler(store, lookup, identities, naming, reread, tally, relabels)
        for packed in batches:
            for result in _decode(packed):
                state.files[printable(changed[done].path)] = result.state
                waiting += result.runs
                crashes += [result.crash] if result.crash else []
                blanks += [result.blank] if result.blank else []
                done += 1
            if len(waiting) >= RUNS_PER_FILE:
                reconciler.publish(waiting)
                waiting = []
            if progress:
                progress(done, len(changed))
        reconciler.publish(waiting)
        reconciler.publish(adopted := reconciler.adopt(in_place_of_results(crashes, blanks, state.files, lookup)))
        reconciler.finish()
    for made in relabels.decide(relabel_as) if relabel_as else ():
        tally.hints.append(f"Relabelled {counted(len(made.runs), 'run')}: `benchtrail undo {made.id}` takes that back.")
    for crash in adopted:
        if state.files[crash.path].outcome == "skipped":
            state.files[crash.path] = FileState(entries[crash.path].signature, "read")
    for entry in changed:
        known = state.files[path := printable(entry.path)]
        tally.count_file(path, known.outcome, known.reason)
        tally.bytes_read += entry.size
    # Only now: a file must never count as read before its runs are safe.
    if changed or gone or not state.is_tidy:
        state.save()
    if naming.has_patterns:  # Earlier scans count, or a pattern for a weekly job would be named every night.
        tally.hints += naming.unmatched([path for path, known in state.files.items() if known.outcome == "read"])
    tally.suggest(state.readers_changed, is_named=bool((naming.keys and relabel_as) or naming.has_patterns))
    tally.seconds = round(time.time() - tally.started, 3)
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


def _killed_by(entry: Entry) -> bytes:
    reason = "the process that read it was killed, as when memory runs out"
    return msgspec.msgpack.encode([FileResult(FileState(entry.signature, "unreadable", reason, cacheable=False))])
