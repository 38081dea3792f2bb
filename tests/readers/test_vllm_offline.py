import json

import pytest

from tests.samples import vllm
from tests.support import only_run, runs_in

ENGINE = {"model": "example/llm-8b", "dtype": "bfloat16", "tp": "2", "pp": "1"}


def test_latency_is_in_seconds_in_both_forms():
    console, saved = only_run(vllm.latency_log(2.0)), only_run(json.dumps(vllm.latency_result(2.0)))
    assert console.metrics == saved.metrics
    assert (saved.metrics["latency_mean_ms"], saved.metrics["latency_p99_ms"]) == (2000, 2196)
    assert (console.dimensions, console.context["version"]) == (ENGINE, "0.11.0")


def test_the_saved_token_rate_is_input_plus_output():
    saved = only_run(json.dumps(vllm.throughput_result(50.0) | {"tp": 2, "gpu": "A"}))
    assert (saved.metrics["total_tokens_per_s"], saved.dimensions) == (12800, {"tp": "2", "gpu": "A"})
    assert "output_tokens_per_s" not in saved.metrics
    old = only_run("Throughput: 20.00 requests/s, 12800.00 tokens/s\n")
    assert old.metrics == {"requests_per_s": 20, "total_tokens_per_s": 12800}
    assert only_run(vllm.throughput_log(50.0)).metrics["output_tokens_per_s"] == 2560


def test_the_old_scripts_announce_themselves_so_their_crashes_count():
    arguments = "Namespace(model='m', input_len=32, output_len=128, batch_size=8, use_beam_search=False, num_iters=3)\n"
    run = only_run(f"{arguments}torch.OutOfMemoryError: CUDA out of memory.\n")
    assert (run.benchmark, run.status) == ("vllm-latency", "failed")
    assert run.dimensions == {"model": "m", "batch_size": "8", "input_length": "32", "output_length": "128"}


def test_a_crash_has_the_settings_of_its_own_engine():
    second = vllm.ENGINE.replace("tensor_parallel_size=2", "tensor_parallel_size=1")
    _, crash = runs_in(f"{vllm.throughput_log()}{second}CUDA out of memory\n")
    assert (crash.status, crash.dimensions) == ("failed", ENGINE | {"tp": "1"})


@pytest.mark.parametrize(
    "other",
    [
        f"(APIServer pid=7) INFO vLLM API server version 0.11.0\n{vllm.ENGINE}Warming up...\nCUDA out of memory\n",
        vllm.ENGINE + "Warming up...\nProfiling with torch profiler\n",
        vllm.ENGINE + "Cold startup iterations: 100%|#| 3/3\nWarmup iterations:   0%| | 0/1\n",
        vllm.ENGINE + "Warming up the cache\n",
        "Warming up...\n",
    ],
    ids=["server", "profile", "startup", "other words", "no engine"],
)
def test_other_uses_of_an_engine_are_no_runs(other):
    assert not runs_in(other)
    assert only_run(vllm.throughput_log() + other).status == "complete"


@pytest.mark.parametrize(
    ("seconds", "bar", "lengths"),
    [
        (50.1, "", (512, 128)),
        (7013.0, "Processed prompts: 100%|###| 1000/1000 [1:56:53<00:00,  7.01s/it]\n", (512, 128)),
        (7013.0, "Capturing graphs: 100%|###| 67/67 [00:10<00:00,  6.70it/s]\n", (None, None)),
    ],
)
def test_mean_lengths_follow_from_the_totals_where_the_count_is_sure(seconds, bar, lengths):
    metrics = only_run(bar + vllm.throughput_log(seconds)).metrics
    assert (metrics.get("input_tokens_mean"), metrics.get("output_tokens_mean")) == lengths
