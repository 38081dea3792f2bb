import math

import numpy as np
import pytest

from benchtrail.analysis import find_changes
from benchtrail.analysis import partition as partitioning


def noisy(levels, noise=0.005, seed=0):
    levels = np.asarray(levels, float)
    return levels * (1 + noise * np.random.default_rng(seed).standard_normal(len(levels)))


def indexes(values, **options):
    return [change.index for change in find_changes(values, **options)]


def wandering(seed, kept, count=200):
    shocks = np.random.default_rng(seed).standard_normal(count) * 0.02 * math.sqrt(1 - kept**2)
    deviations = [0.0]
    for shock in shocks[1:]:
        deviations.append(kept * deviations[-1] + shock)
    return 100 * (1 + np.array(deviations))


def test_a_step_is_placed_and_sized():
    (change,) = find_changes(noisy([100] * 30 + [110] * 20).tolist())
    assert (change.earliest, change.index, change.latest) == (30, 30, 30)
    assert change.abruptness > 10
    assert (change.before, change.after) == pytest.approx((100, 110), rel=0.005)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([100] * 40 + [106] * 3, [40]),
        ([100] * 3 + [120] * 3, [3]),
        ([100] * 10 + [105] * 10, [10]),
        ([100] * 8 + [105] * 8 + [100] * 8, [8, 16]),
        ([100] * 20 + [300] + [100] * 20, []),
        ([100] * 20 + [300, 300] + [100] * 20, []),
        ([100] * 40 + [300, 300], []),
        ([300] + [100] * 40, []),
        ([100] * 200 + [100.5] * 200, []),
    ],
)
def test_steps_are_found_and_spikes_are_not(levels, expected):
    assert indexes(noisy(levels)) == expected


def test_noise_is_learnt_from_the_series():
    levels = [100] * 30 + [103] * 10
    assert indexes(noisy(levels, 0.004)) == [30]
    assert indexes(noisy(levels, 0.13)) == []


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([], []),
        ([1, 1, 9, 9, 9], []),
        ([7.5] * 50, []),
        ([0] * 50, []),
        ([None] * 20, []),
        ([344] * 24 + [359] * 30, [24]),
        ([0] * 20 + [4] * 20, [20]),
        ([4] * 20 + [0] * 20, [20]),
        ([4] * 20 + [0] + [4] * 20, []),
        ([-5] * 20 + [-3] * 20, [20]),
        ([1e-300] * 10 + [1e300] * 10, [10]),
    ],
)
def test_constants_zeros_and_extremes(values, expected):
    assert indexes(values) == expected


@pytest.mark.parametrize("share", [0.05, 0.15, 0.3, 0.5])
@pytest.mark.parametrize("other", [11, 40])
def test_ties_and_two_modes_are_noise(share, other):
    found = [
        indexes(np.where(np.random.default_rng(seed).random(200) < share, other, 10), min_evidence=12)
        for seed in range(20)
    ]
    assert sum(map(bool, found)) <= 2  # Seven in a row of the rarer value do happen.


def test_gaps_keep_their_place():
    values = [*noisy([100] * 20), None, math.nan, math.inf, *noisy([120] * 10, seed=1)]
    (change,) = find_changes(values)
    assert (change.earliest, change.index) == (20, 23)


def test_creep_is_caught_though_no_night_moves_a_percent():
    changes = find_changes(noisy([100] * 20 + list(np.linspace(100, 110, 60))))
    assert changes[-1].after / changes[0].before > 1.07
    assert sum(change.abruptness for change in changes) < 0


def test_correlated_noise_seldom_passes_for_a_change_and_hides_no_large_one():
    quiet = [wandering(seed, 0.6) for seed in range(30)]
    assert sum(bool(indexes(values, min_evidence=12)) for values in quiet) <= 2
    assert all(190 in indexes(values * np.repeat([1, 1.2], [190, 10]), min_evidence=12) for values in quiet)


def test_a_noisy_spell_is_no_change():
    spells = [np.r_[noisy([100] * 150, 0.002, seed), noisy([100] * 40, 0.03, seed + 50)] for seed in range(20)]
    assert sum(bool(indexes(values, min_evidence=12)) for values in spells) <= 1


@pytest.mark.parametrize("seed", range(8))
def test_the_partition_is_as_cheap_as_any(seed, monkeypatch):
    monkeypatch.setattr(partitioning, "_BLOCK", 16)
    chance = np.random.default_rng(seed)
    values = np.repeat(chance.normal(0, 4, 8), chance.integers(2, 15, 8))
    values += chance.standard_t(4, len(values))
    losses = partitioning.loss(values - partitioning._levels(values)[:, None], 6)

    def cost(start, end):
        return losses[:, start:end].sum(axis=1).min() + 4

    least = [0, math.inf, math.inf]
    for end in range(3, len(values) + 1):
        least.append(min(least[start] + cost(start, end) for start in range(end - 2)))
    cuts = partitioning.partition(values, 6, np.full(len(values) + 1, 4.0))
    assert sum(map(cost, [0, *cuts], [*cuts, len(values)])) == pytest.approx(least[-1])
