import json

import pytest

from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from tests.samples.aiperf import (
    AIPERF_START,
    API_KEY,
    CLOSING_LINES,
    aiperf,
    as_csv,
    console,
    error_table,
    genai_perf,
    table,
)
from tests.support import only_run, reading_of, runs_in, write


@pytest.mark.parametrize("form", [json.dumps, as_csv, console])
def test_their_inter_token_latency_is_our_tpot(form):
    metrics = only_run(form(aiperf(2100.0))).metrics
    assert (metrics["tpot_mean_ms"], metrics["itl_mean_ms"], metrics["decode_speed_mean_tokens_per_s"]) == (
        10,
        10.5,
        100,
    )
    assert (metrics["latency_p99_ms"], metrics["requests"]) == (2940, 96)
    assert not [name for name in metrics if "timestamp" in name or "gpu" in name]


@pytest.mark.parametrize("form", [json.dumps, as_csv, console])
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


@pytest.mark.parametrize("cells", [("metric", "Metric", "Metric"), ("Metric", "METRIC", "Metric"), ("metric",) * 3])
def test_a_header_in_another_case_changes_nothing(cells):
    text = as_csv(aiperf())
    assert only_run(text.replace("Metric,", "{},").format(*cells)) == only_run(text)


@pytest.mark.parametrize(
    "text",
    ["Metric,Value\nRequest size,12\n", "Timeslice,Metric,Unit,Stat,Value\n3,Request Latency,ms,p99,7.50\n"],
)
def test_other_tables_of_metrics_are_skipped(text):
    assert reading_of(text).skipped


def test_the_console_is_the_same_run_at_any_width_and_takes_its_settings_from_the_command():
    side_table = console(aiperf(99.0), title="LLM Metrics: Active")
    wide = only_run(side_table + console(aiperf(), label_width=80) + CLOSING_LINES)
    narrow, saved = only_run(console(aiperf(), label_width=20)), only_run(json.dumps(aiperf()))
    assert (wide.metrics, wide.text) == (narrow.metrics, narrow.text)
    assert (wide.dimensions, wide.fingerprint) == (saved.dimensions, saved.fingerprint)


def test_a_cell_that_the_terminal_cut_short_is_left_out():
    metrics = only_run(console(genai_perf(2100.0)).replace("2,940.00", "2,9…")).metrics
    assert (metrics["latency_mean_ms"], metrics.get("latency_p99_ms")) == (2100, None)


def test_a_start_is_no_unfinished_run_where_no_table_is_due_or_it_is_too_narrow():
    assert not runs_in("2026-06-02 03:50:00.123 - aiperf.cli_runner - INFO - Starting AIPerf System\n")
    assert not runs_in(AIPERF_START + console(aiperf()).replace("Throughput", "Thr…"))


def test_the_first_genai_perf_prints_its_rates_under_the_table():
    text = table("LLM Metrics", ["Statistic", "avg"], ["Request latency (ns)", "1,500,000"])
    run = only_run(f"{text}Output token throughput (per sec): 640.50\nRequest throughput (per sec): 5.25\n")
    assert run.metrics == {"latency_mean_ms": 1.5, "output_tokens_per_s": 640.5, "requests_per_s": 5.25}


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        (error_table(24) + console(aiperf()), ["partial"]),
        (error_table(24) + CLOSING_LINES + console(aiperf()), ["failed", "complete"]),
        ("NVIDIA AIPerf | INCOMPLETE RESULTS\nstalled\n" + console(aiperf()), ["incomplete"]),
        (console(aiperf()) + CLOSING_LINES + "The profile run was cancelled early.\n", ["incomplete"]),
    ],
    ids=range(4),
)
def test_runs_that_went_wrong_on_the_console(text, statuses):
    runs = runs_in(text)
    assert [run.status for run in runs] == statuses
    assert API_KEY not in repr([(run.error, run.dimensions, run.context) for run in runs])


@pytest.mark.parametrize(
    ("summary", "printed", "status"),
    [
        (aiperf(), console(aiperf()), "complete"),
        (aiperf(was_cancelled=True), console(aiperf()), "incomplete"),
        ({"input_config": {}, "error_summary": [{"count": 24}]}, error_table(24), "failed"),
    ],
    ids=range(3),
)
def test_the_saved_console_changes_neither_the_name_nor_the_status_of_its_run(summary, printed, status, scratch, store):
    write(scratch / "chat/profile_export_aiperf.json", json.dumps(summary))
    write(scratch / "chat/profile_export_console.txt", printed)
    ingest(Scratch.at(scratch), store)
    assert [(run.dimensions["name"], run.status) for run in store.records()] == [("chat/profile_export_aiperf", status)]


@pytest.mark.parametrize(
    ("kinds", "has_manifest", "names"),
    [
        ({"heat": "warmup", "profiling": "profiling"}, True, ["chat"]),
        ({"warmup": "warmup"}, False, ["chat"]),
        (
            {"heat": "warmup", "low": "profiling", "high": "profiling"},
            True,
            ["chat", "chat/phases/high", "chat/phases/low"],
        ),
    ],
)
def test_a_warm_up_is_no_run_and_does_not_rename_the_real_one(kinds, has_manifest, names, scratch, store):
    write(scratch / "chat/profile_export_aiperf.json", json.dumps(aiperf()))
    for number, name in enumerate(kinds):
        summary = aiperf() if name == "profiling" else aiperf(500.0 + number)
        write(scratch / f"chat/phases/{name}/profile_export_aiperf.json", json.dumps(summary))
        write(scratch / f"chat/phases/{name}/profile_export_aiperf.csv", as_csv(summary))
    if has_manifest:
        phases = [{"phase_name": name, "phase_kind": kind, "phase_index": 0} for name, kind in kinds.items()]
        write(scratch / "chat/phase_manifest.json", json.dumps({"phases": phases}))
    ingest(Scratch.at(scratch), store)
    assert sorted(run.dimensions["name"].removesuffix("/profile_export_aiperf") for run in store.records()) == names
