import random
from math import sqrt

import pytest

from benchtrail.analysis.compare import compare
from benchtrail.analysis.groups import NEWEST_LOADS
from benchtrail.analysis.ratios import Estimate
from benchtrail.analysis.thresholds import Thresholds, judged
from benchtrail.errors import BenchtrailError
from benchtrail.model.workloads import model_name
from tests.support import make_record

MODEL = "meta-llama/Llama-3.1-8B-Instruct"


def run(name, rate, *, benchmark="vllm-serve", lengths=(1024, 128), metrics=None, status="complete", **dimensions):
    measured = {"output_tokens_per_s": rate, "input_tokens_mean": lengths[0], "output_tokens_mean": lengths[1]}
    return make_record(
        benchmark=benchmark,
        status=status,
        dimensions={"name": name, "model": MODEL} | dimensions,
        metrics=measured | (metrics or {}),
    )


def ratios(result):
    return {
        (pair.baseline.dimensions["name"], pair.candidate.dimensions["name"]): pytest.approx(pair.ratios[0].ratio)
        for pair in result.pairs
    }


@pytest.mark.parametrize(
    "spelling",
    [
        MODEL,
        "/scratch/Llama-3.1-8B-Instruct/",
        "/data/meta-llama--Llama-3.1-8B-Instruct",
        "/hub/models--meta-llama--Llama-3.1-8B-Instruct/snapshots/" + "0c35" * 10,
        "C:\\models\\llama-3.1-8b-instruct\\hf",
    ],
)
def test_spellings_of_one_model(spelling):
    assert model_name(spelling) == "llama-3.1-8b-instruct"


@pytest.mark.parametrize("leaf", ["model.onnx", "fp8/1-gpu", "checkpoint-500", "1"])
def test_a_nondescript_last_folder_does_not_make_two_models_one(leaf):
    assert model_name(f"/models/llama/{leaf}") != model_name(f"/models/qwen/{leaf}")


def test_engines_pair_on_the_workload_whatever_their_series_are_called():
    vllm = [run(f"v/{c}", 100 * c, concurrency=str(c), request_rate="inf") for c in (8, 128, 256)]
    bench = {"benchmark": "trtllm-bench", "model": "/m/Llama-3.1-8B-Instruct", "lengths": (1000, 128)}
    trtllm = [
        run("t/small", 1600, metrics={"concurrency_mean": 7.9}, **bench),
        run("t/large", 6400, metrics={"concurrency_mean": 119.5}, **bench),
    ]
    result = compare(vllm, trtllm)
    assert ratios(result) == {("v/8", "t/small"): 2, ("v/128", "t/large"): 0.5}
    (mean,) = result.geometric_means
    assert (mean.ratio, mean.pairs, mean.interval) == (pytest.approx(1), 2, None)
    (lone,) = result.unpaired
    assert (lone.side, lone.cause) == ("baseline", "no partner")
    assert "concurrency (256 here" in lone.reason


@pytest.mark.parametrize(
    ("other", "key"),
    [
        ({"lengths": (1024, 140)}, "output_length"),
        ({"concurrency": "9"}, "concurrency"),
        ({"request_rate": "4"}, "request_rate"),
        ({"model": MODEL + "-FP8"}, "model"),
    ],
)
def test_another_workload_is_no_partner_unless_that_part_is_ignored(other, key):
    sides = [run("a", 100, concurrency="8")], [run("b", 110, **{"concurrency": "8.0"} | other)]
    result = compare(*sides)
    assert not result.pairs
    assert all(key in lone.reason for lone in result.unpaired)
    assert ratios(compare(*sides, ignore=[key])) == {("a", "b"): 1.1}


def test_a_series_pairs_with_itself_and_leftovers_do_not_pair_with_each_other():
    result = compare([run("n", 100, tp="1"), run("n", 190, tp="2")], [run("n", 90, tp="1"), run("n", 400, tp="4")])
    assert ratios(result) == {("n", "n"): 0.9}
    assert [(lone.series.dimensions["tp"], lone.cause) for lone in result.unpaired] == [
        ("2", "no partner"),
        ("4", "no partner"),
    ]


def test_equal_settings_and_then_equal_file_names_choose_among_matches():
    before = [run("h100/x", 10, tp="1"), run("h100/y", 20, tp="1"), run("h100/z", 30, tp="2")]
    after = [run("h200/w", 90, tp="2"), run("h200/y", 40, tp="1"), run("h200/x", 10, tp="1")]
    assert ratios(compare(before, after)) == {("h100/x", "h200/x"): 1, ("h100/y", "h200/y"): 2, ("h100/z", "h200/w"): 3}


def test_an_ambiguous_pair_is_refused_with_what_would_settle_it():
    result = compare([run("a", 100)], [run("b", 100, tp="2"), run("c", 300, tp="4")])
    assert not result.pairs
    assert [lone.cause for lone in result.unpaired] == 3 * ["ambiguous"]
    assert "select on name or tp" in result.unpaired[0].reason


