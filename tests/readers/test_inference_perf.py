import json

from tests.samples.inference_perf import stage
from tests.support import only_run, reading_of


def test_a_stage():
    run = only_run(json.dumps(stage()))
    expected = {
        "requests": 40,
        "duration_s": 10,
        "output_tokens_per_s": 200,
        "input_tokens_mean": 100,
        "latency_p50_ms": 1000,
        "ttft_p99_9_ms": 1000,
        "tpot_mean_ms": 30,
        "itl_mean_ms": 20,
        "latency_per_output_token_mean_ms": 40,
        "output_tokens_mean": 50,
    }
    assert run.metrics.items() >= expected.items()
    assert run.dimensions == {"request_rate": "4"}


def test_the_rate_beside_a_concurrency_is_no_setting():
    assert only_run(json.dumps(stage({"requested_rate": 40.0, "concurrency": 8}))).dimensions == {"concurrency": "8"}


def test_the_summary_of_all_stages_is_skipped():
    assert reading_of(json.dumps(stage(load={}))).skipped


def test_failed_requests_set_the_status():
    assert only_run(json.dumps(stage(failures=4))).status == "partial"
    run = only_run(json.dumps(stage(successes=0, failures=4)))
    assert (run.status, run.error) == ("failed", "every request failed: HTTP 503")


def test_a_stage_in_which_no_text_came_back_is_failed():
    silent = stage()
    silent["successes"]["output_len"] = {"mean": 0.0}
    assert only_run(json.dumps(silent)).status == "failed"
