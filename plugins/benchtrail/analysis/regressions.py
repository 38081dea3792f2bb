"""Turns the changes of each metric into the events of a series, and tells which regressions still stand."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from benchtrail.analysis.changes import Change, find_changes
from benchtrail.analysis.findings import Event, PastChange, Shift
from benchtrail.analysis.series import RECENT_RUNS, Series, context_changes
from benchtrail.metrics import describe

# A gate looks at every metric again after every run, so it needs more evidence than one look at one metric.
GATE_EVIDENCE = 12.0
_SETTLED_RUNS = 5  # A better level that lasted less was luck, and losing it is no regression.
_SLACK = 2  # runs by which two metrics may disagree on when one event began

Outcome = Literal["regression", "recovered", "improvement"]


@dataclass
class _Step:
    metric: str
    outcome: Outcome
    change: Change
    before: float
    after: float
    last: Change  # the same as `change`, unless this is a creep of several

    @property
    def is_creep(self) -> bool:
        return self.last is not self.change

    @property
    def blur(self) -> int:
        return self.last.latest - self.change.earliest


def worse_sign(metric: str) -> int:
    """Return 1 if more is worse, -1 if less is, and 0 for a metric that is not gated."""
    better = (known := describe(metric)) and known.better
    return {"lower": 1, "higher": -1}.get(better or "", 0)


def past_changes(series: Series, min_size: float) -> list[PastChange]:
    steps = [
        step
        for metric, values in series.metrics.items()
        if worse_sign(metric) and not all(map(math.isnan, values[-RECENT_RUNS:]))
        for step in _join_creep(
            _steps(metric, find_changes(values, min_size=min_size, min_evidence=GATE_EVIDENCE), min_size)
        )
    ]
    changes = []
    for group in _group(steps):
        # A regression has recovered once all of its metrics have. Until then it names those that have not.
        group = [step for step in group if step.outcome == "regression"] or group
        changes.append(PastChange(group[0].outcome, _event(series, group)))
    return sorted(changes, key=lambda change: change.event.first.time)


def _steps(metric: str, changes: list[Change], min_size: float) -> list[_Step]:
    """Walk through the changes of a metric, closing each regression whose earlier level comes back."""
    sign = worse_sign(metric)
    steps: list[_Step] = []
    for change in _without_luck(changes, sign, min_size):
        step = _Step(metric, "regression", change, change.before, change.after, change)
        if sign * (change.after - change.before) > 0:
            steps.append(step)
            continue
        standing = [old for old in steps if old.outcome == "regression"]
        for old in standing:
            if _excess(change, old.before, min_size) != sign:
                old.outcome = "recovered"
            elif sign * (old.after - change.after) > 0:
                old.after = change.after
        if not standing or _excess(change, standing[0].before, min_size) == -sign:
            steps.append(replace(step, outcome="improvement"))
    return steps


def _excess(change: Change, level: float, min_size: float) -> int:
    """Return 1 if the change ends clearly above the level, -1 if clearly below, and else 0."""
    if abs(change.after - level) <= abs(level) * max(min_size, 3 * change.error):
        return 0
    return 1 if change.after > level else -1


def _without_luck(changes: list[Change], sign: int, min_size: float) -> list[Change]:
    """Leave out each short spell of good runs, so that what follows is held against what went before."""
    kept: list[Change] = []
    for change in changes:
        gain = kept[-1] if kept and change.index - kept[-1].index < _SETTLED_RUNS else None
        if gain and sign * (gain.after - gain.before) < 0 < sign * (change.after - change.before):
            kept.pop()
            if _excess(change, gain.before, min_size):
                kept.append(msgspec.structs.replace(change, before=gain.before))
        else:
            kept.append(change)
    return kept


def _join_creep(steps: list[_Step]) -> list[_Step]:
    joined: list[_Step] = []
    for step in steps:
        old = joined[-1] if joined else None
        if (
            old
            and old.outcome == step.outcome
            and old.last.after == step.before
            and _is_creeping(old.last, step.change)
        ):
            old.after, old.last = step.after, step.change
        else:
            joined.append(step)
    return joined


def _is_creeping(first: Change, second: Change) -> bool:
    """Noise can make one stair of a slope look like a step, but not like a sharp one."""
    return (first.gradual or second.gradual) and not _is_sharp(first) and not _is_sharp(second)


def _is_sharp(change: Change) -> bool:
    return not change.gradual and change.latest - change.earliest <= _SLACK


def _group(steps: list[_Step]) -> list[list[_Step]]:
    """Gather the steps that one event could explain. The first of each group says best when it happened."""
    groups: list[list[_Step]] = []
    for step in sorted(steps, key=lambda step: (0, -step.blur) if step.is_creep else (1, step.blur)):
        fitting = [group for group in groups if _fits(step, group)]
        if fitting:
            min(fitting, key=lambda group: abs(group[0].change.index - step.change.index)).append(step)
        else:
            groups.append([step])
    return groups


def _fits(step: _Step, group: list[_Step]) -> bool:
    lead = group[0]
    if (lead.outcome == "improvement") != (step.outcome == "improvement"):
        return False
    if lead.is_creep:
        if not step.is_creep and _is_sharp(step.change):
            return False
    elif any(other.metric == step.metric for other in group):
        return False
    return step.change.earliest - _SLACK <= lead.last.latest and lead.change.earliest <= step.last.latest + _SLACK


def _event(series: Series, group: list[_Step]) -> Event:
    lead = group[0]
    if lead.is_creep:
        event = series.event_at(min(step.change.index for step in group))
        event.last_step = series.row(max(step.last.index for step in group)).run().time
    else:
        event = series.event_at(_likeliest_start(series, lead.change))
    event.gradual = lead.is_creep or all(step.change.gradual for step in group)
    by_metric: dict[str, list[_Step]] = {}
    for step in sorted(group, key=lambda step: step.change.index):
        by_metric.setdefault(step.metric, []).append(step)
    event.shifts = plainest_first(
        Shift.between(metric, steps[0].before, steps[-1].after) for metric, steps in by_metric.items()
    )
    return event


def plainest_first(shifts: Iterable[Shift]) -> list[Shift]:
    """Lead with throughput, which people know a benchmark by, and go on by size."""
    return sorted(
        shifts,
        key=lambda s: (s.metric != "output_tokens_per_s", -math.inf if s.size is None else -abs(s.size), s.metric),
    )


def _likeliest_start(series: Series, change: Change) -> int:
    """Where noise leaves a choice of runs, take one at which something changed that otherwise stays put."""
    if change.earliest == change.latest:
        return change.index
    around = range(max(change.earliest - 3, 1), min(change.latest + 4, len(series)))
    keys = {index: [c.key for c in context_changes(series.row(index - 1), series.row(index))] for index in around}
    often = Counter(key for changed in keys.values() for key in changed)
    explained = [
        index for index in range(change.earliest, change.latest + 1) if any(often[key] == 1 for key in keys[index])
    ]
    return min(explained, key=lambda index: abs(index - change.index), default=change.index)