def test_on_adds_to_the_workload_and_a_misspelt_key_is_refused():
    sides = [run("a", 100, tp="1")], [run("b", 190, tp="2")]
    assert compare(*sides).pairs[0].differences["tp"] == ("1", "2")
    assert not compare(*sides, on=["tp"]).pairs
    with pytest.raises(BenchtrailError, match="no selected run has a dimension or context 'pt'"):
        compare(*sides, on=["pt"])
    with pytest.raises(BenchtrailError, match="cannot ignore 'modle'"):
        compare(*sides, ignore=["modle"])


def test_runs_that_state_no_workload_are_not_paired_by_chance():
    result = compare([make_record(dimensions={"name": "resnet"})], [make_record(dimensions={"name": "bert"})])
    assert not result.pairs
    assert "state no model or lengths" in result.unpaired[0].reason


def test_a_series_whose_lengths_changed_is_not_pooled():
    before = [run("n", 100), run("n", 900, lengths=(128, 128)), run("n", 900, lengths=(128, 128))]
    assert ratios(compare(before, [run("n", 110)])) == {("n", "n"): 1.1}


def test_of_a_series_that_never_repeats_a_load_only_the_newest_are_held():
    before, after = ([run("n", rate, lengths=(1.5**step, 128)) for step in range(40)] for rate in (100, 110))
    lengths = [pair.baseline.workload["input_length"] for pair in compare(before, after).pairs]
    assert lengths == [round(1.5**step, 1) for step in range(40 - NEWEST_LOADS, 40)]


def test_repeats_give_medians_and_only_complete_runs_count():
    before = [run("n", rate) for rate in (100, 101, 99, 100, 100, 100.5, 99.5, 20)]
    before.append(run("n", 1, status="partial"))
    (pair,) = compare(before, [run("n", rate) for rate in (90, 90.5, 89.5)]).pairs
    (ratio,) = pair.ratios
    assert (pair.baseline.runs, ratio.baseline, ratio.candidate, ratio.verdict) == (8, 100, 90, "worse")
    assert 0.87 < ratio.interval[0] < 0.9 < ratio.interval[1] < 0.93


def test_the_threshold_follows_each_metrics_direction():
    result = compare([run("n", 100, metrics={"ttft_mean_ms": 50})], [run("n", 95, metrics={"ttft_mean_ms": 55})])
    assert [ratio.metric for _, ratio in result.past(0.04)] == ["output_tokens_per_s", "ttft_mean_ms"]
    assert [ratio.metric for _, ratio in result.past(0.05)] == ["ttft_mean_ms"]


def test_a_candidate_that_crashed_is_named():
    crash = make_record(benchmark="vllm-serve", status="failed", dimensions={"name": "big"}, metrics={})
    before = [run("big", 9, concurrency="512"), run("mid", 5, concurrency="64"), run("small", 1, concurrency="1")]
    result = compare(before, [crash, run("small", 1, concurrency="1")])
    assert [lone.cause for lone in result.unpaired] == ["failed", "no partner"]


def test_empty_and_overlapping_selections_are_refused():
    runs = [run("n", 100)]
    with pytest.raises(BenchtrailError, match="the candidate selects no runs"):
        compare(runs, [])
    with pytest.raises(BenchtrailError, match="both selections hold the same runs"):
        compare(runs, [*runs, run("n", 90)])


@pytest.mark.parametrize("counts", [(2, 2), (3, 3), (5, 5), (3, 30), (20, 20), (250, 250)])
def test_intervals_cover_the_true_ratio_about_95_times_in_100(counts):
    noise, trials = random.Random(1), 600
    covered = 0
    for _ in range(trials):
        sides = [[noise.lognormvariate(0, 0.05) for _ in range(count)] for count in counts]
        low, high = Estimate.of_medians(*sides).interval()
        covered += low <= 1 <= high
    assert 0.92 <= covered / trials < 1


def test_the_interval_of_a_geometric_mean_narrows_with_the_pairs():
    one = Estimate(0.0, ((1e-4, 1000), (1e-4, 1000)))
    assert Estimate.geometric_mean(4 * [one]).interval()[1] == pytest.approx(sqrt(one.interval()[1]), rel=1e-4)


def verdict(baseline, candidate, *thresholds, **options):
    return judged(compare(baseline, candidate), Thresholds.parse(thresholds or "5%"), **options).verdict


def repeats(*rates, **fields):
    return [run("n", rate, **fields) for rate in rates]


STEADY = repeats(100, 100.5, 99.5, metrics={"ttft_p99_ms": 50})


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (repeats(99, 99.5, 98), "pass"),
        (repeats(90, 90.5, 89.5), "fail"),
        (repeats(90), "fail"),
        (repeats(70, 93, 115), "inconclusive"),
        (repeats(100, 100, metrics={"ttft_p99_ms": 150}), "fail"),
        (repeats(50, 50, lengths=(1024, 100)), "fail"),
        (repeats(100, 100, lengths=(1024, 115)), "pass"),
        (repeats(100, 100, lengths=(300, 128)), "inconclusive"),
        (repeats(100, 100) + repeats(100, status="partial"), "fail"),
        (repeats(100, 100) + repeats(100, status="incomplete"), "fail"),
        ([*repeats(100), run("new", 1, status="failed")], "fail"),
    ],
)
def test_verdict_under_a_threshold(candidate, expected):
    assert verdict(STEADY, candidate) == expected


