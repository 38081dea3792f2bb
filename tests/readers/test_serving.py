import json

import pytest

from benchtrail.ingest.pipeline import ingest
from benchtrail.model.workloads import gpu_count
from benchtrail.scratch import Scratch
from tests.samples.vllm import ENGINE, Serve, row, sweep_files
from tests.support import CORPUS, only_run, reading_of, runs_in, write

LOAD = {"model": "example/llm-8b", "backend": "openai", "num_prompts": "200", "request_rate": "8", "concurrency": "16"}
CRASH = 'Traceback (most recent call last):\n  File "serve.py", line 1\nValueError: Initial test run failed\n'


def test_json_result():
    run = only_run(json.dumps(Serve(duration=40.0).result(**{"p99.9_ttft_ms": 90.0, "request_goodput:": 2.5})))
    assert run.dimensions == LOAD
    assert str(run.time) == "2026-06-02 03:54:40"
    expected = {"requests_per_s": 5, "output_tokens_per_s": 640, "total_tokens_per_s": 3200, "input_tokens_mean": 512}
    expected |= {"ttft_p50_ms": 47.5, "ttft_p99_9_ms": 90, "tpot_mean_ms": 10, "itl_mean_ms": 11}
    expected |= {"latency_p99_ms": 1980, "good_requests_per_s": 2.5}
    assert expected.items() <= run.metrics.items()
    assert "rtfx" not in run.metrics


def test_a_log_takes_its_settings_from_the_arguments_and_not_from_a_server_beside_it():
    run = only_run(ENGINE + Serve(rate=0.125, metadata={"framework": "sglang", "api_key": "made-up"}).log())
    own = {"dataset": "random", "input_length": "512", "output_length": "128", "framework": "sglang"}
    assert run.dimensions == LOAD | own | {"request_rate": "0.125"}


def test_per_request_data_is_in_neither_the_record_nor_its_id():
    assert only_run(json.dumps(Serve().detailed())) == only_run(json.dumps(Serve().result()))


def test_metadata_makes_series_unless_it_marks_an_occasion():
    metadata = {"framework": "vllm", "tensor_parallel_size": "2", "name": "a", "model": "short"}
    metadata |= {"vllm_version": "0.11", "git_commit": "ab12", "note": "ran cold"}
    run = only_run(json.dumps(Serve(metadata=metadata).result()))
    own = {"framework": "vllm", "tp": "2", "name_label": "a", "model_label": "short", "note": "ran cold"}
    assert run.dimensions == LOAD | own
    assert run.context == {"tokenizer": "example/llm-8b", "vllm_version": "0.11", "git_commit": "ab12"}


@pytest.mark.parametrize("form", [Serve.log, lambda run: json.dumps(run.result())])
def test_short_settings_make_series_whatever_their_key_and_content_does_not(form):
    kept = {"env": "prod", "server_env": "VLLM_USE_V1=1", "cmd": "vllm serve", "prompt": "short", "n_prompts": "5"}
    content = {"system_prompt": "You are a made-up helper", "generated_text": "Once upon a time"}
    content |= {"headers": "X-Team:made-up", "command": "serve" + " --flag" * 20}
    dimensions = only_run(form(Serve(metadata=kept | content))).dimensions
    assert {key: dimensions[key] for key in kept | content if key in dimensions} == kept


@pytest.mark.parametrize("form", [Serve.log, lambda run: json.dumps(run.result())])
def test_requests_that_did_not_complete(form):
    failed, partial = only_run(form(Serve(completed=0))), only_run(form(Serve(completed=150)))
    assert (failed.status, failed.error) == ("failed", "every request failed")
    assert failed.metrics == {"requests": 0, "failed_requests": 200, "total_requests": 200}
    assert (partial.status, partial.error) == ("partial", "50 of 200 requests failed")


def test_a_crash_and_the_run_after_it():
    crash, run = runs_in(Serve().arguments() + CRASH + Serve().log())
    assert (crash.status, crash.error) == ("failed", "ValueError: Initial test run failed")
    assert (run.status, run.dimensions) == ("complete", crash.dimensions)


def test_speculative_decoding_is_the_same_in_both_forms():
    rows = [row("Acceptance rate (%)", 51.5), row("Acceptance length", 2.5), "Per-position acceptance (%):"]
    console = only_run(Serve().block(last_rows=[*rows, row("  Position 0", 75.0)]))
    keys = {"acceptance_rate": 51.5, "acceptance_length": 2.5, "per_position_acceptance_rates": [0.75]}
    saved = only_run(json.dumps(Serve().result(**{f"spec_decode_{key}": value for key, value in keys.items()})))
    expected = {
        "draft_acceptance_mean": 0.515,
        "acceptance_length_mean": 2.5,
        "draft_position_0_acceptance_percent": 75,
    }
    assert expected.items() <= console.metrics.items()
    assert expected.items() <= saved.metrics.items()


def test_a_block_with_no_closing_line_takes_nothing_from_what_follows():
    unclosed = Serve().block().removesuffix("=" * 50 + "\n")
    first, second = runs_in(f"{unclosed}Next: the second run\nport: 8000\n{Serve(rate=2.0).log()}")
    assert (first.metrics, first.dimensions) == (only_run(Serve().block()).metrics, {})
    assert second.dimensions["request_rate"] == "2"


