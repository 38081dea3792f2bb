"""The cheapest way to cut a series into level stretches, under a loss that a spike cannot dominate."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

MIN_RUNS = 3  # of a level: fewer are a spike
_GRID = 0.25  # between the levels tried, in units of noise
_MAX_LEVELS = 256
_BLOCK = 512


def loss(residuals: Floats, cap: float) -> Floats:
    """Minus the log-likelihood of Student's t with four degrees of freedom, but never more than `cap`."""
    return np.minimum(2.5 * np.log1p(residuals * residuals * 0.25), cap)


def medians_of_three(values: Floats) -> Floats:
    first, second, third = values[:-2], values[1:-1], values[2:]
    medians: Floats = np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))
    return medians


def partition(values: Floats, cap: float, penalties: Floats) -> list[int]:
    """Return the cuts that minimise the loss plus `penalties[cut]` for each. Values are in units of noise.

    This is optimal partitioning over a grid of levels. The usual loop over points would run in Python, so
    each round allows one more cut everywhere at once, until none pays. Blocks keep long series linear in time.
    """
    count, levels = len(values), _levels(values)
    # totals[k, t] is the loss of values[:t] at level k.
    totals = np.zeros((len(levels), count + 1))
    np.cumsum(loss(values - levels[:, None], cap), axis=1, out=totals[:, 1:])
    # entry[t] is the least that it costs to have a new stretch start at t.
    entry = totals.min(axis=0) + penalties
    entry[:MIN_RUNS], entry[0] = np.inf, 0.0
    earlier = np.zeros((len(levels), 1))
    for low in range(0, count + 1 - MIN_RUNS, _BLOCK):
        starts = slice(low, min(low + _BLOCK, count + 1 - MIN_RUNS))
        ends = slice(starts.start + MIN_RUNS, starts.stop + MIN_RUNS)
        while True:
            offsets = entry[starts] - totals[:, starts]
            np.minimum(offsets[:, :1], earlier, out=offsets[:, :1])
            np.minimum.accumulate(offsets, axis=1, out=offsets)
            reached = (offsets + totals[:, ends]).min(axis=0) + penalties[ends]
            if not (reached < entry[ends] - 1e-9).any():
                break
            np.minimum(entry[ends], reached, out=entry[ends])
        earlier = offsets[:, -1:]
    cuts, end = [], count
    while end := _best_start(entry, totals, end):
        cuts.append(end)
    return cuts[::-1]


def _best_start(entry: Floats, totals: Floats, end: int) -> int:
    starts = end + 1 - MIN_RUNS
    return int(((totals[:, end, None] - totals[:, :starts]).min(axis=0) + entry[:starts]).argmin())


def _levels(values: Floats) -> Floats:
    """The points of a grid near which the series stays for more than a spike."""
    smooth, step = np.sort(medians_of_three(values)), _GRID
    middle = smooth[len(smooth) // 2]
    while True:
        cells = np.rint((smooth - middle) / step)
        occupied = np.concatenate((cells[:1], cells[1:][cells[1:] != cells[:-1]]))
        if len(occupied) <= _MAX_LEVELS:
            levels: Floats = middle + step * occupied
            return levels
        step *= 2
