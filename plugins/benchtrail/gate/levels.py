"""Finds where one metric changed: by the detector, and by rules for what that is too cautious to see."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median_low

import numpy as np

from benchtrail.analysis.changes import FALL, FALL_NOISES, Change, find_changes
from benchtrail.analysis.noise import jitter, median, relative
from benchtrail.analysis.partition import MIN_RUNS
from benchtrail.gate.events import explained
from benchtrail.model.columns import Floats, Series

# A gate looks at every metric again after every run, so it needs more evidence than one look at one metric.
GATE_EVIDENCE = 12.0
# Most false findings are small, and a small change can wait another night.
_SMALL, _EVIDENCE_OF_SMALL = 0.025, 16.0
_COLLAPSE = 4 / 3  # the factor from which two such runs are enough
_LEVEL_NOISES = 15
_BASELINE_RUNS = 30
_STEADY_RUNS, _ERRATIC_RUNS = 10, 4
_SHARP = 16.0  # the abruptness of a change that is plain to see


def level_changes(values: Floats, sign: int, sittings: Sequence[int], min_size: float) -> list[Change]:
    """`sign` is 1 if more is worse, and -1 if less is."""
    settled = _before_new_gain(values, sign, sittings)
    found = find_changes(settled, min_size=min_size, min_evidence=GATE_EVIDENCE)
    if found and all(abs(change.after - change.before) < _SMALL * abs(change.before) for change in found):
        found = find_changes(settled, min_size=min_size, min_evidence=_EVIDENCE_OF_SMALL)
    found = list(_with_short_recoveries(found, values, sign))
    return [*found, *_noisier_level(values, sign, found[-1].index if found else 0, min_size)]


def _before_new_gain(values: Floats, sign: int, sittings: Sequence[int]) -> Floats:
    """Leave out better runs that have not yet held for three sittings. They would make a young regression a spike."""
    for count in range(MIN_RUNS - 1, 0, -1):
        start = bisect_left(sittings, sittings[-1] - count + 1)
        harm = [sign * value for value in values[max(start - _BASELINE_RUNS, 0) : start].tolist() if value == value]
        newest = [sign * value for value in values[start:].tolist() if value == value]
        if len(harm) >= 2 * MIN_RUNS and newest:
            least, *_, most = sorted(harm[-MIN_RUNS:])
            if least > max((max(newest) + most) / 2, median_low(harm)):
                return values[:start]
    return values


def _with_short_recoveries(changes: list[Change], values: Floats, sign: int) -> Iterator[Change]:
    """Three good runs close a regression. After a relapse the detector would take them for spikes."""
    for change, end in zip(changes, [*(later.index for later in changes[1:]), len(values)], strict=False):
        yield change
        if sign * (size := change.after - change.before) <= 0:
            continue
        places = change.index + np.flatnonzero(np.isfinite(values[change.index : end]))
        own = values[places]
        if abs(size) < FALL_NOISES * jitter(relative(own)) * abs(change.after):
            continue
        is_good = np.r_[False, (own - change.before) / size < 1 / 4, False]
        spells = np.flatnonzero(is_good[1:] != is_good[:-1]).reshape(-1, 2).tolist()
        for start, stop in spells:
            if stop - start >= MIN_RUNS <= start and stop < len(own):
                yield _sharp(int(places[start]), change.after, change.before, change.errors[0])
                if len(own) - stop >= MIN_RUNS:
                    yield _sharp(int(places[stop]), change.before, change.after, change.errors[0])


def _noisier_level(values: Floats, sign: int, since: int, min_size: float) -> Iterator[Change]:
    """A steady metric that turns worse and erratic settles on no level, so its runs are counted instead."""
    places = since + np.flatnonzero(np.isfinite(values[since:]))
    if len(places) < _STEADY_RUNS + _ERRATIC_RUNS:
        return
    own = values[places]
    level = median(steady := own[: max(_STEADY_RUNS, len(own) // 3)])
    fallen = sign * (own - level) > max(FALL, min_size) * abs(level)
    if fallen.sum() < _ERRATIC_RUNS or not fallen[-MIN_RUNS:].any():
        return
    noise = jitter(relative(steady))
    fallen &= sign * (own - level) > FALL_NOISES * noise * abs(level)
    first = len(own) - 1 - int(np.cumsum(fallen[::-1] - 0.5).argmax())
    before, after = fallen[:first], fallen[first:]
    if first >= _STEADY_RUNS and after.sum() >= _ERRATIC_RUNS and after.mean() >= 2 / 3 and before.mean() <= 1 / 6:
        yield _sharp(int(places[first]), level, median(own[first:]), noise)


def _sharp(index: int, before: float, after: float, error: float) -> Change:
    return Change(index, before, after, index, index, abruptness=_SHARP, errors=(error, error))


def newest_fall(
    series: Series, values: Floats, sign: int, since: int, min_size: float
) -> Iterator[tuple[Change, bool]]:
    """Yield a fall that is too new to be a level, and whether it is a collapse: two runs make one, and two end it."""
    places = since + np.flatnonzero(np.isfinite(values[since:]))[-_BASELINE_RUNS:]
    recent = values[places]
    if len(recent) <= MIN_RUNS:
        return
    level = median(recent[:-1] if len(recent) <= 2 * MIN_RUNS else recent[:-MIN_RUNS])
    fallen = sign * (recent - level) > max(FALL, min_size) * abs(level)
    if not fallen[-MIN_RUNS:].any():
        return
    # Noise is a ratio, and so is the fall: a throughput cannot lose more than all of it.
    points = relative(np.append(recent, level))
    harm = sign * (points[:-1] - points[-1])
    end = int(np.flatnonzero(fallen)[-1]) + 1
    first = end - int(np.append(fallen[end - 1 :: -1], False).argmin())
    if first < MIN_RUNS:
        return
    noise = jitter(points[:first])
    far = harm[first:end] > FALL_NOISES * noise
    if not far[-1]:
        return
    first += int(far.argmax())
    index, good = int(places[first]), {series.sittings[at] for at in places[end:].tolist()}
    # Spikes seldom come in pairs, and still less often with an upgrade. Where they are common, two prove nothing.
    # Nor do two land on one level.
    least, most = harm[first:end].min(), harm[first:end].max()
    is_level = least > _LEVEL_NOISES * noise and most - least < 3 * noise
    bar = math.log1p(FALL) if is_level or explained(series, index, index) else math.log(_COLLAPSE)
    spikes = sum(is_deep and len(list(spell)) == 1 for is_deep, spell in groupby((harm[:first] > bar).tolist()))
    is_collapse = bool((harm[first:end] > bar).sum() > max(spikes, 1))
    if len(good) < 2 if is_collapse else end == len(recent):
        yield _sharp(index, level, median(recent[first:end]), noise), is_collapse


def spikes_in(values: Floats, sign: int) -> tuple[int, int]:
    """Count the recent runs that alone fell far, and the recent runs."""
    points = values[np.isfinite(values)][-_BASELINE_RUNS:]
    if len(points) < 2 * MIN_RUNS:
        return 0, 0
    points = sign * relative(points)
    harm = points[1:-1] - np.maximum(points[:-2], points[2:])
    return int((harm > max(math.log1p(FALL), FALL_NOISES * jitter(points))).sum()), len(harm)
