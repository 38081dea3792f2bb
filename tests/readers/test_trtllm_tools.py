import pytest

from tests.samples.trtllm import manager_csv, manager_log, python_line, serving_block, session_line
from tests.support import only_run, runs_in


@pytest.mark.parametrize("text", [manager_log(), manager_csv()])
def test_manager_text_and_csv(text):
    assert only_run(text).metrics == {
        "requests": 200,
        "failed_requests": 0,
        "duration_s": 8.0125,
        "requests_per_s": 24.96,
        "output_tokens_per_s": 3195.01,
        "acceptance_length_mean": 1,
        "latency_mean_ms": 1201.25,
        "latency_p99_ms": 1500.75,
        "ttft_mean_ms": 40.5,
        "tpot_mean_ms": 9.14,
    }


def test_manager_counts_its_samples_twice_in_one_run():
    runs = runs_in(manager_log() + manager_log(num_samples="300"))
    assert [run.metrics["requests"] for run in runs] == [200, 300]


def test_manager_with_failed_requests():
    assert only_run(manager_log(num_error_samples="2")).status == "complete"
    assert only_run(manager_log(num_error_samples="3")).status == "partial"
    assert only_run(manager_log(num_samples="0", num_error_samples="200")).status == "failed"


def test_python_tool_leaves_out_what_it_did_not_measure():
    run = only_run(python_line())
    assert run.dimensions.items() >= {"model": "example", "batch_size": "8", "gpus": "2"}.items()
    assert (run.metrics["output_tokens_per_s"], run.metrics["latency_p99_ms"]) == (1600, 103.25)
    assert not {"peak_gpu_memory_gb", "build_time_s"} & run.metrics.keys()


def test_session_sweep_goes_on_after_running_out_of_memory():
    runs = runs_in(session_line(1) + session_line(512, "N/A") + session_line(2))
    assert [(run.dimensions["batch_size"], run.status) for run in runs] == [
        ("1", "complete"),
        ("512", "failed"),
        ("2", "complete"),
    ]


def test_serving_client():
    run = only_run(serving_block())
    assert run.benchmark == "trtllm-serve"
    expected = {"duration_s": 20, "output_tokens_per_s": 500, "total_tokens_per_s": 3000, "tpot_mean_ms": 15}
    expected |= {"itl_mean_ms": 30, "latency_p99_9_ms": 1900, "output_tokens_per_s_per_user": 62.5, "power_w": 1400}
    assert run.metrics.items() >= expected.items()


def test_serving_block_of_zeros_is_a_failure():
    run = only_run(serving_block(requests=0, failed=100))
    assert (run.status, run.error) == ("failed", "every request failed")
    assert "output_tokens_per_s" not in run.metrics


def test_a_command_is_a_run_only_if_a_crash_follows_it():
    command = "+ ./gptManagerBenchmark --engine_dir /engines/example\n"
    crash = only_run(command + "[TensorRT-LLM][ERROR] no such engine\n")
    assert (crash.benchmark, crash.status) == ("trtllm-gpt-manager", "failed")
    assert crash.error == "[TensorRT-LLM][ERROR] no such engine"
    assert not runs_in(command)
    assert [run.status for run in runs_in(command + command + manager_log())] == ["complete"]


def test_the_banner_of_failed_requests_does_not_end_the_block():
    banner = f"{'!FAILED REQUESTS!':=^60}\nTotal failed requests: 1\n{'!CHECK LOG FOR ERRORS!':=^60}\n"
    plain = serving_block(requests=400, failed=1)
    assert only_run(plain.replace("Mean TPOT", banner + "Mean TPOT")).metrics == only_run(plain).metrics
