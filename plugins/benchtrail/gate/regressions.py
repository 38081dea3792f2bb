"""Turns the changes of each metric into the events of a series, and tells which regressions still stand."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from benchtrail.analysis.changes import Change, find_changes
from benchtrail.analysis.partition import MIN_RUNS
from benchtrail.analysis.series import RECENT_RUNS, Series, context_changes
from benchtrail.analysis.sittings import by_sitting, sitting_starts
from benchtrail.gate.findings import Event, PastChange, Shift
from benchtrail.model.metrics import describe

# A gate looks at every metric again after every run, so it needs more evidence than one look at one metric.
GATE_EVIDENCE = 12.0
_SETTLED_RUNS = 5  # A better level that lasted less was luck, and losing it is no regression.
_ABRUPT = 8.0  # Noise can make one stair of a slope look like a step, but not this much.
_FLATTERY = 3.0  # abruptness that chance alone explains
_CLEARLY = 4  # standard errors
_BETWEEN_SITTINGS = 0.05  # what sittings may differ by, until there are enough to learn it from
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
    gated = {
        metric: values
        for metric, values in series.metrics.items()
        if worse_sign(metric) and not all(map(math.isnan, values[-RECENT_RUNS:]))
    }
    if (starts := sitting_starts(series)) is not None:
        if len(starts) >= 2 * MIN_RUNS:
            gated = {metric: by_sitting(values, starts) for metric, values in gated.items()}
        else:
            min_size = max(min_size, _BETWEEN_SITTINGS)
    steps = []
    for metric, values in gated.items():
        found = find_changes(values, min_size=min_size, min_evidence=GATE_EVIDENCE)
        steps += _join_creep(_steps(metric, found, min_size))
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
            if _excess(change, old.change, min_size) != sign:
                old.outcome = "recovered"
            elif sign * (old.after - change.after) > 0:
                old.after = change.after
        if not standing or _excess(change, standing[0].change, min_size) == -sign:
            steps.append(replace(step, outcome="improvement"))
    return steps


def _excess(change: Change, earlier: Change, min_size: float) -> int:
    """Return 1 if the change ends clearly above where the earlier one began, -1 if clearly below, and else 0."""
    doubt = _CLEARLY * math.hypot(earlier.errors[0], change.errors[1])
    if abs(change.after - earlier.before) <= abs(earlier.before) * max(min_size, doubt):
        return 0
    return 1 if change.after > earlier.before else -1


def _without_luck(changes: list[Change], sign: int, min_size: float) -> list[Change]:
    """Leave out each short spell of good runs, so that what follows is held against what went before."""
    kept: list[Change] = []
    for change in changes:
        gain = kept[-1] if kept and change.index - kept[-1].index < _SETTLED_RUNS else None
        if gain and sign * (gain.after - gain.before) < 0 < sign * (change.after - change.before):
            kept.pop()
            if _excess(change, gain, min_size):
                kept.append(msgspec.structs.replace(change, before=gain.before))
        else:
            kept.append(change)
    return kept


def _join_creep(steps: list[_Step]) -> list[_Step]:
    """Make one step of each flight of stairs that a slope explains better."""
    flights: list[list[_Step]] = []
    for step in steps:
        if flights and _continues(flights[-1][-1], step):
            flights[-1].append(step)
        else:
            flights.append([step])
    joined = []
    for flight in flights:
        # Cuts go where noise makes a slope steepest, which flatters each stair a little.
        if sum(step.change.abruptness for step in flight) < _FLATTERY * (len(flight) - 1):
            joined.append(replace(flight[0], after=flight[-1].after, last=flight[-1].change))
        else:
            joined += flight
    return joined


def _continues(earlier: _Step, later: _Step) -> bool:
    adjacent = earlier.outcome == later.outcome and earlier.change.after == later.change.before
    return adjacent and max(earlier.change.abruptness, later.change.abruptness) < _ABRUPT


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
    named = any(other.metric == step.metric for other in group)
    if not lead.is_creep:
        return not named and _overlap(step, lead)
    # A sharp step amid a creep is an event of its own, unless its metric is among those that creep.
    belongs = named or step.is_creep or step.change.abruptness < _ABRUPT
    return belongs and any(_overlap(step, other) for other in group)


def _overlap(one: _Step, other: _Step) -> bool:
    return max(one.change.earliest, other.change.earliest) <= min(one.last.latest, other.last.latest) + _SLACK


def _event(series: Series, group: list[_Step]) -> Event:
    lead = group[0]
    if lead.is_creep:
        event = series.event_at(min(step.change.index for step in group))
        event.last_step = series.row(max(step.last.index for step in group)).run().time
    else:
        event = series.event_at(_likeliest_start(series, lead.change))
    event.gradual = lead.is_creep or sum(step.change.abruptness for step in group) < -_FLATTERY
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
