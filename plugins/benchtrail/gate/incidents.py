"""Gathers the findings of many series into incidents: one for each cause.

Nothing is remembered between checks. Incidents are found anew each time, from closed findings as well as open ones,
and an id is made of what does not change as series join and leave: kind, night and cause.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import exp, inf, lgamma, log
from typing import NamedTuple

from benchtrail.analysis.changes import FALL
from benchtrail.gate.findings import GATING, Event, Incident, Kind, Member, SeriesVerdict
from benchtrail.gate.titles import Titles
from benchtrail.model.metrics import HEADLINES
from benchtrail.model.record import make_id
from benchtrail.model.series import NIGHT, SITTING_PAUSE, moment
from benchtrail.model.timelines import Timeline

_WITNESSES = 3  # the fewest series that can vouch for each other
_BY_CHANCE = 1e-3  # how often spikes alone may make so many fall in one night, in any model or metric
_LEAST_SPIKE_RATE = 0.01
_POOLED = [metric for family in HEADLINES.values() for metric in family]


class _Seen(NamedTuple):
    """An event, open or closed, and the stretch of time in which its cause came."""

    series: SeriesVerdict
    event: Event
    kind: Kind
    after: float
    by: float


@dataclass(eq=False)
class _Group:
    cause: str
    time: float  # within the stretch of every member
    members: list[_Seen] = field(default_factory=list)
    commits: set[str] = field(default_factory=set)


class Fleet:
    """What is known of all series together."""

    def __init__(self, timelines: Mapping[str, Timeline]) -> None:
        self.timelines = timelines
        self._times = sorted({time for timeline in timelines.values() for time in timeline.times})
        # By metric, among the recent runs of each series.
        self.spikes, self.runs = Counter[str](), Counter[str]()

    def night_of(self, time: float) -> str:
        """The date on which the nightly that was running then had begun, so that midnight parts no incident."""
        start = time
        for earlier in reversed(self._times[bisect_left(self._times, time - NIGHT) : bisect_left(self._times, time)]):
            if start - earlier > SITTING_PAUSE:
                break
            start = earlier
        # Where runs never pause, no night has a start.
        return f"{moment(start if time - start < NIGHT - SITTING_PAUSE else time):%F}"

    def pause_after(self, timeline: Timeline, last: float) -> float:
        """When all fell silent, if that is what made this series miss its turns. Otherwise its own last run."""
        if not timeline.schedule:
            return last
        end = last + timeline.schedule.overdue
        times = [*self._times[bisect_left(self._times, last) : bisect_right(self._times, end)], end]
        start, stop = max(pairwise([last, *times]), key=lambda gap: gap[1] - gap[0])
        return start if stop - start > timeline.schedule.usual else last

    def ran(self, series: SeriesVerdict, start: float, end: float) -> bool:
        return (timeline := self.timelines.get(series.id)) is not None and timeline.ran_between(start, end)


def vouched_for(verdicts: Sequence[SeriesVerdict], fleet: Fleet) -> Iterator[tuple[SeriesVerdict, Event]]:
    """Yield the suspect falls that need no second night, since more series fell with them than spikes could explain."""
    models = defaultdict(list)
    for series in verdicts:
        models[_model(series)].append(series)
    tries = (len(models) + 1) * max(len(fleet.runs), 1)
    for group in _groups([one for series in verdicts for one in _changes_of(series, with_suspects=True)]):
        suspects = [one for one in group.members if one.kind == "suspect"]
        for model in (None, *{_model(one.series) for one in suspects}) if suspects else ():
            own = [one for one in group.members if model in (None, _model(one.series))]
            for metric in _POOLED if len(own) >= _WITNESSES else ():
                fallen = [one for one in own if _has_fallen(one.event, metric)]
                if (count := len({one.series.id for one in fallen})) < _WITNESSES:
                    continue
                start, end = min(one.by for one in fallen) - NIGHT, max(one.by for one in fallen)
                ran = sum(fleet.ran(series, start, end) for series in (verdicts if model is None else models[model]))
                rate = max(fleet.spikes[metric] / max(fleet.runs[metric], 1), _LEAST_SPIKE_RATE)
                if tries * _chance_of(count, max(ran, count), rate) < _BY_CHANCE:
                    yield from ((one.series, one.event) for one in fallen if one.kind == "suspect")


def incidents_of(verdicts: Sequence[SeriesVerdict], fleet: Fleet) -> list[Incident]:
    """Return the open incidents, worst first."""
    by_name: dict[str, list[_Seen]] = defaultdict(list)
    for series in verdicts:
        by_name["regression"] += _changes_of(series, with_suspects=False)
        for finding in series.findings:
            if finding.kind in GATING and finding.kind != "regression":
                by_name[finding.name] += (_seen(series, event, finding.kind) for event in finding.events)
    titles, incidents = Titles(verdicts, fleet.ran), []
    for name, seen in by_name.items():
        numbers = Counter[tuple[str, str]]()
        for group in sorted(_silences(seen, fleet) if name == "stale" else _groups(seen), key=lambda group: group.time):
            numbers[key := (fleet.night_of(group.time), group.cause)] += 1
            members = [
                Member(one.series, finding, one.event)
                for one in group.members
                for finding in one.series.findings
                if finding.name == name and not one.event.accepted and one.event in finding.events
            ]
            if members:
                id_ = make_id(repr((name, key, numbers[key])).encode())[:12]
                incidents.append(titles.incident(id_, members, moved={one.series.id for one in group.members}))
    return sorted(incidents, key=_severity, reverse=True)


def _severity(incident: Incident) -> tuple[float, int, object]:
    """Depth counts for more than breadth. A crash loses everything; a silence or a flaky job ranks as a small loss."""
    worst = max(member.event.harm for member in incident.members)
    harm = {"failing": inf, "flaky": FALL, "stale": FALL / 2}.get(incident.kind, worst)
    return harm * (1 + log(len(incident.members))), len(incident.members), incident.since


def _model(series: SeriesVerdict) -> str:
    return series.dimensions.get("model") or series.benchmark


def _changes_of(series: SeriesVerdict, with_suspects: bool) -> Iterator[_Seen]:
    yield from (_seen(series, one.event, "regression") for one in series.changes if one.outcome != "improvement")
    for finding in series.findings if with_suspects else ():
        yield from (_seen(series, event, "suspect") for event in finding.events if finding.kind == "suspect")


def _seen(series: SeriesVerdict, event: Event, kind: Kind) -> _Seen:
    last_good, first_bad = event.window or (event.previous.time if event.previous else None, event.first.time)
    by = first_bad.timestamp()
    after = last_good.timestamp() if last_good else by - 2 * NIGHT
    # The jobs of a nightly run hours apart. One that was good that night did not meet what another met in it.
    return _Seen(series, event, kind, after + min(NIGHT, (by - after) / 2), by)


def _groups(seen: list[_Seen]) -> list[_Group]:
    groups: list[_Group] = []  # by time
    # Those that are sure of their start say when it was, and the others join them.
    for one in sorted(seen, key=lambda one: (one.event.window is not None, one.by, one.series.id)):
        event, first = one.event, one.event.first.time.timestamp()
        cause = f"{event.cause.key}={event.cause.after}" if event.cause else ""
        cause += f" {re.split(r'[:.]', event.error)[0]}" if event.error and not cause else ""
        start, end = (
            search(groups, time, key=lambda group: group.time)
            for search, time in ((bisect_left, one.after), (bisect_right, one.by))
        )
        fitting = [
            group
            for group in groups[start:end]
            if (group.cause == cause or (event.window and not cause))
            # Commits of two repositories are two causes.
            and not (event.commits and group.commits and group.commits.isdisjoint(event.commits))
        ]
        if not (group := min(fitting, key=lambda group: abs(group.time - first), default=None)):
            groups.insert(bisect_right(groups, first, key=lambda group: group.time), group := _Group(cause, first))
        group.members.append(one)
        group.commits.update(event.commits)
    return groups


def _silences(seen: list[_Seen], fleet: Fleet) -> list[_Group]:
    groups: dict[str, _Group] = {}
    for one in seen:
        time = fleet.pause_after(fleet.timelines[one.series.id], one.by)
        groups.setdefault(fleet.night_of(time), _Group("", time)).members.append(one)
    return list(groups.values())


def _has_fallen(event: Event, metric: str) -> bool:
    return not event.window and any(shift.metric == metric and shift.harm > log(1 + FALL) for shift in event.shifts)


def _chance_of(count: int, among: int, rate: float) -> float:
    """The chance of this many or more, under the binomial distribution."""
    rate = min(rate, 0.5)
    return sum(
        exp(lgamma(among + 1) - lgamma(k + 1) - lgamma(among - k + 1) + k * log(rate) + (among - k) * log(1 - rate))
        for k in range(count, among + 1)
    )