def test_vllm_0_3_has_no_tpot():
    run = only_run(
        "Successful requests: 10\nBenchmark duration: 5.000000 s\nTotal input tokens: 100\n"
        "Total generated tokens: 50\nRequest throughput: 2.00 requests/s\nOutput token throughput: 10.00 tokens/s\n"
        "Mean TTFT: 7.50 ms\nMean TPOT: 3.25 ms\n"
    )
    assert (run.status, run.metrics["duration_s"], run.metrics["ttft_mean_ms"]) == ("complete", 5, 7.5)
    assert run.metrics["latency_per_output_token_mean_ms"] == 3.25
    assert "tpot_mean_ms" not in run.metrics


def test_the_first_client():
    run = only_run("Total time: 50.00 s\nThroughput: 2.00 requests/s\nAverage latency: 1.25 s\n")
    assert run.metrics == {"duration_s": 50, "requests_per_s": 2, "latency_mean_ms": 1250}


def test_sglang_has_one_series_in_both_forms_and_its_concurrency_is_measured():
    server = {"model_path": "example/llm-8b", "version": "0.5.5", "api_key": "made-up", "admin_api_key": "made-up"}
    console, saved = only_run(Serve().sglang_log()), only_run(json.dumps(Serve().sglang(server_info=server)))
    load = LOAD | {"backend": "sglang", "request_rate": "inf", "input_length": "512", "output_length": "128"}
    assert console.dimensions == load | {"dataset": "random"} == saved.dimensions | {"num_prompts": "200"}
    assert saved.context == {"version": "0.5.5"}
    assert console.metrics["concurrency_mean"] == saved.metrics["concurrency_mean"] == 15.5
    assert console.metrics["latency_mean_ms"] == pytest.approx(saved.metrics["latency_mean_ms"], abs=0.005)


@pytest.mark.parametrize(
    ("server", "gpus"),
    [
        ({"tp_size": 8, "dp_size": 8, "enable_dp_attention": True}, 8),
        ({"tp_size": 8, "dp_size": 4, "pp_size": 2, "enable_dp_attention": True}, 16),
        ({"tp_size": 2, "dp_size": 4, "enable_dp_attention": False}, 8),
        ({"prefill": [{"tp_size": 2}] * 2, "decode": [{"tp_size": 8, "dp_size": 8, "enable_dp_attention": True}]}, 12),
    ],
)
def test_the_gpus_of_an_sglang_server(server, gpus):
    assert gpu_count(only_run(json.dumps(Serve().sglang(server_info=server))).dimensions) == gpus


def test_minus_one_is_no_measurement():
    assert "concurrency_mean" not in only_run(json.dumps(Serve().sglang(concurrency=-1.0))).metrics


def test_sglang_lengths_count_only_for_the_dataset_that_uses_them():
    assert "input_length" not in only_run(json.dumps(Serve().sglang(dataset_name="sharegpt"))).dimensions


@pytest.mark.parametrize(
    "text",
    [
        "============ Serving Benchmark Result ============\nConcurrency: 1\nNumber of total requests: 656\n",
        "== Offline Throughput Benchmark Result ==\nSuccessful requests: 10\nBenchmark duration (s): 1.00\n",
        "args: Namespace(host='localhost', model='example/llm-8b')\n" + ENGINE + CRASH,
        json.dumps([{"benchmark": {"name": "vLLM benchmark"}, "metric": {"extra_info": Serve().result()}}]),
    ],
)
def test_lookalikes_are_skipped(text):
    reading = reading_of(text)
    assert reading.skipped and not reading.runs


def test_a_sweep_counts_each_run_once(scratch, store):
    for path, text in sweep_files({4: [Serve(41.5), Serve(42.5)], 8: [Serve(31.5), Serve(32.5)]}).items():
        write(scratch / "20260602_035440" / path, text)
    assert ingest(Scratch.at(scratch), store).added == 4
    found = {(r.dimensions["name"], r.dimensions["max_num_seqs"], r.metrics["duration_s"]) for r in store.records()}
    assert found == {
        (f"SERVE--max_num_seqs={limit}", limit, seconds)
        for limit, seconds in [("4", 41.5), ("4", 42.5), ("8", 31.5), ("8", 32.5)]
    }


@pytest.mark.full
@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
def test_real_twins_count_once_and_metadata_separates_series(store):
    for folder in ("tensorrt-llm", "other"):
        ingest(Scratch.at(CORPUS / folder), store)
    records = list(store.records())

    def named(start):
        return [record for record in records if record.source.path.startswith(start)]

    assert [len(named(start)) for start in ("vllm_latency", "vllm_sweep", "ort_record")] == [1, 2, 3]
    for start, key in (("vllm_serve_appended_two", "framework"), ("vllm_serve_appended_meta", "deployment")):
        assert len({record.dimensions[key] for record in named(start)}) > 1
        assert len({frozenset(record.dimensions.items()) for record in named(start)}) == len(named(start))


def test_a_kind_of_build_is_a_series_and_a_numbered_one_is_an_occasion():
    run = only_run(json.dumps(Serve(metadata={"build": "debug", "ci_build": "4711"}).result()))
    assert (run.dimensions["build"], run.context["ci_build"]) == ("debug", "4711")
