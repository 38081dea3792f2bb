import json
from datetime import UTC, datetime

import pytest

from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from tests.samples.llama_cpp import LOAD_FAILURE, as_csv, batch, batched_table, json_lines, markdown, open_list, result
from tests.support import only_run, reading_of, runs_in, write

TESTS = (result(512, 0, 2048.5), result(0, 128, 90.25), result(64, 32, 250.75, n_depth=1024))
FORMS = {
    "json": lambda *results: json.dumps(results, indent=2),
    "json after stderr": lambda *results: "found 1 device\n" + json.dumps(results, indent=2),
    "jsonl": json_lines,
    "jsonl after stderr": lambda *results: "found 1 device\n" + json_lines(*results),
    "csv": as_csv,
    "markdown": lambda *results: markdown(*results, between="llama-bench: benchmark 2/3: starting\n"),
}
ONE_TEST_IN = {
    "json": open_list(result()),
    "jsonl": json_lines(result()),
    "jsonl after stderr": "found 1 device\n" + json_lines(result()),
    "csv": as_csv(result()),
    "markdown": markdown(result()).partition("\nbuild")[0],
    "batched table": batched_table(batch()),
    "batched jsonl": json_lines(batch()),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_rate_is_named_after_what_was_counted(form):
    runs = runs_in(FORMS[form](*TESTS))
    rates = [{name: value for name, value in run.metrics.items() if name.endswith("_per_s")} for run in runs]
    assert rates == [{"input_tokens_per_s": 2048.5}, {"output_tokens_per_s": 90.25}, {"total_tokens_per_s": 250.75}]
    loads = [[run.dimensions.get(key) for key in ("input_length", "output_length", "n_depth")] for run in runs]
    assert loads == [["512", "0", None], ["0", "128", None], ["64", "32", "1024"]]
    assert {run.context["commit"] for run in runs} == {"abc1234"}


@pytest.mark.parametrize("form", ["json", "csv"])
def test_settings_count_only_where_they_differ_from_the_default(form):
    run = only_run(FORMS[form](result(flash_attn=True, use_mmap=False, n_cpu_moe=0, new_field=3, type_k="q8_0")))
    assert run.dimensions == {
        "model": "models/example-q8.gguf",
        "input_length": "512",
        "output_length": "0",
        "n_threads": "8",
        "flash_attn": "true",
        "use_mmap": "false",
        "type_k": "q8_0",
    }
    assert (run.metrics["latency_mean_ms"], run.metrics["latency_std_ms"]) == (250.5, 1.5)
    assert run.time == datetime(2026, 6, 2, 3, 54, 40, tzinfo=UTC)


def test_every_column_of_a_table_is_a_setting():
    assert only_run(markdown(result(), fa="1", ot="(up|down)_exps=CPU", fused="2")).dimensions == {
        "model": "example 8B Q8_0",
        "model_size": "7.95 GiB",
        "input_length": "512",
        "output_length": "0",
        "flash_attn": "true",
        "tensor_buft_overrides": "(up|down)_exps=CPU",
        "fused": "2",
    }


def test_a_spreadsheets_thousands_marks_and_total_row():
    reading = reading_of(as_csv(result(n_batch="4,096"), result(model_filename="")))
    assert [run.dimensions["n_batch"] for run in reading.runs] == ["4096"]
    assert reading.problem == "line 3 has no model_filename"


def test_a_date_that_a_spreadsheet_rewrote_is_named():
    assert "line 2: '02/06/2026' is no ISO" in reading_of(as_csv(result(test_time="02/06/2026"))).problem


def test_a_model_that_does_not_load_is_one_failed_run():
    run = only_run(LOAD_FAILURE + markdown().partition("\nbuild")[0])
    assert (run.status, run.error) == ("failed", "error: failed to load model 'made-up.gguf'")


def test_a_crash_under_the_header_is_a_failed_run():
    run = only_run(markdown().partition("\nbuild")[0] + "Segmentation fault\n")
    assert (run.status, run.error) == ("failed", "Segmentation fault")


@pytest.mark.parametrize("form", ONE_TEST_IN)
@pytest.mark.parametrize(
    "last_words",
    [
        "CUDA error: an illegal memory access was encountered",
        "/src/ggml-cuda.cu:75: ROCm error",
        "/src/llama-context.cpp:912: GGML_ASSERT(n_tokens > 0) failed",
        "Aborted (core dumped)",
        "Segmentation fault",
        "night.sh: line 4:  4711 Killed                  llama-bench -m example.gguf",
        "slurmstepd: error: *** JOB 5 CANCELLED AT 2026-06-02T04:00:00 ***",
    ],
)
def test_a_crash_after_some_tests_is_a_failed_run(form, last_words):
    done, crash = runs_in(f"{ONE_TEST_IN[form]}{last_words}\n")
    assert (done.status, done.text) == ("complete", runs_in(ONE_TEST_IN[form])[0].text)
    assert (crash.benchmark, crash.status) == (done.benchmark, "failed")
    assert last_words in crash.error
    assert crash.line > done.line


@pytest.mark.parametrize("form", [form for form in ONE_TEST_IN if form != "csv"])
def test_a_crash_counts_though_the_next_command_ends_well(form):
    again = json.dumps([result()], indent=2) if form == "json" else ONE_TEST_IN[form]
    runs = runs_in(f"{ONE_TEST_IN[form]}\nSegmentation fault\n{again}")
    assert [run.status for run in runs] == ["complete", "failed", "complete"]


@pytest.mark.parametrize(
    "ended",
    [markdown(result()), FORMS["json after stderr"](result()), batched_table(batch()) + "llama_perf_context_print: 1"],
    ids=range(3),
)
def test_a_crash_after_the_end_is_none_of_a_test(ended):
    assert only_run(ended + "\nAborted (core dumped)\n").status == "complete"


@pytest.mark.parametrize("form", [form for form in ONE_TEST_IN if form != "json"])
def test_a_form_with_no_end_is_not_unfinished(form):
    assert only_run(ONE_TEST_IN[form] + "Killed the monitor\n").status == "complete"


def test_the_rows_above_a_model_that_fails_to_load_are_kept():
    runs = runs_in(as_csv(result(), result(0, 128)) + LOAD_FAILURE)
    assert sorted((run.line, run.status) for run in runs) == [(2, "complete"), (3, "complete"), (4, "failed")]


def test_a_cause_in_a_cell_is_no_crash():
    assert only_run(as_csv(result(note="Segmentation fault"), result(avg_ts="?"))).status == "complete"


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        (open_list(*TESTS), ["complete"] * 3 + ["incomplete"]),
        (open_list(*TESTS)[:-100], ["complete"] * 2 + ["incomplete"]),
        (open_list(result()) + LOAD_FAILURE, ["complete", "failed"]),
        (json_lines(result()) + LOAD_FAILURE, ["complete", "failed"]),
        (FORMS["json"](TESTS[0]) + "\n" + open_list(TESTS[1]), ["complete", "complete", "incomplete"]),
        (open_list(TESTS[0]) + FORMS["json"](TESTS[1]), ["complete", "incomplete", "complete"]),
    ],
    ids=range(6),
)
def test_a_list_left_open_has_one_run_that_never_finished(text, statuses):
    reading = reading_of(text)
    assert ([run.status for run in reading.runs], reading.problem) == (statuses, None)


