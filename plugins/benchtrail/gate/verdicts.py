"""Gives one series its verdict and its findings."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from benchtrail.analysis.changes import MIN_SIZE
from benchtrail.analysis.limits import Limit, parse_limits, parse_percent
from benchtrail.analysis.noise import jitter, median, relative
from benchtrail.analysis.partition import MIN_RUNS, Floats
from benchtrail.analysis.series import Series, event_between, moment, series_id
from benchtrail.analysis.workload import LOAD_METRICS, present_workload
from benchtrail.gate import wording
from benchtrail.gate.findings import (
    GATING,
    Acceptance,
    Event,
    Finding,
    Mark,
    PastChange,
    SeriesVerdict,
    Shift,
    Verdict,
)
from benchtrail.gate.regressions import past_changes, plainest_first, worse_sign
from benchtrail.model.record import series_title

_COLLAPSE = 0.1
_COLLAPSE_NOISES = 6
_RECENT_RUNS = 30
STALE_AFTER_RUNS = 5
_STALE_AFTER_GAPS = 3
_LEAST_SCHEDULE = timedelta(hours=12)  # Runs that span less are one sitting, with no promise of more.
_NEUTRAL = ("first run", "the one before")


class Rules(Struct, frozen=True):
    limits: tuple[Limit, ...] = ()
    min_size: float = MIN_SIZE  # of a regression, as a fraction

    @classmethod
    def parse(cls, limits: Iterable[str] | None, min_change: str) -> Self:
        return cls(parse_limits(limits), parse_percent(str(min_change)))

    def uses(self, metric: str) -> bool:
        return bool(worse_sign(metric)) or metric in LOAD_METRICS or any(metric == lim.metric for lim in self.limits)


class Accepted(NamedTuple):
    finding: str  # its name
    mark: Mark
    acceptance: Acceptance


def judge(series: Series, rules: Rules, now: datetime, accepted: Iterable[Accepted] = ()) -> SeriesVerdict:
    """Judge a series. `now` is the moment up to which it should have had runs."""
    judged, workload = present_workload(series)
    changes = past_changes(judged, rules.min_size)
    for change in changes:
        what = wording.shifts_text(change.event.shifts)
        sides = [_NEUTRAL] if change.outcome == "improvement" else []
        change.event.text = wording.sentence(change.event, what, *sides)
    if workload:
        workload.text = wording.sentence(workload, wording.shifts_text(workload.shifts), _NEUTRAL)
    regressions = [change.event for change in changes if change.outcome == "regression"]
    candidates = [
        Finding(kind="failing", events=[*_failure(series)]),
        Finding(kind="regression", events=regressions),
        *(Finding(kind="limit", limit=str(limit), events=[*_breach(series, limit)]) for limit in rules.limits),
        Finding(kind="stale", events=[*_silence(series, now)]),
        Finding(
            kind="suspect", events=[*_collapse(judged, changes)] if judged.packed[-1:] == series.packed[-1:] else []
        ),
        Finding(kind="workload", events=[workload] if workload else []),
    ]
    findings = [finding for finding in candidates if finding.events]
    _settle(findings, list(accepted))
    improved = bool(changes) and changes[-1].outcome == "improvement"
    return SeriesVerdict(
        id=series_id(series.benchmark, series.dimensions),
        title=series_title(series.benchmark, series.dimensions),
        benchmark=series.benchmark,
        dimensions=series.dimensions,
        verdict=_verdict(judged, findings, improved),
        runs=len(judged),
        newest=(series.row(-1) if series else series.setbacks[-1].row).run(),
        findings=findings,
        changes=changes,
    )


def _settle(findings: list[Finding], accepted: Sequence[Accepted]) -> None:
    for finding in findings:
        for name, mark, acceptance in accepted:
            for event in mark.covered(finding.events) if name == finding.name else ():
                event.accepted = event.accepted or acceptance
        finding.open = finding.kind in GATING and not all(event.accepted for event in finding.events)


def _verdict(series: Series, findings: list[Finding], improved: bool) -> Verdict:
    # Accepting a slower level makes it the normal one. A crash or a silence stays what it is.
    kinds = {finding.kind for finding in findings if finding.open or finding.kind in ("failing", "stale")}
    if "failing" in kinds:
        return "failing"
    if kinds & {"regression", "limit"}:
        return "regressed"
    if "stale" in kinds:
        return "stale"
    gated = (values for metric, values in series.metrics.items() if worse_sign(metric))
    if not any(np.isfinite(values).sum() >= 2 * MIN_RUNS for values in gated):
        return "too few runs"
    return "improved" if improved else "stable"


def _failure(series: Series) -> Iterator[Event]:
    # An incomplete run may be under way. If none ever finishes, the series goes stale.
    if failures := [setback for setback in series.setbacks if setback.status != "incomplete"]:
        event = event_between(series.row(-1) if series else None, failures[0].row)
        event.context = [change for change in event.context if change.after is not None]  # A crash prints little.
        runs = "the newest run" if len(failures) == 1 else f"the newest {len(failures)} runs"
        cause = failures[-1].error or ("over 1% of requests failed" if failures[-1].status == "partial" else None)
        event.text = wording.sentence(event, f"{runs} failed: {cause}" if cause else f"{runs} failed")
        yield event


def _breach(series: Series, limit: Limit) -> Iterator[Event]:
    """A limit is for the series that measure its metric."""
    values = series.metrics.get(limit.metric)
    if values is None or np.isnan(values).all() or limit.allows(values[-1]):
        return
    first = len(values) - 1
    while first and not limit.allows(values[first - 1]):
        first -= 1
    event, newest = series.event_at(first), float(values[-1])
    if math.isnan(newest):
        event.text = wording.sentence(event, f"{limit} does not hold: not measured")
    else:
        event.shifts = [Shift.between(limit.metric, limit.bound, newest)]
        event.text = wording.sentence(event, f"{limit} does not hold: {newest:,.10g}")
    yield event


def _silence(series: Series, now: datetime) -> Iterator[Event]:
    # A series whose runs crash is failing, which says more.
    if len(series) < STALE_AFTER_RUNS or any(setback.status != "incomplete" for setback in series.setbacks):
        return
    gaps = np.sort(np.diff(series.times[-10 * _RECENT_RUNS :]))
    # One long break says nothing of the schedule.
    if timedelta(microseconds=int(gaps[:-1].sum())) < _LEAST_SCHEDULE:
        return
    # The gap in which a typical moment falls: five repeats every night are a nightly series.
    elapsed = np.cumsum(gaps[:-1])
    usual = timedelta(microseconds=int(gaps[np.searchsorted(elapsed, elapsed[-1] / 2)]))
    # A break that recurs, as a weekend does, is part of the schedule.
    recurring = timedelta(microseconds=int(gaps[-1 - max(len(gaps) // 10, 1)]))
    last = series.row(-1).run()
    silence = now - last.time
    if silence > max(_STALE_AFTER_GAPS * usual, recurring + usual):
        text = f"no run for {wording.span(silence)}, where {wording.span(usual)} is usual"
        yield Event(first=last, text=f"{text}; last run {wording.run_name(last)}")


def _collapse(series: Series, changes: list[PastChange]) -> Iterator[Event]:
    """The newest runs are far worse than those before, but as yet too few to tell a spike from a change."""
    start = max(len(series) - _RECENT_RUNS, 0)
    if changes:
        since = changes[-1].event.last_step or changes[-1].event.first.time
        start = max(start, bisect_left(series.times, since, key=lambda time: moment(int(time))))
    collapses = [found for metric, values in series.metrics.items() if (found := _collapse_of(metric, values[start:]))]
    if collapses:
        event = series.event_at(len(series) - max(runs for _, runs in collapses))
        event.shifts = plainest_first(shift for shift, _ in collapses)
        event.text = wording.sentence(event, f"{wording.shifts_text(event.shifts)}, not yet confirmed")
        yield event


def _collapse_of(metric: str, values: Floats) -> tuple[Shift, int] | None:
    """Return how far the metric has fallen, and for how many runs."""
    sign, earlier = worse_sign(metric), values[:-1][np.isfinite(values[:-1])]
    if not sign or len(earlier) < MIN_RUNS:
        return None
    level, newest = median(earlier), float(values[-1])
    # NaN, which was not measured, is no worse.
    if not sign * (newest - level) > _COLLAPSE * abs(level):
        return None
    # Noise is a ratio, and so is the fall: a throughput cannot lose more than all of it.
    points = relative(np.append(earlier, newest))
    fallen = sign * (points - median(points[:-1])) > _COLLAPSE_NOISES * jitter(points[:-1])
    if not fallen[-1]:
        return None
    return Shift.between(metric, level, newest), int(fallen[::-1].argmin())
