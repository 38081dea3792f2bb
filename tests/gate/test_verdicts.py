import json
import math
from datetime import timedelta

import numpy as np
import pytest

from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import ContextChange
from benchtrail.gate.verdicts import Rules, judge
from benchtrail.model.columns import Series
from benchtrail.model.series import moment
from benchtrail.model.timelines import Timeline

HOUR = 3600
RATE = "output_tokens_per_s"


def verdict_of(*, contexts=None, hours=None, silent=0, limits=(), dimensions=None, noise=0.004, seed=0, **metrics):
    """Judge nightly runs whose ids are their positions."""
    chance = np.random.default_rng(seed)
    count = len(next(iter(metrics.values())))
    times = np.array(hours or range(0, 24 * count, 24), float) * HOUR
    series = Series(
        timeline=Timeline("made-up", dimensions or {}, times.tolist()),
        rows=[(str(n), "a.log", json.dumps(contexts[n] if contexts else {}), dimensions or {}) for n in range(count)],
        metrics={name: np.array(v) * (1 + noise * chance.standard_normal(count)) for name, v in metrics.items()},
    )
    return judge(series, Rules.parse(limits, "1%"), moment(times[-1]) + timedelta(hours=silent))


def starts(result):
    return {finding.kind: [int(event.first.id) for event in finding.events] for finding in result.findings}


@pytest.mark.parametrize(
    ("levels", "verdict", "found"),
    [
        ([100] * 5, "too few runs", {}),
        ([100] * 6, "stable", {}),
        ([100] * 20 + [90] * 3, "regressed", {"regression": [20]}),
        ([100] * 3 + [80] * 3, "regressed", {"regression": [3]}),
        ([100] * 20 + [110] * 10, "improved", {}),
        ([100] * 20 + [50] + [100] * 2, "stable", {}),
        ([100] * 20 + [50], "suspect", {"suspect": [20]}),
        ([100] * 20 + [0], "suspect", {"suspect": [20]}),
        ([100] * 20 + [88, 80], "suspect", {"suspect": [20]}),
        ([100] * 20 + [85] * 2, "regressed", {"regression": [20]}),
        ([100] * 20 + [50] * 2, "regressed", {"regression": [20]}),
        ([100] * 20 + [50] * 2 + [100], "regressed", {"regression": [20]}),
        ([100] * 20 + [50] * 2 + [100] * 2, "stable", {}),
        ([100] * 20 + [95] * 3 + [100] * 2, "regressed", {"regression": [20]}),
        ([100] * 20 + [90] * 10 + [100] * 2, "regressed", {"regression": [20]}),
        ([100] * 20 + [90] * 10 + [100] * 3 + [90] * 3, "regressed", {"regression": [33]}),
        ([100] * 20 + [90] * 10 + [120] * 3 + [100] * 9, "stable", {}),
        ([100] * 3 + [50], "suspect", {"suspect": [3]}),
        ([100] * 20 + [200], "stable", {}),
        ([100] * 20 + [90] * 10 + [40], "regressed", {"regression": [20], "suspect": [30]}),
        ([100] * 20 + [90] * 10 + [100] * 3, "stable", {}),
        ([100] * 20 + [90] * 10 + [110] * 9, "improved", {}),
        ([100] * 20 + [90] * 10 + [80] * 10, "regressed", {"regression": [20, 30]}),
        ([100] * 20 + [90] * 10 + [80] * 10 + [90] * 10, "regressed", {"regression": [20]}),
        ([100] * 20 + [120] * 10 + [100] * 10, "regressed", {"regression": [30]}),
        ([100] * 20 + [120] * 3 + [100] * 10, "stable", {}),
        ([100] * 20 + [120] * 3 + [90] * 10, "regressed", {"regression": [23]}),
        ([100] * 20 + [math.nan] * 4 + [90] * 3, "regressed", {"regression": [24]}),
        ([0] * 20, "stable", {}),
    ],
)
def test_verdicts(levels, verdict, found):
    result = verdict_of(output_tokens_per_s=levels)
    assert (result.verdict, starts(result)) == (verdict, found)
    assert [finding.open for finding in result.findings] == [kind == "regression" for kind in found]