@pytest.mark.parametrize("above", ["", "found 1 device\n", FORMS["json"](result(rate=1.5)) + "\n"], ids=range(3))
def test_the_end_of_the_list_replaces_the_unfinished_run(scratch, store, above):
    for text in [*(open_list(*TESTS[:count]) for count in (1, 2, 3)), FORMS["json"](*TESTS)]:
        write(scratch / "bench.json", above + text)
        ingest(Scratch.at(scratch), store)
        statuses = [run.status for run in store.records()]
        assert statuses.count("complete") == (above + text).count("build_commit")
        assert statuses.count("incomplete") == (not text.endswith("]"))


def test_rows_too_far_apart_are_not_lost_in_silence():
    runs = runs_in(markdown(*TESTS, between="a verbose line\n" * 10_000))
    assert [run.status for run in runs] == ["complete", "incomplete"]


@pytest.mark.parametrize("form", ["json", "markdown"])
def test_a_file_ingested_as_it_grows_has_each_test_once(scratch, store, form):
    lines = FORMS[form](*TESTS).splitlines(keepends=True)
    for end in [*range(2, len(lines), 1 + len(lines) // 5), len(lines)]:
        write(scratch / "bench.txt", "".join(lines[:end]))
        ingest(Scratch.at(scratch), store)
    assert [(run.status, run.context["commit"]) for run in store.records()] == [("complete", "abc1234")] * 3


@pytest.mark.parametrize("spelt", [json.dumps, batched_table])
def test_a_batch(spelt):
    run = only_run(spelt(batch()))
    assert run.dimensions == {
        "input_length": "128",
        "output_length": "32",
        "batch_size": "4",
        "n_kv_max": "8192",
        "n_threads": "8",
        "flash_attn": "true",
    }
    assert run.metrics == {
        "ttft_mean_ms": 250,
        "generation_mean_ms": 1000,
        "latency_mean_ms": 1250,
        "prefill_tokens_per_s": 2048,
        "generation_tokens_per_s": 128,
        "total_tokens_per_s": 512,
    }


def test_each_table_of_batches_has_its_own_settings():
    runs = runs_in(batched_table(batch(1), batch(2)) + batched_table(batch(2, is_pp_shared=1)))
    found = [(run.line, run.dimensions["batch_size"], run.dimensions.get("is_pp_shared")) for run in runs]
    assert found == [(5, "1", None), (6, "2", None), (11, "2", "true")]


def test_a_batch_that_cannot_be_decoded_is_a_failed_run():
    runs = runs_in(batched_table(batch()) + "main: llama_decode() failed\n")
    assert [run.status for run in runs] == ["complete", "failed"]


def test_a_batch_with_no_prompt_has_no_prefill_figures():
    assert not only_run(json.dumps(batch(pp=0))).metrics.keys() & {"ttft_mean_ms", "prefill_tokens_per_s"}
