"""Tallies as states that tasks hand to each other, and their merger into the totals of a DAG run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from math import isfinite
from typing import Any, get_args

from benchtrail.analysis.stats import SumStats
from benchtrail.ingest.tally import Tally
from benchtrail.model.record import Status

_COUNTS = ("files", "read", "unchanged", "skipped", "unreadable", "added", "known", "revised", "bytes_read")
_STATUSES = get_args(Status)
_RATES = {"files_per_s": "files", "added_per_s": "added", "bytes_per_s": "bytes_read"}

States = Mapping[str, Mapping[str, Any]]


def tally_states(tally: Tally, source: str, started: datetime, ended: datetime) -> States:
    """Return a tally as JSON. `source` names the task, and must not change when it is tried again."""
    # Always the same names, so that a later try replaces all that an earlier one counted.
    counts = {name: getattr(tally, name) for name in _COUNTS}
    counts |= {status: tally.added_by_status.get(status, 0) for status in _STATUSES}
    states = {}
    for name, count in counts.items():
        stats = SumStats(source=source, started=started.timestamp(), ended=ended.timestamp())
        stats.push(count)
        states[name] = stats.to_state()
    return states


def merge_totals(tallies: Iterable[States | None]) -> dict[str, Any]:
    """Add up what `tally_states` returned, each source once. None stands for a task that did not finish.

    Rates are over the wall clock, from the first start to the last end, and None if no time passed.
    """
    sums: dict[str, SumStats] = defaultdict(SumStats)
    for states in tallies:
        for name, state in (states or {}).items():
            sums[name].merge([SumStats.from_state(state)])
    totals = {name: int(sums[name].peek()) if len(sums[name]) else 0 for name in (*_COUNTS, *_STATUSES)}
    by_status = {status: count for status in _STATUSES if (count := totals.pop(status))}
    rates = {rate: sums[name].throughput() for rate, name in _RATES.items()}
    return {
        **totals,
        "added_by_status": by_status,
        "seconds": sums["files"].seconds(),
        **{name: rate if isfinite(rate) else None for name, rate in rates.items()},
    }
