"""The statistics of `bisect` and `ab`, on made-up figures."""

import math
import random

import pytest

from benchmarks.experiments import SHAPES, bisection, comparison, score, search
from benchtrail.analysis.sequential import Standing


@pytest.mark.parametrize("size", [0.05, 0.5, 5])
@pytest.mark.parametrize("first_bad", [1, 40, 63])
def test_a_step_of_any_size_is_found_at_any_place(size, first_bad):
    noise = random.Random(first_bad)
    advice, belief = search(lambda at: size * (at >= first_bad) + noise.gauss(0, 0.003))
    assert (advice.verdict, advice.bounds, belief.several < 0.3) == ("found", (first_bad - 1, first_bad), True)


@pytest.mark.parametrize("spiked", range(5))
def test_one_very_slow_run_blames_no_innocent_revision(spiked):
    for first_bad, verdict in ((50, "found"), (64, "not reproduced")):
        spikes = iter([2.0 * (number == spiked) for number in range(200)])
        advice, _ = search(lambda at, first_bad=first_bad, spikes=spikes: 0.1 * (at >= first_bad) + next(spikes))
        assert (advice.verdict, advice.bounds) == (verdict, (49, 50) if first_bad == 50 else None)


def test_a_stray_run_at_one_end_does_not_hide_a_step_beside_the_other():
    noise, spikes = random.Random(1), iter([0, 0.2, *[0] * 200])
    advice, _ = search(lambda at: 0.04 * (at >= 1) + next(spikes) + noise.gauss(0, 0.005))
    assert (advice.verdict, advice.bounds) == ("found", (0, 1))


def test_a_flaky_failure_at_the_bad_end_does_not_pass_for_a_crash():
    outcomes = iter([0.0, None, *[0.0] * 200])
    assert search(lambda _: next(outcomes))[0].verdict == "not reproduced"


def test_one_figure_among_many_must_be_surer_to_fail():
    trials = [(False, 100), (True, 110), (True, 109.5), (False, 100.5)]
    assert [Standing(trials, "latency_p50_ms", 0.03, among).is_past for among in (1, 1000)] == [True, False]


@pytest.mark.parametrize("ratio", [0.1, 0.9, 3])
def test_the_interval_holds_the_ratio_in_either_direction(ratio):
    trials = [(side, (ratio if side else 1) * math.exp(at % 3 / 500)) for at, side in enumerate([False, True] * 3)]
    for metric, is_worse in (("output_tokens_per_s", ratio < 1), ("latency_p50_ms", ratio > 1)):
        standing = Standing(trials, metric, 0.03, 1)
        assert 0.95 * ratio < standing.interval[0] < ratio < standing.interval[1] < 1.05 * ratio
        assert (standing.is_past, standing.is_within) == (is_worse, not is_worse)


@pytest.mark.full
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("problem", [bisection, comparison])
def test_innocent_revisions_are_seldom_blamed_under_any_noise(problem, shape):
    endings, _ = score(problem, shape, count=50, seed=7)
    assert endings["blamed wrongly"] < 0.07 < 0.75 < endings["right"]
