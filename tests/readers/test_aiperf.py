import json

import pytest

from tests.samples.aiperf import API_KEY, aiperf, as_csv, genai_perf
from tests.support import only_run, reading_of


@pytest.mark.parametrize("form", [json.dumps, as_csv])
def test_their_inter_token_latency_is_our_tpot(form):
    metrics = only_run(form(aiperf(2100.0))).metrics
    assert (metrics["tpot_mean_ms"], metrics["itl_mean_ms"], metrics["decode_speed_mean_tokens_per_s"]) == (
        10,
        10.5,
        100,
    )
    assert (metrics["latency_p99_ms"], metrics["requests"]) == (2940, 96)
    assert not [name for name in metrics if "timestamp" in name or "gpu" in name]


@pytest.mark.parametrize("form", [json.dumps, as_csv])
@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_genai_perf_is_read_in_the_unit_that_it_states(form, unit):
    assert only_run(form(genai_perf(2100.0, unit))).metrics["latency_mean_ms"] == pytest.approx(2100)


def test_an_unknown_unit_of_time_is_refused():
    assert "'ticks'" in reading_of(json.dumps(genai_perf()).replace('"ms"', '"ticks"')).problem


def test_output_tokens_include_reasoning():
    assert only_run(json.dumps(aiperf())).metrics["output_tokens"] == 19200


def test_settings_of_each_generation():
    load = {"model": "example/llm-8b", "concurrency": "8"}
    assert only_run(json.dumps(genai_perf())).dimensions == load | {"input_length": "550"}
    assert only_run(json.dumps(aiperf())).dimensions == load | {"endpoint_type": "chat", "streaming": "true"}
    config = {
        "models": {"items": [{"name": "example/llm-8b"}]},
        "datasets": [{"name": "main", "prompts": {"isl": {"mean": 20.0}}}],
        "phases": [{"name": "first", "kind": "warmup", "concurrency": 1}, {"kind": "profiling", "concurrency": 8}],
    }
    assert only_run(json.dumps(aiperf(input_config=config))).dimensions == load | {"input_length": "20"}


def test_the_copy_under_phases_is_the_same_run():
    assert only_run(json.dumps(aiperf(warmup_metrics={}))).text == only_run(json.dumps(aiperf())).text


def test_runs_that_went_wrong():
    errors = [{"count": 24, "error_details": {"code": 401, "type": "Unauthorized", "message": f"bad: {API_KEY}"}}]
    failed = only_run(json.dumps({"input_config": aiperf()["input_config"], "error_summary": errors}))
    assert (failed.status, failed.error) == ("failed", "every request failed: 401 Unauthorized")
    assert only_run(json.dumps(aiperf(error_summary=errors))).error == "24 of 120 requests failed"
    assert only_run(json.dumps(aiperf(was_cancelled=True))).status == "incomplete"


def test_a_csv_from_a_german_spreadsheet():
    text = as_csv(aiperf())
    saved = "Results;;\r\n" + text.replace(",", ";").replace(".", ",").replace("\r\n\r\n", "\r\n;;;\r\n")
    assert only_run(saved).metrics == only_run(text).metrics


def test_other_tables_of_metrics_are_skipped():
    assert reading_of("Metric,Value\nRequest size,12\n").skipped
