"""Looks at what an ingest would read, to split it among workers."""

from itertools import pairwise
from math import ceil

from benchtrail.ingest.state import ScanState
from benchtrail.scratch import Scratch, Span
from benchtrail.store import Store

BYTES_PER_SHARD = 8 << 30
MAX_SHARDS = 32


def plan_shards(scratch: Scratch, store: Store, files_per_shard: int, reread: bool = False) -> list[Span]:
    """Cut the paths into spans of equal work. Together they hold every path, those that appear later too."""
    scratch.never_scan(store.path)
    entries, state = scratch.entries(), ScanState(store, scratch.address)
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
