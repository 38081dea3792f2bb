"""Finds where a series of measurements moved to another level, having learnt its noise from itself."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct

from benchtrail.analysis.noise import Noise, jitter, long_run_noise, median, relative
from benchtrail.analysis.partition import MIN_RUNS, loss, partition
from benchtrail.model.columns import Floats

MIN_SIZE = 0.01
# A fall of the newest runs is this large, and this many times the noise of the runs before.
FALL, FALL_NOISES = 0.1, 6
_NOISE_RUNS = 30

# Evidence is a log-likelihood ratio. A change could start at any point of the past, but there are few
# places for a recent one, so chance offers fewer of those and they need less.
_EVIDENCE = 8.0
_EVIDENCE_OF_NEWEST = 5.5
_NEARBY = 15  # runs on each side of a change that show whether it falls in a noisy spell
_NOISY_SPELL = 1.4
_WITHIN_TWO = np.array([0.8, 0.9, 1.0, 0.9, 0.8])


class Change(Struct, frozen=True):
    index: int  # of the first point after the change
    before: float  # the median of the level that ends
    after: float
    earliest: int  # noise blurs the place: the first point after may be any from `earliest` through `latest`
    latest: int
    abruptness: float  # the evidence for a step as against a slope: negative for a creep
    errors: tuple[float, float]  # the standard errors of `before` and `after`, as fractions of them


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
    needed = _evidence_needed(len(points), min_evidence)
    noise = Noise.of(points)
    while cuts := partition(points / noise.scale, noise.cap, needed):
        # Noise that wanders is larger than neighbours show, and the fewer the cuts the more of it is seen.
        scale = long_run_noise(points, cuts)
        if scale < 1.1 * noise.scale:
            break
        noise = Noise(scale, noise.cap)
    cuts = _confirm(points, cuts, noise, needed, math.log1p(min_size))
    edges, spans = [0, *cuts, len(points)], []
    for number in range(1, len(edges) - 1):
        start, cut, end = edges[number - 1 : number + 2]
        earliest, edges[number], latest = (start + at for at in _locate(points[start:end], cut - start, noise))
        spans.append((int(places[earliest - 1]) + 1, int(places[latest])))
    error = 1.4 * noise.scale  # of a median, for each root of its runs
    return [
        Change(
            int(places[cut]),
            median(measured[start:cut]),
            median(measured[cut:end]),
            *span,
            abruptness=_abruptness(points[start:end], cut - start, noise),
            errors=(error / math.sqrt(cut - start), error / math.sqrt(end - cut)),
        )
        for start, cut, end, span in zip(edges, edges[1:], edges[2:], spans, strict=False)
    ]


def fall_since(values: Floats, known: int, sign: int) -> int | None:
    """Return the run since which all are far worse than the last of the first `known`, if the newest is.

    `sign` is 1 if more is worse, and -1 if less is. A run that no longer measures it is worse.
    """
    if not 0 < known < len(values) or np.isnan(level := values[known - 1]):
        return None
    before = values[:known][np.isfinite(values[:known])][-_NOISE_RUNS:]
    noise = jitter(relative(before)) if len(before) > MIN_RUNS else 0
    worse = ~(sign * (values[known:] - level) <= min(max(FALL, FALL_NOISES * noise), 0.5) * abs(level))
    return len(values) - int(np.append(worse[::-1], False).argmin()) if worse[-1] else None


def runs_since_step(values: Sequence[float], sign: int) -> int | None:
    """Count the runs of the newest level, if there is an earlier one. Two bad runs are a level, and one a spike."""
    if fall_since(np.array(values), len(values) - 2, sign) == len(values) - 2:
        return 2
    return next((len(values) - change.index for change in reversed(find_changes(values))), None)


@lru_cache(maxsize=8)
def _evidence_needed(count: int, least: float) -> Floats:
    """For a change at each place from 0 through `count`."""
    runs_since = np.maximum(np.arange(count, -1, -1), MIN_RUNS)
    needed: Floats = np.minimum(_EVIDENCE_OF_NEWEST + 2 * np.log(runs_since / MIN_RUNS), _EVIDENCE)
    return np.maximum(needed, least)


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
        scale = max(noise.scale, jitter(points[max(cut - _NEARBY, 0) : cut + _NEARBY]) / _NOISY_SPELL)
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
    """Return the earliest, the likeliest and the latest place of the one change among these points."""
    levels = np.array([[_level(points[:cut], noise.scale)], [_level(points[cut:], noise.scale)]])
    before, after = loss((points - levels) / noise.scale, math.inf)  # A spike seldom lands on the other level.
    costs = np.cumsum(before - after)[MIN_RUNS - 1 : -MIN_RUNS]
    likelihood = np.exp(costs.min() - costs)
    # The place that is likeliest to be right within two runs.
    index = np.convolve(likelihood, _WITHIN_TWO)[2:-2].argmax()
    earliest, latest = np.searchsorted(np.cumsum(likelihood), likelihood.sum() * np.array([0.01, 0.99]))
    return int(min(earliest, index)) + MIN_RUNS, int(index) + MIN_RUNS, int(max(latest, index)) + MIN_RUNS


def _abruptness(points: Floats, cut: int, noise: Noise) -> float:
    reach = min(cut, len(points) - cut)
    near = points[cut - reach : cut + reach]
    before, after = _level(near[:reach], noise.scale), _level(near[reach:], noise.scale)
    runs = np.arange(2 * reach)
    slope = before + (after - before) * (runs - (reach - 1) / 2) / reach
    as_slope, as_step = loss((near - [slope, np.where(runs < reach, before, after)]) / noise.scale, noise.cap)
    return float(as_slope.sum() - as_step.sum())
