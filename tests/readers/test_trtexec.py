import pytest

from tests.samples.trtexec import COMMAND, log, logged, start
from tests.support import only_run, runs_in


def test_a_summary_far_from_its_start():
    run = only_run(log(trace_lines=20_000))
    shape = {"input_shape": "x:4x3x224x224", "options": "useCudaGraph"}
    assert run.dimensions == {"model": "net.onnx", "dtype": "fp16"} | shape
    assert (run.context, str(run.time)) == ({"version": "10.3.0", "gpu": "Example GPU"}, "2026-06-02 03:54:40")
    expected = {"requests": 2000, "requests_per_s": 625, "latency_p99_ms": 2, "gpu_compute_mean_ms": 1.2}
    assert expected.items() <= run.metrics.items()
    assert "host_to_device_mean_ms" not in run.metrics


def test_a_failure_names_its_first_error():
    errors = logged("Failed to parse onnx file", "Engine set up failed", level="E")
    run = only_run(f"{start()}{errors}&&&& FAILED {COMMAND}\n")
    assert (run.status, run.error) == ("failed", "Failed to parse onnx file")


def test_only_a_run_that_should_time_something_can_be_incomplete():
    assert only_run(start()).status == "incomplete"
    assert not runs_in(f"{start()}&&&& PASSED {COMMAND}\n")
    assert not runs_in(f"&&&& RUNNING {COMMAND} --skipInference\n")


def test_a_garbled_figure_costs_only_itself():
    metrics = only_run(log().replace("mean = 1.2 ms", "mean = 1.2.7 ms")).metrics
    assert ("gpu_compute_mean_ms" in metrics, metrics["requests_per_s"]) == (False, 625)


@pytest.mark.parametrize(
    ("version", "flags", "options"),
    [
        ("100300", "", None),
        ("110000", "", "noDataTransfers useCudaGraph useSpinWait"),
        ("100300", "--useSpinWait --useCudaGraph --noDataTransfers", "noDataTransfers useCudaGraph useSpinWait"),
        ("110000", "--includeDataTransfers --noCudaGraph --noSpinWait", None),
        ("100300", "--useProfile=0 --idleTime=20 --iterations=9", "idleTime=20"),
        ("100300", "--useProfile=2 --weightStreamingBudget=1G", "useProfile=2 weightStreamingBudget=1G"),
    ],
)
def test_options_say_what_was_timed_in_any_version(version, flags, options):
    run = only_run(log().replace("v100300", f"v{version}").replace("--useCudaGraph", flags))
    assert run.dimensions.get("options") == options


def test_a_flag_given_twice_keeps_both_values():
    assert only_run(log().replace("--fp16", "--shapes=y:2")).dimensions["input_shape"] == "y:2,x:4x3x224x224"
