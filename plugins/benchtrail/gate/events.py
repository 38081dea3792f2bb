"""What changed between one run of a series and the next."""

from collections.abc import Mapping

from benchtrail.gate.findings import ContextChange, Event, Shift
from benchtrail.model.columns import Series
from benchtrail.model.labels import marks_occasion, names_commit
from benchtrail.model.text import figure
from benchtrail.model.workloads import OTHER_LOAD, load_metrics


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
    return Event(first=series.run(index), previous=series.run(index - 1), context=loads + changes)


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
    return [
        Shift.between(name, old, new)
        for name, (old, new) in pairs.items()
        if old > OTHER_LOAD * new or new > OTHER_LOAD * old
    ]