def test_a_workload_may_be_missing_only_by_leave_and_never_crash():
    baseline, candidate = [*STEADY, run("long", 9, lengths=(8000, 128))], repeats(100, 100)
    assert [verdict(baseline, candidate, allow_missing=leave) for leave in (False, True)] == ["fail", "pass"]
    assert verdict(baseline, [*candidate, run("long", 9, status="incomplete")], allow_missing=True) == "fail"


def test_a_threshold_for_one_metric_takes_the_place_of_the_general_one():
    candidate = repeats(100, 100, metrics={"ttft_p99_ms": 56})
    assert [verdict(STEADY, candidate, "5%", f"ttft_p99_ms={size}%") for size in (10, 15)] == ["fail", "pass"]
    with pytest.raises(BenchtrailError, match="no pair measured tpot_p99_ms"):
        verdict(STEADY, candidate, "tpot_p99_ms=5%")


@pytest.mark.parametrize(
    ("theirs", "option", "keywords"),
    [
        ({"model": "qwen"}, "--ignore model", {"ignore": ["model"]}),
        ({"request_rate": "4"}, "--ignore request_rate", {"ignore": ["request_rate"]}),
        ({"input_length": "1150"}, "--tolerance 20%", {"tolerance": 0.2}),
        ({"input_length": "4000"}, None, {}),
        ({"concurrency": "64"}, None, {}),
    ],
)
def test_the_option_that_is_named_pairs_them_and_none_is_named_for_another_load(theirs, option, keywords):
    mine = {"name": "old", "model": "llama", "input_length": "1000", "concurrency": "8"}
    sides = [make_record(dimensions=mine)], [make_record(dimensions=mine | {"name": "new"} | theirs)]
    assert [lone.option for lone in compare(*sides).unpaired] == [option, option]
    assert bool(compare(*sides, **keywords).pairs) == bool(option)


def verdict_of(baseline, candidate, threshold="5%", allow_missing=False, **options):
    thresholds = Thresholds.parse(threshold)
    return judged(compare(baseline, candidate, also=list(thresholds.by_metric), **options), thresholds, allow_missing)


def only(name, **metrics):
    return make_record(dimensions={"name": name, "model": MODEL, "input_length": str(len(name))}, metrics=metrics)


@pytest.mark.parametrize("metric", ["input_tokens_per_s", "prefill_tokens_per_s", "output_tokens_per_s_per_gpu"])
def test_a_series_with_only_a_rarer_rate_is_judged_by_it(metric):
    baseline = [run("chat", 100), only("prompts", **{metric: 2000})]
    assert verdict_of(baseline, [run("chat", 100), only("prompts", **{metric: 1000})]).verdict == "fail"
    assert verdict_of(baseline, [run("chat", 100)]).verdict == "fail"


def test_a_series_with_no_default_metric_is_named():
    result = verdict_of(*([run("chat", 100), only("build", build_time_s=9)] for _ in range(2)))
    assert (result.verdict, {(lone.cause, lone.option) for lone in result.unpaired}) == (
        "pass",
        {("no default metric", "--metric NAME")},
    )


@pytest.mark.parametrize(("rates", "median", "verdict"), [((9, 0, 0), 0, "fail"), ((9, 9, 0), 9, "pass")])
def test_zero_is_a_figure(rates, median, verdict):
    sides = [[run("a", 100, metrics={"good_requests_per_s": rate}) for rate in own] for own in ((9, 9, 9), rates)]
    result = verdict_of(*sides, "good_requests_per_s=5%")
    assert (result.verdict, result.pairs[0].ratios[-1].candidate) == (verdict, median)
    assert result.geometric_means[-1].ratio == median / 9


def test_a_named_metric_that_one_workload_no_longer_measures_fails():
    good = {"good_requests_per_s": 9}
    baseline = [run("a", 100, metrics=good), run("b", 100, lengths=(9, 9), metrics=good)]
    candidate = [run("a", 100, metrics=good), run("b", 100, lengths=(9, 9))]
    (reason,) = verdict_of(baseline, candidate, "good_requests_per_s=5%").reasons
    assert reason.startswith("The candidate did not measure good_requests_per_s: vllm-serve b")
    assert verdict_of(baseline, candidate, "good_requests_per_s=5%", allow_missing=True).verdict == "pass"


@pytest.mark.parametrize(("lost", "verdict"), [(3, "pass"), (95, "fail")])
@pytest.mark.parametrize("name", ["a", "never completes"])
def test_a_baseline_that_loses_a_few_requests_excuses_only_a_few(name, lost, verdict):
    def side(lost):
        counts = {"requests": 100 - lost, "failed_requests": lost}
        return [run("a", 100), run(name, 100, status="partial", metrics=counts)]

    assert verdict_of(side(2), side(lost)).verdict == verdict