def test_a_small_step_needs_more_evidence_and_is_still_found():
    def nights_to_see(level, noise):
        runs = ([100] * 30 + [level] * count for count in range(1, 20))
        return next(len(one) - 30 for one in runs if verdict_of(ttft_p50_ms=one, noise=noise).verdict == "regressed")

    assert nights_to_see(104, 0.01) < nights_to_see(102, 0.005) <= 10


def test_direction_comes_from_the_vocabulary():
    rise = [100] * 20 + [120] * 10
    assert verdict_of(ttft_p99_ms=rise).verdict == "regressed"
    assert verdict_of(ttft_p99_ms=[100] * 30, ttft_max_ms=rise, raw_thing=rise, duration_s=rise).verdict == "stable"


def test_one_event_names_its_metrics_runs_and_context():
    contexts = [{"version": "0.20.0" if n < 20 else "0.21.0", "occasion": str(n), "host": "a"} for n in range(30)]
    slower = np.repeat([1, 1.25], [20, 10])
    result = verdict_of(
        contexts=contexts, output_tokens_per_s=800 / slower, tpot_p50_ms=10 * slower, ttft_p50_ms=[5] * 30
    )
    ((event,),) = [finding.events for finding in result.findings]
    assert (event.previous.id, event.first.id) == ("19", "20")
    assert {s.metric: s.size for s in event.shifts} == pytest.approx({RATE: -0.2, "tpot_p50_ms": 0.25}, abs=0.01)
    assert event.context == [ContextChange("version", "0.20.0", "0.21.0")]
    assert event.text.endswith("with version 0.20.0 to 0.21.0")


def test_context_settles_a_blurred_start_but_not_a_clear_one():
    contexts = [{"version": str(int(n >= 60)), "commit": str(n)} for n in range(120)]
    blurred = [
        starts(verdict_of(contexts=contexts, ttft_p50_ms=[100] * 60 + [103] * 60, noise=0.02, seed=seed))
        for seed in range(20)
    ]
    assert blurred.count({"regression": [60]}) >= 17
    assert starts(verdict_of(contexts=contexts, ttft_p50_ms=[100] * 59 + [120] * 61)) == {"regression": [59]}


def test_a_partial_recovery_leaves_what_is_still_lost():
    (finding,) = verdict_of(output_tokens_per_s=[100] * 20 + [70] * 10 + [94] * 10).findings
    assert finding.events[0].shifts[0].size == pytest.approx(-0.06, abs=0.005)
    assert finding.events[0].shifts[0].at_first == pytest.approx(-0.3, abs=0.005)


def test_the_worst_harm_leads():
    (finding,) = verdict_of(output_tokens_per_s=[100] * 20 + [97] * 9, ttft_p50_ms=[10] * 20 + [30] * 9).findings
    assert [shift.metric for shift in finding.events[0].shifts] == ["ttft_p50_ms", RATE]


@pytest.mark.parametrize("count", range(4, 12))
def test_a_level_that_is_worse_and_noisier_stays_open(count):
    steady = [*[100] * 9, 400, *[100] * 9, 350, *[100] * 6, 180, 100, 100]
    erratic = [620, 590, 160, 450, 190, 210, 340, 103, 240, 150, 200]
    assert starts(verdict_of(ttft_p50_ms=steady + erratic[:count]))["regression"] == [len(steady)]


@pytest.mark.parametrize("seed", range(10))
def test_creep_in_several_metrics_is_one_event(seed):
    slower = np.r_[np.ones(20), np.linspace(1, 1.15, 70)]
    result = verdict_of(output_tokens_per_s=100 / slower, tpot_p50_ms=slower, ttft_p50_ms=slower, seed=seed)
    ((event,),) = [finding.events for finding in result.findings]
    assert event.gradual
    assert len(event.shifts) == 3
    assert -0.14 < event.shifts[0].size < -0.1


