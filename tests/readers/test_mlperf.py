from tests.samples.mlperf import summary
from tests.support import only_run, reading_of


def test_server_counts_completed_samples_and_its_limits_are_no_results():
    run = only_run(summary("Server"))
    assert run.dimensions == {"scenario": "Server", "request_rate": "13"}
    expected = {"requests_per_s": 12.5, "output_tokens_per_s": 1600.25, "offered_requests_per_s": 13.01}
    expected |= {"latency_p99_9_ms": 120, "ttft_mean_ms": 20, "tpot_p99_ms": 1}
    assert expected.items() <= run.metrics.items()
    assert max(run.metrics.values()) == 1600.25


def test_offline_has_no_request_latency():
    metrics = only_run(summary("Offline")).metrics
    assert (metrics["requests_per_s"], metrics["offline_latency_mean_ms"]) == (12.5, 80)
    assert not metrics.keys() & {"latency_mean_ms", "ttft_mean_ms"}


def test_single_stream():
    metrics = only_run(summary("SingleStream")).metrics
    assert (metrics["requests_per_s"], metrics["latency_p90_ms"]) == (12.5, 88)


def test_invalid_is_failed():
    run = only_run(summary(valid=False))
    assert (run.status, run.error) == ("failed", "MLPerf result is INVALID: Min duration not satisfied")


def test_the_trace_beside_a_summary_is_skipped():
    assert reading_of('{"traceEvents":[\n{"args":{"key":""loadgen_version""}},\n').skipped


def test_inferred_tokens_are_output_tokens():
    run = only_run("MLPerf Results Summary\nScenario : Server\nCompleted tokens per second (inferred): 812.5\n")
    assert run.metrics == {"output_tokens_per_s": 812.5}
