"""The cheapest way to cut a series into level stretches, under a loss that a spike cannot dominate."""

import numpy as np

from benchtrail.model.columns import Floats

MIN_RUNS = 3  # of a level: fewer are a spike
_GRID = 0.5  # between the levels tried, in units of noise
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
    entry = np.full(count + 1, np.inf)  # entry[t] is the least that it costs to start a new stretch at t
    entry[0] = 0.0
    last_level = np.empty(count + 1)  # the level of the stretch before t, on that cheapest way
    ongoing = np.zeros((len(levels), 1))  # the least that it costs to be at each level as a block starts
    for low in range(0, count + 1 - MIN_RUNS, _BLOCK):
        block = values[low : low + _BLOCK + MIN_RUNS - 1]
        width = len(block) + 1 - MIN_RUNS
        starts, ends = slice(low, low + width), slice(low + MIN_RUNS, low + width + MIN_RUNS)
        totals = np.zeros((len(levels), len(block) + 1))  # totals[k, t] is the loss of block[:t] at level k
        np.cumsum(loss(block - levels[:, None], cap), axis=1, out=totals[:, 1:])
        entry[ends] = (ongoing + totals[:, MIN_RUNS:]).min(axis=0) + penalties[ends]
        while True:
            offsets = entry[starts] - totals[:, :width]
            np.minimum(offsets[:, :1], ongoing, out=offsets[:, :1])
            np.minimum.accumulate(offsets, axis=1, out=offsets)
            costs = offsets + totals[:, MIN_RUNS:]
            reached = costs.min(axis=0) + penalties[ends]
            if not (reached < entry[ends] - 1e-6).any():
                break
            entry[ends] = reached
        last_level[ends] = levels[costs.argmin(axis=0)]
        ongoing = offsets[:, -1:] + totals[:, width, None]
    cuts = [count]
    while end := cuts[-1]:
        from_each_start = np.cumsum(loss(values[end - 1 :: -1] - last_level[end], cap))[: MIN_RUNS - 2 : -1]
        cuts.append(int((entry[: end + 1 - MIN_RUNS] + from_each_start).argmin()))
    return cuts[-2:0:-1]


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
