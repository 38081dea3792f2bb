import json
import re
from datetime import datetime

import pytest
from pytest import approx

from tests.samples.trtllm import RULE, USAGE_ERROR, Bench, section
from tests.support import only_run, runs_in

RUN = Bench(seconds=50, requests=1000, isl=512, osl=128, concurrency=60)


@pytest.mark.parametrize("layout", ["layout_a", "layout_b", "layout_l", "layout_c", "report_json"])
def test_every_layout_gives_the_same_headline(layout):
    run = only_run(getattr(RUN, layout)())
    assert run.status == "complete"
    assert (
        run.dimensions.items() >= {"model": "made-up/Example-8B", "tp": "2", "pp": "1", "quantization": "FP8"}.items()
    )
    assert run.context.items() >= {"version": "0.20.0", "kv_cache_percent": "90"}.items()
    headline = {"requests": 1000, "requests_per_s": 20, "output_tokens_per_s": 2560, "duration_s": 50}
    assert run.metrics.items() >= headline.items()


def test_total_token_throughput_has_input_only_in_the_newest_layout():
    assert only_run(RUN.layout_c()).metrics["total_tokens_per_s"] == 12800
    assert "total_tokens_per_s" not in only_run(RUN.layout_l()).metrics


def test_total_token_throughput_that_could_be_either_is_not_kept():
    rows = [row for row in RUN.overview() if "Total Output" not in row]
    run = only_run(section("PERFORMANCE OVERVIEW", *rows))
    assert run.status == "incomplete"
    assert not {"total_tokens_per_s", "output_tokens_per_s"} & run.metrics.keys()


def test_old_latency_breakdown_is_generation_time_and_its_p90_is_the_median():
    metrics = only_run(RUN.layout_l()).metrics
    assert metrics["generation_p50_ms"] == approx(2700 * 0.99)
    assert metrics["acceptance_length_p50"] == 1.98
    assert metrics["tpot_mean_ms"] == approx(2700 / 127, abs=1e-4)
    assert not {"generation_p90_ms", "acceptance_length_p90", "latency_p99_ms", "itl_mean_ms"} & metrics.keys()


@pytest.mark.parametrize("form", ["layout_b", "layout_c", "report_json"])
def test_issue_rate_is_no_measurement(form):
    assert max(only_run(getattr(RUN, form)()).metrics.values()) < 1e6


def test_streaming_statistics_of_the_second_layout():
    metrics = only_run(Bench(seconds=50, concurrency=60, streaming=True).layout_b()).metrics
    assert (metrics["latency_mean_ms"], metrics["ttft_mean_ms"], metrics["tpot_mean_ms"]) == (3000, 300, 21.2598)


def test_console_and_json_agree_on_streaming_speculation_energy_and_machine():
    bench = Bench(streaming=True, speculative=True, energy=True, gpu="Made-up GPU")
    console, report = only_run(bench.layout_c()), only_run(bench.report_json())
    assert (console.dimensions, console.context) == (report.dimensions, report.context)
    assert console.fingerprint == report.fingerprint
    assert report.metrics == approx({name: console.metrics[name] for name in report.metrics}, abs=1e-4)
    expected = {"draft_acceptance_mean": 0.5, "acceptance_length_p99": 3.0, "energy_j": 64000, "output_tokens_per_j": 2}
    assert report.metrics.items() >= expected.items()
    assert console.metrics["dataset_output_tokens_p99"] == 128
    assert (console.context["gpu"], console.context["decoding_mode"]) == ("Made-up GPU", "MTP")


def test_decode_speed_never_passes_for_the_per_user_rate():
    bench = Bench(streaming=True)
    metrics = only_run(bench.layout_c()).metrics
    assert metrics["output_tokens_per_s_per_user"] == approx(bench.per_user, abs=1e-4)
    assert metrics["decode_speed_mean_tokens_per_s"] == approx(1010 / bench.tpot, abs=1e-4)


