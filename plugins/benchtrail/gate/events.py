"""What changed between one run of a series and the next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from benchtrail.gate.findings import ContextChange, Event, Shift
from benchtrail.model.columns import Series
from benchtrail.model.labels import marks_occasion, names_commit
from benchtrail.model.text import figure
from benchtrail.model.workloads import is_other_load, load_metrics

_RECENT_RUNS = 7


def event_at(series: Series, index: int) -> Event:
    if not index:
        return Event(first=series.run(0))
    loads = [
        ContextChange(load.metric, figure(load.before), figure(load.after)) for load in load_changes(series, index)
    ]
    changes = context_changes(series.settings(index - 1), series.settings(index))
    # A series that gave way to another is named by that first.
    before, after = series.rows[index - 1][3], series.rows[index][3]
    changes.sort(key=lambda change: change.key not in before and change.key not in after)
    event = Event(first=series.run(index), previous=series.run(index - 1), context=loads + changes)
    return with_cause(event, series, index, changes)


def with_cause(event: Event, series: Series, index: int, changes: Sequence[ContextChange]) -> Event:
    """Add what tells its cause from that of an event in another series. Only earlier runs have a say, so it stays."""
    recent = [series.settings(at) for at in range(max(index - _RECENT_RUNS, 0), index)]
    often = Counter(change.key for old, new in pairwise(recent) for change in context_changes(old, new))
    rare = [c for c in changes if often[c.key] < 2 and not names_commit(c.key) and None not in (c.before, c.after)]
    event.cause = min(rare, key=lambda change: (change.key != "version", change.key), default=None)
    if keys := [change.key for change in changes if names_commit(change.key)]:
        stated = [
            *(settings.get(key) for settings in recent for key in keys),
            *(c.after for c in changes if c.key in keys),
        ]
        event.commits = tuple(dict.fromkeys(filter(None, stated)))
    return event


def context_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[ContextChange]:
    changes = [
        ContextChange(key, before.get(key), after.get(key))
        for key in {key for key, _ in before.items() ^ after.items()}
        if not marks_occasion(key)
    ]
    # A setting that only one side prints is more often a new report format than a cause.
    return sorted(
        changes, key=lambda c: (None in (c.before, c.after), c.key != "version", not names_commit(c.key), c.key)
    )


def load_changes(series: Series, index: int) -> list[Shift]:
    names = [name for name in load_metrics(series.timeline.dimensions) if name in series.metrics]
    pairs = {name: series.metrics[name][index - 1 : index + 1].tolist() for name in names}
    return [Shift.between(name, old, new) for name, (old, new) in pairs.items() if is_other_load(old, new)]


def explained(series: Series, earliest: int, latest: int) -> list[int]:
    """Return the runs at which something changed that otherwise stays put."""
    around = range(max(earliest - 3, 1), min(latest + 4, len(series)))
    keys = {at: [c.key for c in context_changes(series.settings(at - 1), series.settings(at))] for at in around}
    often = Counter(key for changed in keys.values() for key in changed)
    return [index for index in range(earliest, latest + 1) if any(often[key] == 1 for key in keys[index])]