@pytest.mark.parametrize(
    ("lengths", "verdict", "found", "runs"),
    [
        ([128] * 20 + [512] * 10, "regressed", {"regression": [20], "workload": [20]}, 30),
        ([128] * 20 + [512], "suspect", {"suspect": [20], "workload": [20]}, 21),
        ([128] * 20 + [512] + [128] * 2, "stable", {}, 23),
        ([128] * 20 + [170] * 10, "regressed", {"regression": [20]}, 30),
        ([128, 512, 2048] * 10, "stable", {}, 30),
    ],
)
def test_a_series_is_compared_across_a_change_of_load_but_not_within_a_sweep(lengths, verdict, found, runs):
    result = verdict_of(input_tokens_mean=lengths, ttft_p50_ms=lengths)
    assert (result.verdict, starts(result), result.runs) == (verdict, found, runs)


def test_one_odd_run_hides_no_regression():
    result = verdict_of(input_tokens_mean=[128] * 30 + [512], ttft_p50_ms=[10] * 20 + [12] * 10 + [40])
    assert starts(result) == {"regression": [20], "suspect": [30], "workload": [30]}


def test_a_queue_that_grows_at_a_fixed_rate_is_a_regression():
    doubled = {"concurrency_mean": [8] * 20 + [16] * 10, "latency_mean_ms": [800] * 20 + [1600] * 10}
    assert starts(verdict_of(dimensions={"request_rate": "10"}, **doubled)) == {"regression": [20]}


def test_a_heavier_load_is_a_regression_only_if_less_gets_done():
    doubled = {"concurrency_mean": [8] * 20 + [16] * 10, "latency_mean_ms": [800] * 20 + [1200] * 10}
    assert starts(verdict_of(output_tokens_per_s=[100] * 20 + [130] * 10, **doubled)) == {"workload": [20]}
    regression, _ = verdict_of(output_tokens_per_s=[100] * 20 + [90] * 10, noise=0, **doubled).findings
    assert regression.events[0].text.endswith("with concurrency_mean 8 to 16")


def test_a_sweep_that_ran_once_is_no_history():
    loads = np.repeat([256, 64, 16, 4], 3)
    assert starts(verdict_of(hours=[n / 4 for n in range(12)], concurrency_mean=loads, output_tokens_per_s=loads)) == {}


def hosts(order, levels, step=1.0, at=0):
    contexts = [{"host": host} for host in order]
    rates = [levels[host] * (step if number >= at else 1) for number, host in enumerate(order)]
    return verdict_of(contexts=contexts, output_tokens_per_s=rates)


def test_hosts_that_take_turns_are_each_judged_against_themselves():
    order, levels = "ab" * 10 + "aaab" * 3 + "aabb", {"a": 100, "b": 60}
    assert (hosts(order, levels).verdict, hosts(order, levels).findings) == ("stable", [])
    (finding,) = hosts("ab" * 20, levels, step=0.95, at=30).findings
    assert [(event.population, event.first.id) for event in finding.events] == [
        ({"host": "a"}, "30"),
        ({"host": "b"}, "31"),
    ]


def test_hosts_that_are_alike_are_judged_together():
    assert starts(hosts("abcd" * 8 + "abc", dict.fromkeys("abcd", 100), step=0.9, at=32)) == {"regression": [32]}


def test_a_host_that_takes_the_place_of_another_is_held_against_it():
    assert starts(hosts("ab" * 12 + "ac" * 4, {"a": 100, "b": 60, "c": 50})) == {"regression": [25]}


def test_a_recovery_is_counted_in_sittings():
    levels = [100] * 14 + [90] * 6 + [100] * 4
    assert starts(verdict_of(hours=[*NIGHTLY, 480, 480.2, 480.4, 480.6], output_tokens_per_s=levels)) == {
        "regression": [14]
    }


def test_lucky_repeats_within_one_sitting_set_no_level():
    hours = [*NIGHTLY, *(480 + n / 4 for n in range(5)), *(504 + 24 * n for n in range(9))]
    assert starts(verdict_of(hours=hours, output_tokens_per_s=[100] * 20 + [150] * 5 + [100] * 9)) == {}


