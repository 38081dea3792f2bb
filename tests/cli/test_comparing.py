import json
from datetime import UTC, datetime

import pytest

from benchtrail import Benchmarks, BenchtrailError
from benchtrail.model.text import figure, markdown_table
from tests.support import make_record

VERSIONS = ("--baseline", "version=1.0", "--candidate", "version=1.1")


def run(name, version, rate, concurrency):
    return make_record(
        dimensions={"name": name, "model": "llama", "tp": "2", "concurrency": str(concurrency)},
        context={"version": version},
        time=datetime(2026, 6, 1 if version == "1.0" else 2, tzinfo=UTC),
        metrics={"output_tokens_per_s": rate, "tpot_mean_ms": concurrency},
    )


@pytest.fixture
def history(store):
    store.add(
        run(f"c{concurrency}", version, rate + noise, concurrency)
        for version, rates in (("1.0", (1000, 4000)), ("1.1", (1000, 3600)))
        for concurrency, rate in zip((8, 64), rates, strict=True)
        for noise in (-5, 0, 5)
    )
    return ("--store", store.path)


def test_compare_prints_a_table_and_exits_1_past_the_threshold(cli, history):
    done = cli("compare", *history, *VERSIONS, "--threshold", "5%", code=1)
    assert "c64; concurrency=64; runs 3:3 output_tokens_per_s 4,000 3,600 0.900x 0.896 to 0.904 worse" in " ".join(
        done.stdout.split()
    )
    assert "geometric mean of 2" in done.stdout
    assert "output_tokens_per_s is 10.0% worse" in done.stdout.splitlines()[1]


def test_where_does_not_widen_a_side(cli, history):
    done = cli("compare", *history, *VERSIONS, "--where", "version=1.*", "--threshold", "10", "--json")
    assert json.loads(done.stdout)["geometric_means"][0]["ratio"] == pytest.approx(0.9**0.5)


@pytest.mark.parametrize(
    ("stated", "version", "code"), [({}, "1.1", 1), ({"tp": "4"}, "1.1", 0), ({}, "1.0", 0), ({}, None, 0)]
)
def test_where_keeps_a_crash_of_the_candidate_that_does_not_contradict_it(cli, history, store, stated, version, code):
    context = {"version": version} if version else {}
    crash = make_record(status="failed", dimensions={"name": "c16"} | stated, context=context, metrics={})
    store.add([run("c16", "1.0", 2000, 16), crash])
    where = ("--where", "tp=2", "--where", "model=llama")
    done = cli("compare", *history, *VERSIONS, *where, "--threshold", "20%", "--allow-missing", code=code)
    assert ("The candidate failed: trtllm-bench c16" in done.stdout) == bool(code)


def test_a_fraction_is_not_taken_for_a_percentage(cli, history):
    assert "may mean 0.05% or 5%" in cli("compare", *history, *VERSIONS, "--threshold", "0.05", code=2).stderr


def test_an_ambiguous_pair_exits_2(cli, history, store):
    store.add([run("other", "2", 1, 16)])
    sides = ("--baseline", "version=1.0", "--candidate", "version=2", "--ignore", "concurrency", "--markdown")
    text = cli("compare", *history, *sides, code=2).stdout
    assert "Not compared (ambiguous): 2 series of the baseline. Add --baseline concurrency=VALUE" in text


def test_one_baseline_against_several_candidates(cli, history, store):
    store.add([run("c8", "1.10", 1100, 8), run("c64", "1.10", 4400, 64)])
    options = ("--baseline", "version=1.0", "--each", "version", "--threshold", "5%")
    lines = [" ".join(line.split()) for line in cli("compare", *history, *options, code=1).stdout.splitlines()]
    assert lines[:3] == ["version 1.1 1.10", "verdict fail pass", "output_tokens_per_s 0.949x 1.100x"]
    assert list(json.loads(cli("compare", *history, *options, "--candidate=version=1.10", "--json").stdout)) == ["1.10"]
    benchmarks = Benchmarks(store)
    assert benchmarks.compare_each("version", "version=1.0")["1.1"] == benchmarks.compare("version=1.0", "version=1.1")
    with pytest.raises(BenchtrailError, match="other than the baseline's"):
        benchmarks.compare_each("model", "model=llama")


def test_a_candidate_takes_no_runs_of_a_gpu_with_a_longer_name(store):
    rates = {"A100": 100, "H100": 200, "H100 NVL": 300}
    store.add(make_record(context={"gpu": gpu}, metrics={"output_tokens_per_s": rate}) for gpu, rate in rates.items())
    results = Benchmarks(store).compare_each("gpu", "gpu=A100")
    assert {gpu: [pair.ratios[0].ratio for pair in one.pairs] for gpu, one in results.items()} == {
        "H100": [2],
        "H100 NVL": [3],
    }
    assert not results["H100"].unpaired


def test_best_prints_the_winner_and_the_front(cli, history):
    lines = cli("best", *history, "--limit", "tpot_mean_ms<=10", "--pareto").stdout.splitlines()
    assert lines[1] == "All: trtllm-bench model=llama tp=2 version=1.1"
    assert lines[3].split()[:6] == ["front", "c64", "concurrency=64", "1,800", "15.62", "64"]
    assert lines[3].endswith("tpot_mean_ms is 64")
    assert lines[4].split() == ["best", "c8", "concurrency=8", "500", "125", "8", "3"]


def test_names_stay_text_in_markdown():
    lines = markdown_table(["ttft_p50_ms"], [["a|b `x` ![i](u) <b>\n@all"]])
    assert lines == ["| ttft_p50_ms |", "| --- |", "| `` a\\|b `x` ![i](u) <b> @all `` |"]


def test_figures():
    assert list(map(figure, (None, 0, 0.012345, 12.345, 123456.7))) == [
        "-",
        "0",
        "0.01235",
        "12.35",
        "123,457",
    ]
