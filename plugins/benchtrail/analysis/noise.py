"""Learns how much a series varies when nothing has changed.

The constants here and in changes.py were fitted on made-up series: `python -m benchmarks.check replay` tests them.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from benchtrail.analysis.partition import medians_of_three
from benchtrail.model.columns import Floats

_LEAST = 0.001  # so that a constant series has a unit too
_MOST_LOSS = 6.0
_SPIKE = 6.0  # times the noise
_SHARP = 4.5
_LAG = 4
_LONG_LAGS = 8
_BY_CHANCE = 0.7  # over the root of the count: this much correlation is put down to chance

# If each run keeps a fraction of the last one's deviation, runs _LAG apart differ _SPREAD times more than
# neighbours, and a mean of many runs varies _INFLATION times more than neighbours suggest.
_KEPT = np.linspace(0, 0.8, 17)
_SPREAD = np.sqrt((1 - _KEPT**_LAG) / (1 - _KEPT))
_INFLATION = np.sqrt(1 + _KEPT) / (1 - _KEPT)


class Noise(NamedTuple):
    scale: float
    cap: float  # the most that one point can count against a level

    @classmethod
    def of(cls, points: Floats) -> Self:
        scale = jitter(points)
        spikes = int(np.count_nonzero(np.abs(points[1:-1] - medians_of_three(points)) > _SPIKE * scale))
        # Where spikes are common, as when runs land on two kinds of host, three in a row prove little.
        cap = -1.5 * math.log(2 * (spikes - 1) / len(points)) if spikes > 1 else math.inf
        return cls(scale * _correlation_factor(points, scale), min(max(cap, 0.5), _MOST_LOSS))


def relative(values: Floats) -> Floats:
    """Rescale so that a difference of 0.01 is about 1%."""
    return np.log(values) if values.min() > 0 else values / (np.abs(values).mean() or 1.0)


def median(values: Floats) -> float:
    ordered = np.sort(values)  # numpy's own median takes ten times as long on arrays of this size.
    return float(ordered[len(ordered) // 2] / 2 + ordered[(len(ordered) - 1) // 2] / 2)


def jitter(points: Floats) -> float:
    """The noise that neighbours show, which a change of level hardly touches. Few runs may be calm by luck."""
    return max(typical_jump(points[1:] - points[:-1]) * (1 + 6 / len(points)), _LEAST)


def typical_jump(jumps: Floats) -> float:
    """The mean of the calmer four fifths: for jumps of Student's t, about its scale."""
    calm = np.sort(np.abs(jumps))[: len(jumps) * 4 // 5]
    return float(calm.sum()) / len(calm)


def _correlation_factor(points: Floats, scale: float) -> float:
    """How much correlation between runs adds to the noise, from pairs of runs with no sharp jump between them."""
    sharp = np.zeros(len(points))
    np.cumsum(np.abs(points[1:] - points[:-1]) > _SHARP * scale, out=sharp[1:])
    jumps = (points[_LAG:] - points[:-_LAG])[sharp[_LAG:] == sharp[:-_LAG]]
    if len(jumps) < 4 * _LAG:
        return 1.0
    # A steady drift moves all jumps one way, so their median is taken off first.
    spread = typical_jump(jumps - median(jumps)) / scale / (1 + _BY_CHANCE / math.sqrt(len(jumps)))
    return float(np.interp(spread, _SPREAD, _INFLATION))


def long_run_noise(points: Floats, cuts: list[int]) -> float:
    """The noise of a mean of runs, given the correlation that is left within the stretches between cuts."""
    residuals = np.concatenate([stretch - median(stretch) for stretch in np.split(points, cuts)])
    bound = max(3 * median(np.abs(residuals)), _LEAST)
    residuals = np.clip(residuals, -bound, bound)
    variance = float(residuals @ residuals) + len(points) * _LEAST**2
    by_chance = _BY_CHANCE / math.sqrt(len(points))
    correlations = [
        max(float(residuals[lag:] @ residuals[:-lag]) / variance - by_chance, 0) for lag in range(1, _LONG_LAGS + 1)
    ]
    return jitter(points) * math.sqrt((1 + 2 * sum(correlations)) / (1 - correlations[0]))