@pytest.mark.parametrize(("nights", "found"), [(4, {"regression": [20]}), (5, {})])
def test_an_old_commit_is_no_recovery_until_it_is_a_rollback(nights, found):
    contexts = [{"git_sha": f"c{number}"} for number in [*range(24), *[19] * nights]]
    assert starts(verdict_of(contexts=contexts, output_tokens_per_s=[100] * 20 + [90] * 4 + [100] * nights)) == found


NIGHTLY = [24 * day for day in range(20)]
WEEKDAYS = [24 * day for day in range(26) if day % 7 < 5]
IRREGULAR = [24 * day for day in (0, 1, 2, 5, 6, 8, 13, 14, 17, 25, 26)]
REPEATS = [24 * day + repeat / 60 for day in range(4) for repeat in range(5)]


@pytest.mark.parametrize(
    ("hours", "silent", "stale"),
    [
        (NIGHTLY, 71, False),
        (NIGHTLY, 73, True),
        (NIGHTLY[:5], 73, True),
        (NIGHTLY[:4], 999, False),
        (WEEKDAYS, 80, False),
        (WEEKDAYS, 100, True),
        (REPEATS, 30, False),
        (REPEATS, 73, True),
        (REPEATS[:5], 999, False),
        (IRREGULAR, 300, False),
        (IRREGULAR, 700, True),
        ([0] * 9, 999, False),
        ([-9999, *NIGHTLY], 73, True),
    ],
)
def test_silence_is_judged_by_the_series_own_schedule(hours, silent, stale):
    result = verdict_of(hours=hours, silent=silent, ttft_p50_ms=[1] * len(hours))
    assert (result.verdict == "stale") == stale


@pytest.mark.parametrize(
    ("values", "found"),
    [([150, 250, 200], {}), ([150, 250, 201], {"limit": [1]}), ([150, math.nan], {"limit": [1]})],
)
def test_a_limit_holds_the_newest_run(values, found):
    assert starts(verdict_of(ttft_p99_ms=values, limits=["ttft_p99_ms<=200"], noise=0)) == found


def test_a_limit_spares_series_that_never_measure_it():
    assert starts(verdict_of(latency_p99_ms=[999] * 9, limits=["ttft_p99_ms<=200"])) == {}


@pytest.mark.parametrize("text", ["0.05", "-1%", "nan%", ""])
def test_the_smallest_change_is_a_percentage(text):
    with pytest.raises(BenchtrailError, match=r"no percentage|with a % sign"):
        Rules.parse((), text)


def test_a_sharp_step_amid_a_creep_is_its_own_event():
    slower = np.r_[np.ones(20), np.linspace(1, 1.15, 70)]
    result = verdict_of(tpot_p50_ms=slower, ttft_p50_ms=[10] * 55 + [13] * 35)
    creep, step = result.findings[0].events
    assert (creep.gradual, step.gradual, step.first.id) == (True, False, "55")


def repeated(nightly, repeats=5):
    hours = [24 * night + repeat / 4 for night in range(len(nightly)) for repeat in range(repeats)]
    return verdict_of(hours=hours, ttft_p50_ms=np.repeat(nightly, repeats), noise=0.001)


def test_repeats_of_one_night_are_one_piece_of_evidence():
    nightly = 100 + np.random.default_rng(1).standard_normal(40)
    assert [starts(repeated(nightly[:nights])) for nights in range(1, 41)] == [{}] * 40
    assert starts(repeated([*nightly, 130])) == {"suspect": [200]}
    assert starts(repeated([*nightly, 110, 110, 110])) == {"regression": [200]}
    assert starts(repeated([100, 110])) == {"regression": [5]}


def test_reruns_confirm_a_collapse_in_a_nightly_series():
    result = verdict_of(hours=[*NIGHTLY, 480, 480.5, 481], ttft_p50_ms=[10] * 20 + [13] * 3)
    assert starts(result) == {"regression": [20]}
