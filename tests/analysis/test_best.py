from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchtrail.analysis.best import best, pareto_front
from benchtrail.analysis.limits import parse_limits
from benchtrail.model.workloads import gpu_count
from tests.support import make_record

LIMITS = parse_limits("ttft_p99_ms<=200")


def run(name, rate, ttft=None, *, metrics=None, status="complete", context=None, **dimensions):
    measured = {"output_tokens_per_s": rate, "input_tokens_mean": 1024, "output_tokens_mean": 128}
    measured |= ({"ttft_p99_ms": ttft} if ttft else {}) | (metrics or {})
    dimensions = {"name": name, "model": "llama", "tp": "1"} | dimensions
    dimensions = {key: value for key, value in dimensions.items() if value}
    return make_record(dimensions=dimensions, metrics=measured, status=status, context=context or {})


def names(configurations):
    return [configuration.dimensions["name"] for configuration in configurations]


def test_the_best_has_most_throughput_a_gpu_within_the_limits():
    runs = [run("tp4", 3600, 50, tp="4"), run("c64", 1000, 150), run("c256", 2000, 900), run("silent", 5000)]
    (ranking,) = best(runs, LIMITS)
    assert (names([ranking.best]), ranking.best.throughput) == (["c64"], 1000)
    assert [(one.throughput, one.rejected) for one in ranking.configurations] == [
        (5000, ["ttft_p99_ms not measured"]),
        (2000, ["ttft_p99_ms is 900"]),
        (1000, []),
        (900, []),
    ]
    assert best(runs[2:], LIMITS)[0].best is None


def test_one_lucky_repeat_wins_nothing():
    runs = [run("slow", 2000, ttft) for ttft in (250, 260, 150)] + [run("low", rate, 90) for rate in (800, 810, 3000)]
    (ranking,) = best([*runs, run("steady", 1000, 100)], LIMITS)
    assert names([ranking.best]) == ["steady"]


@pytest.mark.parametrize(("bad_runs", "winner"), [(1, "fast"), (2, "steady"), (4, "steady")])
@pytest.mark.parametrize("now", [(900, 80), (2000, 800)])
def test_a_level_that_is_gone_wins_nothing(bad_runs, winner, now):
    levels = 10 * [(2000, 80)] + bad_runs * [now]
    fast = [run("fast", rate + at % 3, ttft + at % 2) for at, (rate, ttft) in enumerate(levels)]
    assert names([best([*fast, run("steady", 1000, 100)], LIMITS)[0].best]) == [winner]


def test_a_small_step_counts_once_it_has_held():
    (ranking,) = best([run("a", rate + at % 2) for at, rate in enumerate(6 * [2000] + 4 * [1900])])
    assert (ranking.best.throughput, ranking.best.runs) == (1900.5, 4)


def test_a_configuration_is_judged_on_its_newest_version_and_runs():
    old = [run("a", 2000, context={"version": "1"}) for _ in range(5)]
    (ranking,) = best([*old, run("a", 900, context={"version": "2"})])
    assert (ranking.best.throughput, ranking.best.version, ranking.best.runs) == (900, "2", 1)
    assert best([run("a", rate) for rate in 50 * [2000] + 6 * [900]])[0].best.throughput == 900


def test_a_configuration_that_now_fails_is_rejected():
    runs = [run("big", 2000), run("small", 1000), run("big", 2500, status="partial")]
    assert names([best(runs)[0].best]) == ["small"]
    (later := run("big", 2100)).time += timedelta(days=1)
    assert best([*runs, later])[0].best.throughput == 2050


def test_workloads_are_models_and_lengths_within_the_tolerance():
    runs = [
        run("a", 1, concurrency="1"),
        run("b", 2, concurrency="8", model="/models/Llama", metrics={"input_tokens_mean": 1010}),
        run("c", 3, metrics={"input_tokens_mean": 128}),
        run("d", 4, model="qwen"),
    ]
    assert [names(ranking.configurations) for ranking in best(runs)] == [["c"], ["b", "a"], ["d"]]
    on_gpus = [run("a", 1, context={"gpu": "H100"}), run("a", 2, context={"gpu": "H200"})]
    assert [one.throughput for one in best(on_gpus)[0].configurations] == [2, 1]
    assert [ranking.workload["gpu"] for ranking in best(on_gpus, on=["gpu"])] == ["H100", "H200"]


def test_a_gpu_count_is_never_assumed():
    (mixed,) = best([run("unknown", 8000, tp=None), run("known", 1000)])
    assert names([mixed.best]) == ["known"]
    (unstated,) = best([run("unknown", 8000, tp=None)])
    assert (unstated.throughput_metric, unstated.best.throughput) == ("output_tokens_per_s", 8000)


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"tp": "4", "pp": "2", "ep": "4"}, 8),
        ({"tensor_parallel_size": "2", "dp": "2"}, 4),
        ({"gpus": "8", "tp": "8", "dp": "8"}, 8),
        ({"tp": "8", "dp": "8", "enable_attention_dp": "True"}, 8),
        ({"tp": "2", "dp": "2", "enable_dp_attention": "false"}, 4),
        ({"pp": "2"}, None),
        ({"tp": "auto"}, None),
        ({"gpus": "0"}, None),
    ],
)
def test_gpu_count(settings, count):
    assert gpu_count(settings) == count


def test_a_front_uses_one_definition_of_a_users_speed():
    runs = [
        run("both", 3000, metrics={"tpot_mean_ms": 50, "output_tokens_per_s_per_user": 999}),
        run("beaten", 900, metrics={"tpot_mean_ms": 20}),
        run("quick", 1000, metrics={"tpot_mean_ms": 10}),
    ]
    (ranking,) = best(runs)
    assert ranking.per_user_metric == "pooled_decode_speed_tokens_per_s"
    assert [(one.throughput, one.per_user) for one in ranking.front] == [(3000, 20), (1000, 100)]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_the_front_is_the_points_that_none_dominates(points):
    undominated = [
        index
        for index, (x, y) in enumerate(points)
        if not any(a >= x and b >= y and (a, b) != (x, y) for a, b in points)
    ]
    assert sorted(pareto_front(points)) == undominated
