"""Made-up results of the serving clients that look better, worse or more alike than they are."""

import json

import pytest

from tests.samples.vllm import Serve, row
from tests.support import only_run, reading_of, runs_in

HALF = Serve(completed=100)  # It ran for 40 seconds.


def sglang_1(without=(), **extra):
    """From 1.0 a result has only the chosen dataset's keys."""
    result = Serve().sglang(**extra)
    return json.dumps({key: value for key, value in result.items() if key not in ("sharegpt_output_len", *without)})


def block(title, rows):
    return "\n".join([f" {title} ".center(50, "="), *(row(*pair) for pair in rows.items()), "=" * 50, ""])


@pytest.mark.parametrize("without", [(), ("total_output_tokens_retokenized",)])
def test_a_measured_concurrency_is_no_dimension_whatever_else_a_release_drops(without):
    runs = [only_run(sglang_1(without, concurrency=mean)) for mean in (15.25, 14.5)]
    assert [run.metrics["concurrency_mean"] for run in runs] == [15.25, 14.5]
    assert runs[0].dimensions == runs[1].dimensions


@pytest.mark.parametrize(
    ("key", "value", "figure"),
    [
        ("fill", "0.734219", ("fill", 0.734219)),
        ("mean_batch", "12", ("mean_batch", 12)),
        ("router_latency", "2.5 ms", ("router_latency_ms", 2.5)),
        ("cache_hit_rate", "40.0%", ("cache_hit_rate_percent", 40)),
        ("gpu_memory_utilization", "0.875", None),
        ("max_num_batched_tokens", "131072", None),
        ("ttft_slo_ms", "200", None),
        ("mean_input_tokens", "550", None),
        ("low_latency", "1", None),
    ],
)
def test_an_unknown_field_is_a_figure_if_it_looks_measured_and_else_a_dimension(key, value, figure):
    run = only_run(json.dumps(Serve().result(**{key: value})))
    assert run.dimensions.get(key) == (None if figure else value)
    assert not figure or figure in run.metrics.items()


def test_traffic_args_are_arguments():
    log = Serve().sglang_log()
    assert only_run(log.replace("Namespace", "TrafficArgs")).dimensions == only_run(log).dimensions


@pytest.mark.parametrize(
    ("before", "status"),
    [
        ("Benchmarking: 100%|###| 200/200 [00:39<00:00,  5.00it/s]\n", "partial"),
        ("Starting main benchmark run...\n\r100%|###| 200/200\n", "partial"),
        ("+ vllm bench serve --num-prompts 200\n", "partial"),
        ("python -m sglang.bench_serving \\\n  --num-prompt=200\n", "partial"),
        ("Starting main benchmark run...\nLoading: 100%|###| 200/200 [00:03<00:00]\n", "complete"),
        ("100%|###| 200/200 [00:03<00:00]\n", "complete"),
        ("+ vllm bench throughput --num-prompts 200\n", "complete"),
        ("python -m sglang.bench_serving --num-prompts 200 --dataset-name mooncake\n", "complete"),
        ("100%|###| 200/200 [00:40<00:00]\n" + Serve().block(), "complete"),
    ],
    ids=range(9),
)
def test_failures_that_only_the_bar_or_the_command_shows(before, status):
    assert runs_in(before + HALF.block())[-1].status == status


@pytest.mark.parametrize(
    "text",
    [
        sglang_1(total_output_tokens_retokenized=0),
        json.dumps(Serve().result(total_output_tokens=0)),
        Serve().block(last_rows=[row("Total generated tokens (retokenized)", 0)]),
    ],
    ids=range(3),
)
def test_a_run_without_text_failed_and_has_no_rates(text):
    run = only_run(text)
    assert (run.status, run.error, run.full) == ("failed", "no text came back", True)
    assert run.metrics.keys() <= {"requests", "total_requests"}


def test_embeddings_need_no_text_and_are_one_run_in_both_forms():
    zeros = {"total_output_tokens": 0, "total_output_tokens_retokenized": 0, "output_throughput": 0.0}
    saved = only_run(sglang_1(backend="sglang-embedding", **zeros))
    rows = {"Backend": "sglang-embedding", "Successful requests": 200, "Benchmark duration (s)": 40.12}
    rows |= {"Total input tokens": 102400, "Request throughput (req/s)": 4.98}
    console = only_run(block("Serving Benchmark Result", rows))
    assert (saved.status, console.status, saved.fingerprint) == ("complete", "complete", console.fingerprint)
    assert not [name for name in saved.metrics if "output" in name]


