"""Looks at what an ingest would read, to wait for it or to split it among workers."""

import time
from itertools import pairwise
from math import ceil

from benchtrail.ingest.state import ScanState
from benchtrail.scratch import Entry, Scratch, Span
from benchtrail.store import Store

BYTES_PER_SHARD = 8 << 30
MAX_SHARDS = 32


def plan_shards(scratch: Scratch, store: Store, files_per_shard: int, reread: bool = False) -> list[Span]:
    """Cut the paths into spans of equal work. Together they hold every path, those that appear later too."""
    entries, state = _look(scratch, store)
    waiting = [entry for entry in entries if reread or not state.of(entry)]
    loads = [max(1 / files_per_shard, entry.size / BYTES_PER_SHARD) for entry in waiting]
    count = min(ceil(round(sum(loads), 6)), MAX_SHARDS)
    cuts: list[str | None] = [None]
    share, done = sum(loads) / max(count, 1), 0.0
    for entry, load in zip(waiting, loads, strict=True):
        if len(cuts) < count and done + load / 2 > share * len(cuts) and entry.path.isascii():
            cuts.append(entry.path)
        done += load
    return list(pairwise([*cuts, None]))


def count_new_files(scratch: Scratch, store: Store, quiet_seconds: float = 0) -> int:
    """Count the files that no ingest has seen as they are, and that nothing has written to for a while."""
    entries, state = _look(scratch, store)
    written_by = time.time() - quiet_seconds
    return sum(bool(entry.size) and entry.mtime <= written_by and not state.has_tried(entry) for entry in entries)


def _look(scratch: Scratch, store: Store) -> tuple[list[Entry], ScanState]:
    scratch.never_scan(store.path)
    return scratch.entries(), ScanState(store, scratch.address)
