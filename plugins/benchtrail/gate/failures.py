"""The events of a series that fails: in its newest runs, on one of its hosts, or often."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from benchtrail.analysis.changes import fall_since
from benchtrail.analysis.limits import Limit
from benchtrail.gate.events import context_changes, with_cause
from benchtrail.gate.findings import Event
from benchtrail.gate.populations import run_beside_others
from benchtrail.gate.wording import sentence
from benchtrail.model.columns import RunRef, Series
from benchtrail.model.metrics import headlines, worse_sign
from benchtrail.model.record import Record
from benchtrail.model.text import figure
from benchtrail.model.timelines import lost_far_more, share_lost

_CAUSES = {"partial": "over 1% of requests failed", "incomplete": "it never finished"}


def failures(series: Series, limits: Sequence[Limit], accepted: Sequence[float]) -> Iterator[Event]:
    """A streak is one event, until far more of each run is lost than at its start, or an accepted one gets slower.

    :param accepted: The time of the newest run at each acceptance.
    """
    streak, where = (own, "") if (own := series.timeline.streak()) else _streak_beside_passes(series)
    stages: list[list[Record]] = []
    for run in streak:
        if not stages or lost_far_more(share_lost(run), share_lost(stages[-1][0])):
            stages.append([])
        stages[-1].append(run)
    notes = [""] * len(stages)
    for through in accepted if stages else ():
        if slower := _slower_since(stages[-1], through, limits):
            stages[-1:] = stages[-1][: slower[0]], stages[-1][slower[0] :]
            notes.append(slower[1])
    for runs, note in zip(stages, notes, strict=True):
        newest = "the newest " if runs is stages[-1] else ""
        what = f"{newest}{len(runs)} runs" if len(runs) > 1 else f"{newest or 'a '}run"
        yield _event(series, runs[0], f"{what}{where} failed{note}", runs[-1])


def flakiness(series: Series) -> Iterator[Event]:
    if often := series.timeline.frequent_failures():
        passed = len(series) - bisect_left(series.timeline.times, often[0].time.timestamp())
        what = f"{len(often)} of the newest {len(often) + passed} runs failed" if series else "it fails often"
        yield _event(series, often[0], what, often[-1])


def _streak_beside_passes(series: Series) -> tuple[list[Record], str]:
    """Where two hosts both run it every night, a pass on one is no recovery on the other."""
    failed, schedule = series.timeline.failures, series.timeline.schedule
    if not failed or not schedule or series.times[-1] - failed[-1].time.timestamp() > schedule.overdue:
        return [], ""
    for key, passed in run_beside_others(series, failed[-1].context):
        value = failed[-1].context[key]
        if streak := [run for run in failed if run.time.timestamp() > passed and run.context.get(key) == value]:
            return streak, f" with {key}={value}"
    return [], ""


def _slower_since(runs: Sequence[Record], through: float, limits: Sequence[Limit]) -> tuple[int, str] | None:
    """Runs that lost some requests are no part of a series' level. Once accepted, only this judges their figures."""
    known = bisect_right(runs, through, key=lambda run: run.time.timestamp())
    if not 0 < known < len(runs):
        return None
    old, new = runs[known - 1].metrics, runs[-1].metrics
    for metric in (*headlines(old).values(), *(limit.metric for limit in limits)):
        values = np.array([run.metrics.get(metric, np.nan) for run in runs])
        if metric in new and (start := fall_since(values, known, worse_sign(metric))):
            return start, f", and {metric} went from {figure(old[metric])} to {figure(new[metric])}"
    for limit in limits:
        if limit.allows(old.get(limit.metric)) and not limit.allows(new.get(limit.metric)):
            held = max(at for at, run in enumerate(runs) if limit.allows(run.metrics.get(limit.metric)))
            return held + 1, f", and {limit} does not hold"
    return None


def _event(series: Series, first: Record, what: str, newest: Record) -> Event:
    event = Event(first=RunRef.of(first))
    if before := bisect_right(series.timeline.times, first.time.timestamp()):
        changes = context_changes(series.context(before - 1), first.context)
        # A crash prints little, so what it leaves out has not changed.
        event.previous, event.context = series.run(before - 1), [c for c in changes if c.after is not None]
        with_cause(event, series, before, event.context)
    event.error = first.error if first.status == "failed" else _CAUSES[first.status]
    cause = newest.error or _CAUSES.get(newest.status)
    event.text = sentence(event, f"{what}: {cause}" if cause else what)
    return event