def test_input_that_was_not_counted_gives_no_figures():
    metrics = only_run(sglang_1(total_input_tokens=0, input_throughput=0.0)).metrics
    assert [name for name in metrics if "tokens" in name and "output" not in name] == []


def test_shared_prefix_settings_count_only_for_their_dataset():
    shape = {"gsp_system_prompt_len": 2048, "gsp_range_ratio": 1.0}
    run = only_run(sglang_1(dataset_name="generated-shared-prefix", **shape))
    assert (run.dimensions["gsp_system_prompt_len"], "gsp_range_ratio" in run.dimensions) == ("2048", False)
    assert "gsp" not in repr((only_run(sglang_1(**shape)).dimensions, run.metrics))


def test_data_parallel_attention_is_one_series_under_both_its_names():
    old = only_run(sglang_1(server_info={"tp_size": 8, "dp_size": 4, "enable_dp_attention": True, "ep_size": 8}))
    new = only_run(sglang_1(server_info={"tp_size": 8, "dp_size": 1, "attn_dp_size": 4, "ep_size": 8}))
    assert old.dimensions == new.dimensions
    assert {"dp": "4", "dp_attention": "true", "ep": "8"}.items() <= new.dimensions.items()


def test_slos_and_the_clients_queue_have_the_same_names_in_both_forms():
    rows = {"SLOs (ms)": "ttft:150 e2el:2000", "SLO attainment (%)": 57.0, "P99 Client Queue Time (ms)": 7.5}
    rows |= {"Mean E2EL incl. Client Queue (ms)": 9.5}
    keys = {"goodput_slos_ms": {"ttft": 150.0, "e2el": 2000.0}, "slo_attainment": 0.57}
    keys |= {"p99_client_queue_time_ms": 7.5, "mean_e2el_including_client_queue_ms": 9.5}
    expected = {"slo_attainment_percent": 57, "client_queue_p99_ms": 7.5, "latency_with_client_queue_mean_ms": 9.5}
    for run in (only_run(Serve().block(last_rows=[row(*pair) for pair in rows.items()])), only_run(sglang_1(**keys))):
        assert run.dimensions["slo_ms"] == "e2el:2000 ttft:150"
        assert expected.items() <= run.metrics.items()
        assert not [name for name in run.metrics if "slos" in name]


def test_a_multi_turn_run_is_its_overall_section():
    def section(title, requests):
        rows = {"Successful requests": requests, "Total input tokens": 30 * requests}
        rows |= {"Total generated tokens": 9 * requests, "Output token throughput (tok/s)": 4.5 * requests}
        return [f" {title} ".center(50, "-"), *(row(*pair) for pair in rows.items()), row("Mean TTFT (ms)", 3.5)]

    head = {"Conversations completed/total": "5/5", "Turns per conversation (configured)": 2, "Concurrency": 4}
    head |= {"Inter-turn delay (ms)": 0, "Benchmark duration (s)": 2.0}
    *lines, end = block("Multi-Turn Benchmark Result", head).splitlines()
    lines += [*section("Overall (All Turns)", 10), *section("Turn 1 (5 samples)", 5), *section("Turn 2 (5 samples)", 5)]
    run = only_run("\n".join([*lines, end, ""]))
    shape = {"mode": "multi_turn", "num_conversations": 5, "turns_per_conversation": 2}
    saved = only_run(json.dumps(Serve().result(multi_turn_concurrency=4, inter_turn_delay_ms=0, **shape)))
    assert (run.status, run.metrics["requests"], run.metrics["output_tokens_per_s"]) == ("complete", 10, 45)
    assert run.dimensions == {key: str(value) for key, value in shape.items()} | {"concurrency": "4"}
    assert run.dimensions.items() <= saved.dimensions.items()


def test_a_sweeps_warm_up_is_no_result_but_its_crash_counts():
    assert reading_of(json.dumps(Serve().result(run_number=-1))).skipped
    warm_up = HALF.arguments().replace("backend=", "result_filename='warmup.json', backend=")
    assert only_run(warm_up + HALF.block() + Serve().log()).metrics["requests"] == 200
    assert only_run(warm_up + "Segmentation fault\n").status == "failed"
