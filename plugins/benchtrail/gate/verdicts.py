"""Gives one series its verdict and its findings."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from benchtrail.analysis.changes import MIN_SIZE, fall_since
from benchtrail.analysis.limits import Limit, parse_limits, parse_percent
from benchtrail.analysis.partition import MIN_RUNS
from benchtrail.gate.events import event_at, load_changes
from benchtrail.gate.failures import failures, flakiness
from benchtrail.gate.findings import (
    GATING,
    KINDS,
    Acceptance,
    Event,
    Finding,
    PastChange,
    SeenEvents,
    SeriesVerdict,
    Shift,
    Verdict,
)
from benchtrail.gate.populations import load_classes, populations, without_reruns
from benchtrail.gate.regressions import past_changes
from benchtrail.gate.wording import NEUTRAL, run_name, sentence, shifts_text
from benchtrail.model.columns import RunRef, Series
from benchtrail.model.metrics import worse_sign
from benchtrail.model.series import series_id, series_title
from benchtrail.model.text import span
from benchtrail.model.workloads import MEASURED_AS

STALE_AFTER_RUNS = 5


class Rules(Struct, frozen=True):
    limits: tuple[Limit, ...] = ()
    min_size: float = MIN_SIZE  # of a regression, as a fraction

    @classmethod
    def parse(cls, limits: str | Iterable[str] | None, min_change: str) -> Self:
        return cls(parse_limits(limits), parse_percent(str(min_change)))

    def uses(self, metric: str) -> bool:
        return bool(worse_sign(metric)) or metric in (*MEASURED_AS.values(), *(limit.metric for limit in self.limits))


class Accepted(NamedTuple):
    finding: str  # its name
    seen: SeenEvents
    acceptance: Acceptance


def judge(series: Series, rules: Rules, now: datetime, accepted: Sequence[Accepted] = ()) -> SeriesVerdict:
    """Judge a series. `now` is the moment up to which it should have had runs."""
    judged = without_reruns(series)
    changes, suspects, parts = _changes(judged, rules)
    candidates = [
        Finding(kind="failing", events=[*failures(series, rules.limits, _accepted_through(accepted, "failing"))]),
        Finding(kind="flaky", events=[*flakiness(series)]),
        Finding(kind="regression", events=[change.event for change in changes if change.outcome == "regression"]),
        *(Finding(kind="limit", limit=str(one), events=[*_breaches(judged, one, accepted)]) for one in rules.limits),
        Finding(kind="stale", events=[*_silence(series, now)]),
        Finding(kind="suspect", events=suspects),
        Finding(kind="workload", events=[event for part in parts for event in _load_change(part)]),
    ]
    findings = [finding for finding in candidates if finding.events]
    apply_acceptances(findings, accepted)
    verdict = listed(series, _verdict(judged, findings, changes))
    verdict.findings, verdict.changes = findings, changes
    return verdict


def listed(series: Series, verdict: Verdict, successor: str | None = None) -> SeriesVerdict:
    timeline = series.timeline
    return SeriesVerdict(
        id=series_id(timeline.benchmark, timeline.dimensions),
        title=series_title(timeline.benchmark, timeline.dimensions),
        benchmark=timeline.benchmark,
        dimensions=timeline.dimensions,
        verdict=verdict,
        runs=len(series),
        newest=series.run(-1) if series else RunRef.of((timeline.failures or timeline.under_way)[-1]),
        successor=successor,
    )


def apply_acceptances(findings: list[Finding], accepted: Sequence[Accepted]) -> None:
    for finding in findings:
        for name, seen, acceptance in accepted:
            for event in seen.covered(finding.events) if name == finding.name else ():
                event.accepted = event.accepted or acceptance
        finding.open = finding.kind in GATING and not all(event.accepted for event in finding.events)


def confirm(series: SeriesVerdict, event: Event, accepted: Sequence[Accepted]) -> None:
    """Make a regression of a suspect fall, which other series have vouched for."""
    findings = {finding.name: finding for finding in series.findings}
    suspects = findings.get("suspect", Finding(kind="suspect", events=[])).events
    if event not in suspects:
        return
    suspects.remove(event)
    event.text = sentence(event, f"{shifts_text(event.shifts)}, as in other series")
    findings.setdefault("regression", Finding(kind="regression", events=[])).events.append(event)
    series.findings = sorted((one for one in findings.values() if one.events), key=lambda one: KINDS.index(one.kind))
    series.changes.append(PastChange("regression", event))
    for own in findings["regression"].events:
        own.accepted = None
    apply_acceptances(series.findings, accepted)
    if findings["regression"].open and series.verdict != "failing":
        series.verdict = "regressed"


def _verdict(series: Series, findings: list[Finding], changes: list[PastChange]) -> Verdict:
    # Accepting a slower level makes it the normal one. A crash, a silence or a fall stays what it is.
    kinds = {finding.kind for finding in findings if finding.open or finding.kind not in ("regression", "limit")}
    if kinds & {"failing", "flaky"}:
        return "failing"
    if kinds & {"regression", "limit"}:
        return "regressed"
    if "stale" in kinds:
        return "stale"
    if "suspect" in kinds:
        return "suspect"
    if not series and not series.timeline.under_way:
        return "retired"  # crashes of no series, which have ceased
    gated = (values for metric, values in series.metrics.items() if worse_sign(metric))
    if not any(np.isfinite(values).sum() >= 2 * MIN_RUNS for values in gated):
        return "too few runs"
    return "improved" if changes and changes[-1].outcome == "improvement" else "stable"


def _changes(series: Series, rules: Rules) -> tuple[list[PastChange], list[Event], list[Series]]:
    """Return the changes of level and the suspect falls of each population that still runs, and those."""
    changes, suspects, parts = [], [], []
    for label, part in populations(series) if series else ():
        schedule = part.timeline.schedule or series.timeline.schedule
        if schedule and series.times[-1] - part.times[-1] > schedule.overdue:
            continue
        own_changes, own_suspects = past_changes(part, rules.min_size)
        for change in own_changes:
            change.event.population = label
            sides = [NEUTRAL] if change.outcome == "improvement" else []
            change.event.text = sentence(change.event, shifts_text(change.event.shifts), *sides)
        for event in own_suspects:
            event.population = label
            event.text = sentence(event, f"{shifts_text(event.shifts)}, not yet confirmed")
        changes += own_changes
        suspects += own_suspects
        parts.append(part)
    changes.sort(key=lambda change: change.event.first.time)
    return changes, sorted(suspects, key=lambda event: event.first.time), parts


def _load_change(series: Series) -> Iterator[Event]:
    loads = load_classes(series)
    first = next((at for at in range(len(loads) - 1, 0, -1) if loads[at - 1] != loads[-1]), 0)
    if first and (shifts := load_changes(series, first)):
        event = event_at(series, first)
        event.shifts, event.context = shifts, event.context[len(shifts) :]
        event.text = sentence(event, shifts_text(shifts), NEUTRAL)
        yield event


def _accepted_through(accepted: Sequence[Accepted], finding: str) -> list[float]:
    return sorted(seen.through.timestamp() for name, seen, _ in accepted if name == finding)


def _breaches(series: Series, limit: Limit, accepted: Sequence[Accepted]) -> Iterator[Event]:
    """A limit is for the series that measure its metric. Far worse than when it was accepted is another event."""
    values = series.metrics.get(limit.metric)
    if values is None or np.isnan(values).all() or limit.allows(values[-1]):
        return
    starts = [len(values) - 1]
    while starts[0] and not limit.allows(values[starts[0] - 1]):
        starts[0] -= 1
    for through in _accepted_through(accepted, str(limit)):
        known = bisect_right(series.timeline.times, through)
        if starts[-1] < known and (start := fall_since(values, known, 1 if limit.operator == "<=" else -1)):
            starts.append(start)
    for start, end in zip(starts, [*starts[1:], len(values)], strict=True):
        event, value = event_at(series, start), float(values[end - 1])
        if not math.isnan(value):
            event.shifts = [Shift.between(limit.metric, limit.bound, value)]
        event.text = sentence(event, f"{limit} does not hold: {f'{value:,.10g}' if event.shifts else 'not measured'}")
        yield event


def _silence(series: Series, now: datetime) -> Iterator[Event]:
    # A series whose runs crash is failing, which says more.
    if len(series) < STALE_AFTER_RUNS or series.timeline.streak() or not (schedule := series.timeline.schedule):
        return
    last = series.run(-1)
    if (silence := (now - last.time).total_seconds()) > schedule.overdue:
        text = f"no run for {span(silence)}, where {span(schedule.usual)} is usual; last run {run_name(last)}"
        yield Event(first=last, text=text)
