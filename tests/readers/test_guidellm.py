import json

from tests.samples.guidellm import benchmark, report
from tests.support import only_run, reading_of, runs_in


def test_figures_are_those_of_successful_requests_under_our_names():
    run = only_run(json.dumps(report(benchmark(), labels={"gpu": "H100", "commit": "abc1234"})))
    assert run.dimensions == {
        "model": "made-up/Example-8B",
        "strategy": "concurrent",
        "concurrency": "4",
        "gpu": "H100",
        "dataset": "synthetic_text",
        "input_length": "256",
        "output_length": "64",
    }
    assert run.context == {"client_version": "0.8.1", "commit": "abc1234"}
    expected = {
        "requests": 20,
        "failed_requests": 0,
        "duration_s": 8,
        "output_tokens_per_s": 160,
        "latency_mean_ms": 1500,
        "latency_p0_1_ms": 750,
        "latency_p99_9_ms": 3000,
        "ttft_p50_ms": 240,
        "tpot_mean_ms": 20,
        "latency_per_output_token_mean_ms": 23.4,
        "input_tokens_mean": 256,
    }
    assert run.metrics.items() >= expected.items()
    assert "itl_mean_ms" not in run.metrics


def test_what_was_not_measured_is_absent():
    metrics = only_run(json.dumps(report(benchmark(time_to_first_token_ms=0, prompt_tokens_per_second=0)))).metrics
    assert not [name for name in metrics if name.startswith(("ttft", "input_tokens_per_s"))]


def test_a_set_rate_is_a_dimension_and_a_sweeps_measured_rate_is_not():
    strategy = {"type_": "constant", "rate": 2.75, "max_concurrency": 10240}
    fixed, swept = runs_in(json.dumps(report(benchmark(strategy, "constant"), benchmark(strategy, "sweep", index=2))))
    keys = ("request_rate", "concurrency", "sweep_step")
    assert [fixed.dimensions.get(key) for key in keys] == ["2.75", None, None]
    assert [swept.dimensions.get(key) for key in keys] == [None, None, "3 of 4"]
    assert swept.metrics["offered_requests_per_s"] == 2.75
    assert fixed.text != swept.text


def test_prefixes_and_turns_make_another_series():
    run = only_run(json.dumps(report(benchmark(), turns=3, prefix_buckets=[{"prefix_tokens": 100}])))
    assert (run.dimensions["turns"], run.dimensions["prefix_tokens"]) == ("3", "100")


def test_lengths_as_they_were_typed():
    typed = report(benchmark()) | {"config": None, "args": {"data": ["prompt_tokens=32,output_tokens=8"]}}
    assert only_run(json.dumps(typed)).dimensions.items() >= {("input_length", "32"), ("output_length", "8")}


def test_failed_requests_set_the_status():
    some, every = runs_in(json.dumps(report(benchmark(errored=5), benchmark(successful=0, errored=5))))
    assert some.status == "partial"
    assert (every.status, every.error) == ("failed", "every request failed: HTTPStatusError 403")


def test_another_tools_list_of_benchmarks_is_skipped():
    assert reading_of(json.dumps({"metadata": {}, "benchmarks": [{"name": "sort"}]})).skipped


def test_no_text_is_a_failure_unless_none_was_due():
    silent = benchmark()
    silent["metrics"]["output_token_count"]["successful"] |= {"mean": 0, "total_sum": 0}
    assert only_run(json.dumps(report(silent))).error == "no text came back"
    silent["config"]["backend"]["request_format"] = "/v1/embeddings"
    assert only_run(json.dumps(report(silent))).status == "complete"
