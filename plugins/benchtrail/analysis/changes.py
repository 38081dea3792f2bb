"""Finds where a series of measurements moved to another level, having learnt its noise from itself."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from benchtrail.analysis.partition import MIN_RUNS, Floats, loss, medians_of_three, partition

MIN_SIZE = 0.01

# Evidence is a log-likelihood ratio. A change could start at any point of the past, but there are few
# places for a recent one, so chance offers fewer of those and they need less.
_EVIDENCE = 8.0
_EVIDENCE_OF_NEWEST = 4.5
_SLOPE = 2.0
_LEAST_NOISE = 0.001
_SPIKE = 6.0  # units of noise
_MOST_LOSS = 6.0
_SMALL = 3.0
_LOCAL = 1.4
_SHRINK = 1.0
_LAGS = 4


class Change(Struct, frozen=True):
    index: int  # of the first point after the change
    before: float  # the median of the level that ends
    after: float
    earliest: int  # noise blurs the place: the first point after may be any from `earliest` through `latest`
    latest: int
    gradual: bool  # a slope fits better than a step
    error: float  # the standard error of `after`, as a fraction of it


class Noise(NamedTuple):
    scale: float
    cap: float  # the most that one point can count against a level

    @classmethod
    def of(cls, points: Floats) -> "Noise":
        """Learn from the differences of neighbours, which a change of level hardly touches."""
        scale = _scale(points)
        spikes = np.count_nonzero(np.abs(points[1:-1] - medians_of_three(points)) > _SPIKE * scale)
        # Where spikes are common, as when runs land on two kinds of host, three in a row prove little.
        cap = -1.5 * math.log(2 * (spikes - 1) / len(points)) if spikes > 1 else math.inf
        return cls(scale, min(max(cap, 0.5), _MOST_LOSS))


def find_changes(
    values: Sequence[float | None] | Floats, *, min_size: float = MIN_SIZE, min_evidence: float = 0.0
) -> list[Change]:
    """Return the changes of level, in order. None and NaN are gaps, which keep their place in the indexes.

    :param min_size: Smaller changes, as a fraction of the level, are left to add up.
    :param min_evidence: Ask for at least this log-likelihood ratio. For those who look again after every run.
    """
    measured = np.asarray(values, dtype=np.float64)
    places = np.flatnonzero(np.isfinite(measured))
    if len(places) < 2 * MIN_RUNS:
        return []
    measured = measured[places]
    points = relative(measured)
    since = np.maximum(np.arange(len(points), -1, -1), MIN_RUNS)
    needed = np.clip(
        _EVIDENCE_OF_NEWEST + _SLOPE * np.log(since / MIN_RUNS), min_evidence, max(_EVIDENCE, min_evidence)
    )
    noise = Noise.of(points)
    while cuts := partition(points / noise.scale, noise.cap, needed):
        # Noise that wanders is larger than neighbours show, and the fewer the cuts the more of it is seen.
        scale = _scale(points) * _wander(points, cuts)
        if scale < 1.1 * noise.scale:
            break
        noise = Noise(scale, noise.cap)
    cuts = _confirm(points, cuts, noise, needed, math.log1p(min_size))
    edges, spans = [0, *cuts, len(points)], []
    for number in range(1, len(edges) - 1):
        start, cut, end = edges[number - 1 : number + 2]
        earliest, edges[number], latest = (start + at for at in _locate(points[start:end], cut - start, noise))
        spans.append((int(places[earliest - 1]) + 1, int(places[latest])))
    return [
        Change(
            int(places[cut]),
            median(measured[start:cut]),
            median(measured[cut:end]),
            *span,
            gradual=_is_gradual(points[start:end], cut - start, noise),
            error=1.3 * noise.scale / math.sqrt(end - cut),
        )
        for start, cut, end, span in zip(edges, edges[1:], edges[2:], spans, strict=False)
    ]


def relative(values: Floats) -> Floats:
    """Rescale so that a difference of 0.01 is about 1%."""
    return np.log(values) if values.min() > 0 else values / (np.abs(values).mean() or 1.0)


def median(values: Floats) -> float:
    ordered = np.sort(values)  # numpy's own median takes ten times as long on arrays of this size.
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _scale(points: Floats) -> float:
    jumps = np.sort(np.abs(points[1:] - points[:-1]))
    calm = jumps[: len(jumps) * 4 // 5]
    # The calmer four fifths of the jumps of Student's t average its scale. Few runs may be calm by luck.
    return max(float(calm.sum()) / len(calm) * (1 + _SMALL / len(points)), _LEAST_NOISE)


def _wander(points: Floats, cuts: list[int]) -> float:
    """How many times more a mean of runs varies than it would if they were independent."""
    residuals = np.concatenate([stretch - median(stretch) for stretch in np.split(points, cuts)])
    bound = max(3 * median(np.abs(residuals)), _LEAST_NOISE)
    residuals = np.clip(residuals, -bound, bound)
    variance = float(residuals @ residuals) + len(points) * _LEAST_NOISE**2
    by_chance = _SHRINK / math.sqrt(len(points))
    correlations = [
        max(float(residuals[lag:] @ residuals[:-lag]) / variance - by_chance, 0) for lag in range(1, _LAGS + 1)
    ]
    return math.sqrt((1 + 2 * sum(correlations)) / (1 - correlations[0]))


def _level(points: Floats, scale: float) -> float:
    """The median, moved one step toward the level of least loss."""
    middle = median(points)
    residuals = points - middle
    weights = 1 / (4 * scale * scale + residuals * residuals)
    return middle + float(weights @ residuals / weights.sum())


def _confirm(points: Floats, cuts: list[int], noise: Noise, needed: Floats, min_size: float) -> list[int]:
    """Drop, weakest first, the cuts that are too small, or that only the grid or a noisy spell made."""
    edges = [0, *cuts, len(points)]

    def margin(number: int) -> float:
        start, cut, end = edges[number - 1 : number + 2]
        scale = max(noise.scale, _scale(points[max(cut - 15, 0) : cut + 15]) / _LOCAL)
        both = points[start:end]
        before, after = _level(points[start:cut], scale), _level(points[cut:end], scale)
        losses = loss((both - np.array([[before], [after], [_level(both, scale)]])) / scale, noise.cap)
        evidence = losses.sum(axis=1).min() - losses[0, : cut - start].sum() - losses[1, cut - start :].sum()
        return min(float(evidence / needed[cut]), abs(after - before) / min_size if min_size else math.inf)

    margins = [margin(number) for number in range(1, len(edges) - 1)]
    while margins and min(margins) < 1:
        weakest = margins.index(min(margins))
        del margins[weakest], edges[weakest + 1]
        for neighbour in range(max(weakest - 1, 0), min(weakest + 1, len(margins))):
            margins[neighbour] = margin(neighbour + 1)
    return edges[1:-1]


def _locate(points: Floats, cut: int, noise: Noise) -> tuple[int, int, int]:
    """Return the 1st, 50th and 99th percentile of where the one change among these points lies."""
    levels = np.array([[_level(points[:cut], noise.scale)], [_level(points[cut:], noise.scale)]])
    before, after = loss((points - levels) / noise.scale, noise.cap)
    costs = np.cumsum(before - after)[MIN_RUNS - 1 : -MIN_RUNS]
    likelihood = np.cumsum(np.exp(costs.min() - costs))
    earliest, index, latest = np.searchsorted(likelihood, likelihood[-1] * np.array([0.01, 0.5, 0.99])) + MIN_RUNS
    return int(earliest), int(index), int(latest)


def _is_gradual(points: Floats, cut: int, noise: Noise) -> bool:
    reach = min(cut, len(points) - cut)
    near = points[cut - reach : cut + reach]
    before, after = _level(near[:reach], noise.scale), _level(near[reach:], noise.scale)
    runs = np.arange(2 * reach)
    slope = before + (after - before) * (runs - (reach - 1) / 2) / reach
    as_slope, as_step = loss((near - [slope, np.where(runs < reach, before, after)]) / noise.scale, noise.cap)
    return bool(as_slope.sum() < as_step.sum())
