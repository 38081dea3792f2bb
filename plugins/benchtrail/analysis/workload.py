"""Keeps runs under different loads from being held against each other."""

import numpy as np
from numpy.typing import NDArray

from benchtrail.analysis.noise import median
from benchtrail.analysis.partition import Floats
from benchtrail.analysis.series import Series
from benchtrail.gate.findings import Event, Shift

LOAD_METRICS = ("input_tokens_mean", "output_tokens_mean", "concurrency_mean")
_RATIO = 1.5
_VOTERS = 5


def present_workload(series: Series) -> tuple[Series, Event | None]:
    """Return the runs of the present workload, and the event if the load has changed.

    The newest five runs vote on which is present, so that one odd run cannot hide an open regression.
    """
    names = [name for name in LOAD_METRICS if name in series.metrics]
    if series.dimensions.get("request_rate", "inf") != "inf":
        # At a fixed rate, more requests in flight are what a slower server looks like.
        names = [name for name in names if name != "concurrency_mean"]
    if not names:
        return series, None
    loads = np.array([series.metrics[name] for name in names])
    newest_first = loads[:, : -_VOTERS - 1 : -1].T[:, :, None]
    alike = ~np.logical_or.reduce(_differ(loads, newest_first), axis=1)
    present = series.only(alike[alike[:, -_VOTERS:].sum(axis=1).argmax()])

    like_newest = alike[0]
    # The last place where most of the runs before were under another load.
    for first in np.flatnonzero(like_newest[1:] & ~like_newest[:-1])[::-1] + 1:
        before = slice(max(first - _VOTERS, 0), first)
        if like_newest[before].mean() <= 0.5:
            event = series.event_at(first)
            for name, old, new in zip(names, loads[:, before], loads[:, -1], strict=True):
                if len(unlike := old[_differ(old, new)]):
                    event.shifts.append(Shift.between(name, median(unlike), float(new)))
            return present, event
    return present, None


def _differ(these: Floats, those: Floats) -> NDArray[np.bool_]:
    """What was not measured, NaN, differs from nothing."""
    return (these > _RATIO * those) | (those > _RATIO * these)