@pytest.mark.parametrize(
    ("printed", "name"),
    [("42.6667", "pooled_output_tokens_per_s_per_user"), ("45.1000", "output_tokens_per_s_per_user")],
)
def test_per_user_formula_changed_under_one_label(printed, name):
    lines = [line for line in RUN.layout_c().splitlines(keepends=True) if "Total Token" not in line]
    old = f"Per User Output Throughput (tokens/sec/user): {printed}\n"
    metrics = only_run("".join(old if "[w/ ctx]" in line else line for line in lines)).metrics
    assert {key: value for key, value in metrics.items() if "per_user" in key} == {name: float(printed)}


@pytest.mark.parametrize("share", [0.8, 80.0])
def test_cache_share_is_a_percent_or_a_fraction(share):
    report = RUN.report()
    report["world_info"]["kv_cache_percentage"] = share
    assert only_run(json.dumps(report)).context["kv_cache_percent"] == "80"


def test_build_output_is_not_mistaken_for_the_run():
    build = "Loading Model: [1/2]\nTotal latency: 2219.111s\n" + section(
        "ENGINE CONFIGURATION DETAILS", "Max Sequence Length: 77", "Quantization: INT4", RULE
    )
    assert runs_in(build) == []
    run = only_run(build + RUN.layout_b() + build)
    assert (run.dimensions["quantization"], run.context["max_sequence_length"]) == ("FP8", "4096")


def test_published_copies_with_placeholders_or_bare_titles():
    redacted = only_run(RUN.layout_c().replace("2560.0000", "X.XX"))
    assert redacted.status == "incomplete"
    assert "output_tokens_per_s" not in redacted.metrics
    assert only_run(RUN.layout_c().replace("\n= ", "\n")).metrics == only_run(RUN.layout_c()).metrics


@pytest.mark.parametrize("figure", ["nan", "inf"])
def test_a_headline_that_is_no_number_is_no_complete_run(figure):
    assert only_run(RUN.layout_c().replace("2560.0000", figure)).status == "incomplete"


def test_a_report_whose_every_rate_is_zero_is_a_failure():
    run = only_run(re.sub(r"(Throughput.*: +)[\d.]+", r"\g<1>0.0000", Bench().layout_c()))
    assert (run.status, run.error) == ("failed", "its throughput is 0")


def test_unknown_label_is_kept_inside_a_report_but_not_after_it():
    report = (
        RUN.layout_b().replace("Total Latency", "Latency p99 (ms): 7.5\nGarbled: \x1f1\nTotal Latency")
        + "Elapsed: 12\n"
    )
    metrics = only_run(report).metrics
    assert metrics["raw_latency_p99_ms"] == 7.5
    assert not {"latency_p99_ms", "elapsed"} & metrics.keys()


def test_a_zero_time_was_not_measured():
    bench = Bench(streaming=True)
    bench.tpot = 1e-9
    assert not [name for name in only_run(bench.layout_c()).metrics if name.startswith("tpot")]


def test_many_runs_keep_their_own_settings_and_order():
    first, last = Bench(seconds=10, tp=1), Bench(seconds=40, tp=8, version="0.21.0")
    text = first.log() + RUN.crash() + RUN.start() + USAGE_ERROR + last.log(last.layout_b())
    runs = runs_in(text)
    assert [run.status for run in runs] == ["complete", "failed", "incomplete", "failed", "complete"]
    assert [(run.dimensions["tp"], run.metrics["duration_s"]) for run in runs[::4]] == [("1", 10), ("8", 40)]
    assert text.split("\n")[runs[-1].line - 1].startswith("= ENGINE DETAILS")


def test_a_report_cut_short_takes_nothing_from_the_next():
    cut = RUN.layout_c().partition("Request Throughput")[0]
    first, second = runs_in(cut + Bench(seconds=10, tp=8).layout_c())
    assert (first.status, first.dimensions["tp"], "duration_s" in first.metrics) == ("incomplete", "2", False)
    assert (second.status, second.dimensions["tp"]) == ("complete", "8")


