"""Turns the changes of each metric into the events of a series, and tells which regressions still stand."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from benchtrail.analysis.changes import Change
from benchtrail.analysis.noise import median
from benchtrail.analysis.partition import MIN_RUNS
from benchtrail.gate.events import event_at, explained, load_changes
from benchtrail.gate.findings import Event, PastChange, Shift
from benchtrail.gate.levels import level_changes, newest_fall
from benchtrail.gate.populations import median_per_sitting, repeat_starts
from benchtrail.model.columns import RECENT_RUNS, Series
from benchtrail.model.metrics import headlines, worse_sign
from benchtrail.model.workloads import GPU_COUNT_KEYS, WORKLOAD_KEYS

_SETTLED_SITTINGS = 5  # A better level that lasted less was luck, and losing it is no regression.
_ABRUPT = 8.0  # Noise can make one stair of a slope look like a step, but not this much.
_CHANCE_ABRUPTNESS = 3.0  # abruptness that chance alone explains
_CLEARLY = 4  # standard errors
_BETWEEN_SITTINGS = 0.05  # what sittings may differ by, until there are enough to learn it from
_SLACK = 2  # runs by which two metrics may disagree on when one event began

_THROUGHPUT_LEAD = 1.5

Outcome = Literal["regression", "recovered", "improvement", "suspect"]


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
    def uncertainty(self) -> int:
        return self.last.latest - self.change.earliest


def past_changes(series: Series, min_size: float) -> tuple[list[PastChange], list[Event]]:
    """Return the changes of level, oldest first, and the falls that are too new to tell from a spike."""
    gated = {
        metric: values
        for metric, values in series.metrics.items()
        if worse_sign(metric) and not all(map(math.isnan, values[-RECENT_RUNS:]))
    }
    if (starts := repeat_starts(series)) is not None:
        if len(starts) >= 2 * MIN_RUNS:
            gated = {metric: median_per_sitting(values, starts) for metric, values in gated.items()}
        else:
            min_size = max(min_size, _BETWEEN_SITTINGS)
    steps: list[_Step] = []
    for metric, values in gated.items():
        found = level_changes(values, sign := worse_sign(metric), series.sittings, min_size)
        steps += _join_creep(_steps(metric, found, series.sittings, min_size)) if found else ()
        for fall, is_collapse in newest_fall(series, values, sign, found[-1].index if found else 0, min_size):
            steps.append(_Step(metric, "regression" if is_collapse else "suspect", fall, fall.before, fall.after, fall))
    changes, suspects = [], []
    for group in _group(steps):
        # A regression has recovered once all of its metrics have. Until then it names those that have not.
        group = [step for step in group if step.outcome == "regression"] or group
        event, outcome = _event(series, group), group[0].outcome
        if outcome != "improvement" and _bought_throughput(series, group[0].change.index, event):
            continue
        if outcome == "suspect":
            suspects.append(event)
        else:
            changes.append(PastChange(outcome, event))
    return sorted(changes, key=lambda change: change.event.first.time), suspects


def _steps(metric: str, changes: list[Change], sittings: Sequence[int], min_size: float) -> list[_Step]:
    """Walk through the changes of a metric, closing each regression whose earlier level comes back and holds."""
    sign = worse_sign(metric)
    steps: list[_Step] = []
    passing: Change | None = None  # a gain that did not last: what follows is held against what went before it
    for change, following in zip(changes, [*changes[1:], None], strict=True):
        if passing:
            is_back = not _excess(change, passing, min_size)
            change = msgspec.structs.replace(
                change, before=passing.before, errors=(passing.errors[0], change.errors[1])
            )
            passing = None
            if is_back:
                continue
        step = _Step(metric, "regression", change, change.before, change.after, change)
        if sign * (change.after - change.before) > 0:
            steps.append(step)
            continue
        standing = [old for old in steps if old.outcome == "regression"]
        mended = [old for old in standing if _excess(change, old.change, min_size) != sign]
        lasted = sittings[following.index - 1 if following else -1] - sittings[change.index] + 1
        is_lost = following is not None and sign * (following.after - following.before) > 0
        if mended and lasted < MIN_RUNS and (is_lost or not following):
            passing = change
            continue
        for old in mended:
            old.outcome = "recovered"
        if is_lost and lasted < _SETTLED_SITTINGS:
            passing = mended[0].change if mended else change
            continue
        for old in standing:
            if old.outcome == "regression" and sign * (old.after - change.after) > 0:
                old.after = change.after
        if not standing or _excess(change, standing[0].change, min_size) == -sign:
            steps.append(replace(step, outcome="improvement"))
    return steps


def _bought_throughput(series: Series, index: int, event: Event) -> bool:
    """A heavier load slows each request, and more GPUs each do less. That is no regression if more gets done."""
    is_other_load = load_changes(series, index) or any(
        change.key in WORKLOAD_KEYS | GPU_COUNT_KEYS for change in event.context
    )
    if not is_other_load or not (metric := headlines(series.metrics).get("Throughput")):
        return False
    values = series.metrics[metric]
    return median(values[index : index + MIN_RUNS]) > median(values[max(index - MIN_RUNS, 0) : index])


def _excess(change: Change, earlier: Change, min_size: float) -> int:
    """Return 1 if the change ends clearly above where the earlier one began, -1 if clearly below, and else 0."""
    doubt = _CLEARLY * math.hypot(earlier.errors[0], change.errors[1])
    if abs(change.after - earlier.before) <= abs(earlier.before) * max(min_size, doubt):
        return 0
    return 1 if change.after > earlier.before else -1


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
        # A slope is cut where noise made it steepest, so each stair looks a little more abrupt than it is.
        if sum(step.change.abruptness for step in flight) < _CHANCE_ABRUPTNESS * (len(flight) - 1):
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
    for step in sorted(steps, key=_precedence):
        fitting = [group for group in groups if _fits(step, group)]
        if fitting:
            min(fitting, key=lambda group: abs(group[0].change.index - step.change.index)).append(step)
        else:
            groups.append([step])
    return groups


def _precedence(step: _Step) -> tuple[bool, bool, int]:
    return step.outcome == "suspect", not step.is_creep, -step.uncertainty if step.is_creep else step.uncertainty


def _fits(step: _Step, group: list[_Step]) -> bool:
    lead = group[0]
    outcomes = {lead.outcome, step.outcome}
    if len(outcomes) > 1 and not outcomes <= {"regression", "recovered"} and outcomes != {"regression", "suspect"}:
        return False
    named = any(other.metric == step.metric for other in group)
    if not lead.is_creep:
        return (
            not named
            and _overlap(step, lead)
            and (step.outcome != "suspect" or step.change.index <= lead.change.latest)
        )
    # A sharp step amid a creep is an event of its own, unless its metric is among those that creep.
    belongs = named or step.is_creep or step.change.abruptness < _ABRUPT
    return belongs and any(_overlap(step, other) for other in group)


def _overlap(one: _Step, other: _Step) -> bool:
    return max(one.change.earliest, other.change.earliest) <= min(one.last.latest, other.last.latest) + _SLACK


def _event(series: Series, group: list[_Step]) -> Event:
    lead = group[0]
    if lead.is_creep:
        event = event_at(series, min(step.change.index for step in group))
        event.last_step = series.run(max(step.last.index for step in group)).time
    else:
        event = event_at(series, _likeliest_start(series, lead.change))
    if lead.uncertainty and not event.cause:
        event.window = series.run(lead.change.earliest - 1).time, series.run(lead.last.latest).time
    event.gradual = lead.is_creep or sum(step.change.abruptness for step in group) < -_CHANCE_ABRUPTNESS
    by_metric: dict[str, list[_Step]] = {}
    for step in sorted(group, key=lambda step: step.change.index):
        by_metric.setdefault(step.metric, []).append(step)
    event.shifts = worst_first(map(_shift, by_metric.values()))
    return event


def _shift(steps: list[_Step]) -> Shift:
    now, then = (Shift.between(steps[0].metric, steps[0].before, to) for to in (steps[-1].after, steps[-1].last.after))
    return now if now == then else msgspec.structs.replace(now, at_first=then.size)


def worst_first(shifts: Iterable[Shift]) -> list[Shift]:
    """People know a benchmark by its throughput, so that leads unless something else fared far worse."""
    return sorted(
        shifts, key=lambda s: (-s.harm * (_THROUGHPUT_LEAD if s.metric == "output_tokens_per_s" else 1), s.metric)
    )


def _likeliest_start(series: Series, change: Change) -> int:
    """Where noise leaves a choice of runs, take one at which something changed that otherwise stays put."""
    if change.earliest == change.latest:
        return change.index
    runs = explained(series, change.earliest, change.latest)
    return min(runs, key=lambda index: abs(index - change.index), default=change.index)
