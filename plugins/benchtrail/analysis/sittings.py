"""Repeats that run back to back share the state of their machine, so they are one piece of evidence, not several."""

import numpy as np
from numpy.typing import NDArray

from benchtrail.analysis.partition import Floats
from benchtrail.analysis.series import Series, context_changes

_HOUR = 3_600_000_000
_PAUSE = 2 * _HOUR
_LONGEST = 8 * _HOUR  # Runs that go on for longer are a schedule, such as an hourly one.


def sitting_starts(series: Series) -> NDArray[np.intp] | None:
    """Return the first run of each sitting, if the series is in the habit of repeats."""
    apart = np.ones(len(series), bool)
    apart[1:] = series.times[1:] - series.times[:-1] > _PAUSE
    starts = np.flatnonzero(apart)
    if not 2 <= len(starts) <= len(series) / 2:
        return None
    if np.median(np.maximum.reduceat(series.times, starts) - series.times[starts]) > _LONGEST:
        return None
    for index in np.flatnonzero(~apart).tolist():
        apart[index] = bool(context_changes(series.row(index - 1), series.row(index)))
    return np.flatnonzero(apart) if apart.sum() <= len(series) / 2 else None


def by_sitting(values: Floats, starts: NDArray[np.intp]) -> Floats:
    """Put the median of each sitting in the place of its first run, and gaps in the others."""
    sitting = np.repeat(starts, np.diff(starts, append=len(values)))
    ordered = values[np.lexsort((values, sitting))]  # NaN sorts last
    measured = np.maximum(np.add.reduceat(~np.isnan(values), starts), 1)
    medians = np.full(len(values), np.nan)
    medians[starts] = (ordered[starts + measured // 2] + ordered[starts + (measured - 1) // 2]) / 2
    return medians