def test_an_overview_takes_nothing_from_a_longer_excerpt_after_it():
    longer = RULE + "\n= REQUEST" + Bench(requests=77).layout_c().partition("= REQUEST")[2]
    first, second = runs_in(section("PERFORMANCE OVERVIEW", *RUN.overview()) + longer)
    assert (first.metrics.get("requests"), second.metrics["requests"]) == (None, 77)


def test_overviews_pasted_without_titles():
    text = "".join("```\n" + "\n".join(Bench(seconds=seconds).overview()) + "\n```\n" for seconds in (10, 20))
    assert [run.metrics["duration_s"] for run in runs_in(text)] == [10, 20]


def test_time_is_the_stamp_of_the_report():
    assert only_run(RUN.log()).time == datetime(2026, 6, 2, 3, 54, 40)
    assert only_run(RUN.layout_c()).time is None


@pytest.mark.parametrize(
    ("lead", "cause"),
    [
        ("[06/02/2026-03:50:00] [TRT-LLM] [RANK 1] [E] ", "Executor worker died during initialization."),
        ('Traceback (most recent call last):\n  File "x.py"\n    raise ValueError("a")\n', "ValueError: bad dataset"),
        ("MPI_ABORT was invoked on rank 0\n", "torch.OutOfMemoryError: CUDA out of memory."),
        (" 1: [host:1:0:1] ", "Caught signal 7 (Bus error)"),
        ("", "slurmstepd: error: *** JOB 7 CANCELLED AT 03:50 DUE TO TIME LIMIT ***"),
        ("", "Keyboard interrupt, exiting benchmark..."),
    ],
)
def test_a_crash_names_its_cause(lead, cause):
    run = only_run(RUN.start() + RUN.dataset() + lead + cause + "\nBenchmark completed successfully\n")
    assert (run.status, run.error, run.metrics, run.context["version"]) == ("failed", cause, {}, "0.20.0")


def test_only_a_report_proves_success():
    assert only_run(RUN.start() + RUN.noise(1000)).status == "incomplete"
    assert [run.error for run in runs_in(USAGE_ERROR * 3)] == ["Error: No such option: --batch"] * 3


def test_tracebacks_around_a_good_report_are_no_crash():
    trace = "Traceback (most recent call last):\nImportError: optional\n"
    assert only_run(RUN.start() + trace + RUN.layout_c() + trace).status == "complete"


def test_a_script_that_mentions_the_labels_is_no_run():
    script = 'grep "Request Throughput (req/sec):" log\nprint("= ENGINE DETAILS")\necho "Preparing to run tests"\n'
    assert runs_in(script) == []


@pytest.mark.parametrize(
    ("before", "during"),
    [
        ("+ trtllm-bench --model m throughput \\\n  --backend _autodeploy\n", ""),
        ("", "[06/02/2026-03:50:00] [TRT-LLM AUTO-DEPLOY] [I] Exporting the graph\n"),
    ],
)
def test_autodeploy_is_known_in_spite_of_its_title(before, during):
    runs = runs_in(before + RUN.start() + during + RUN.layout_c() + Bench(seconds=9).log())
    assert [run.dimensions["backend"] for run in runs] == ["_autodeploy", "pytorch"]


def test_an_excerpt_beside_its_report_is_no_second_run():
    excerpt = "\n".join(RUN.overview()) + "\n\nProse.\n\n"
    whole = only_run(RUN.layout_c())
    assert only_run(excerpt + RUN.layout_c()).text == only_run(RUN.layout_c() + excerpt).text == whole.text
    assert len(runs_in(Bench(seconds=9).layout_c() + excerpt)) == 2


@pytest.mark.parametrize(
    ("folders", "engines"),
    [(("/e/fused", "/e/plain"), ["e/fused", "e/plain"]), (("/e/2026-06-01", "/e/2026-06-02"), [None, None])],
)
def test_engines_that_one_log_compares_are_separate_series(folders, engines):
    runs = runs_in("".join(RUN.log(RUN.layout_b()).replace("/engines/example", folder) for folder in folders))
    assert [run.dimensions.get("engine") for run in runs] == engines
