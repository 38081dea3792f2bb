"""What holds for every reader, tried on a sample of each format."""

import gzip
import json
import re
from math import isfinite

import pytest

from benchtrail.ingest.pipeline import ingest
from benchtrail.model.metrics import describe
from benchtrail.readers import LogReader
from benchtrail.readers.core.logs import LogScanner
from benchtrail.readers.registry import BUILT_IN, Readers
from benchtrail.scratch import Scratch
from tests.samples import (
    aiperf,
    guidellm,
    inference_perf,
    llama_cpp,
    mlperf,
    ort,
    sglang_one_batch,
    trtexec,
    trtllm,
    vllm,
)
from tests.support import only_run, reading_of, runs_in, write

SAMPLES = {
    "trtllm-bench.log": trtllm.Bench().log(),
    "trtllm-bench.json": trtllm.Bench().report_json(),
    "trtllm-gpt-manager.log": trtllm.manager_log(),
    "trtllm-gpt-manager.csv": trtllm.manager_csv(),
    "trtllm-gpt-session.log": trtllm.session_line(),
    "trtllm-python.log": trtllm.python_line(),
    "trtllm-serve.log": trtllm.serving_block(),
    "vllm-serve.log": vllm.Serve().log(),
    "vllm-serve.json": json.dumps(vllm.Serve().result()),
    "vllm-serve.csv": vllm.sweep_files({4: [vllm.Serve()]})["summary.csv"],
    "vllm-latency.log": vllm.latency_log(),
    "vllm-latency.json": json.dumps(vllm.latency_result()),
    "vllm-throughput.log": vllm.throughput_log(),
    "vllm-throughput.json": json.dumps(vllm.throughput_result()),
    "sglang-serve.log": vllm.Serve().sglang_log(),
    "sglang-serve.json": json.dumps(vllm.Serve().sglang()),
    "ort-benchmark.json": json.dumps([ort.benchmark_record()], indent=4),
    "ort-benchmark.csv": ort.benchmark_csv([ort.benchmark_record()]),
    "ort-perf-test.log": ort.perf_test(),
    "genai-perf.json": json.dumps(aiperf.genai_perf()),
    "genai-perf.csv": aiperf.as_csv(aiperf.genai_perf()),
    "aiperf.json": json.dumps(aiperf.aiperf()),
    "aiperf.csv": aiperf.as_csv(aiperf.aiperf()),
    "aiperf.log": aiperf.console(aiperf.aiperf()) + aiperf.CLOSING_LINES,
    "genai-perf.log": aiperf.console(aiperf.genai_perf()),
    "aiperf.failed.json": json.dumps({"input_config": {}, "error_summary": [{"count": 3}]}),
    "trtexec.log": trtexec.log(),
    "mlperf.log": mlperf.summary(),
    "llama-bench.log": llama_cpp.markdown(llama_cpp.result()),
    "llama-bench.json": json.dumps([llama_cpp.result()], indent=2),
    "llama-bench.csv": llama_cpp.as_csv(llama_cpp.result()),
    "llama-bench.stderr.txt": "made-up warning\n" + json.dumps([llama_cpp.result()], indent=2),
    "llama-bench.failed.txt": llama_cpp.LOAD_FAILURE,
    "llama-batched-bench.log": llama_cpp.batched_table(llama_cpp.batch()),
    "guidellm.json": json.dumps(guidellm.report(guidellm.benchmark())),
    "inference-perf.json": json.dumps(inference_perf.stage()),
    "sglang-one-batch.json": json.dumps(sglang_one_batch.ON_MODEL),
    "sglang-one-batch-server.json": json.dumps(sglang_one_batch.ON_SERVER),
    "llama-batched-bench.json": json.dumps(llama_cpp.batch()),
    "llama-batched-bench.stderr.txt": "made-up warning\n" + json.dumps(llama_cpp.batch()),
}
COMPLETE = [name for name in SAMPLES if "failed" not in name]
LOGS = [name for name in SAMPLES if name.endswith(".log")]
# What each program has printed by the time it can crash. MLPerf writes its summary at the end, into a file of its own.
BEGINNINGS = {
    "trtllm-bench.log": trtllm.Bench().start(),
    "trtllm-gpt-manager.log": "+ gptManagerBenchmark --engine_dir made-up\n",
    "trtllm-gpt-session.log": "+ gptSessionBenchmark --engine_dir made-up\n",
    "trtllm-python.log": None,
    "trtllm-serve.log": "Traffic request rate: inf\n",
    "vllm-serve.log": vllm.Serve().arguments(),
    "vllm-latency.log": vllm.ENGINE,
    "vllm-throughput.log": vllm.ENGINE,
    "sglang-serve.log": vllm.Serve().sglang_log().splitlines(keepends=True)[0],
    "ort-perf-test.log": ort.COMMAND,
    "aiperf.log": aiperf.AIPERF_START,
    "genai-perf.log": aiperf.GENAI_PERF_START,
    "trtexec.log": trtexec.start(),
    "mlperf.log": None,
    "llama-bench.log": llama_cpp.markdown().partition("\nbuild")[0],
    "llama-batched-bench.log": "".join(SAMPLES["llama-batched-bench.log"].splitlines(keepends=True)[:-1]),
}
OUT_OF_MEMORY = "Traceback (most recent call last):\ntorch.OutOfMemoryError: CUDA out of memory.\n"


def facts(run):
    return run.benchmark, run.status, run.dimensions, run.metrics


@pytest.mark.parametrize("reader", BUILT_IN)
def test_each_reader_has_a_sample(reader):
    alone = Readers([reader])
    assert any(reading_of(sample, alone).runs for sample in SAMPLES.values())


def test_markers_stay_within_what_the_fast_search_takes():
    markers = LogScanner([reader for reader in BUILT_IN if isinstance(reader, LogReader)]).patterns
    assert len(markers) <= 64
    assert min(map(len, markers)) >= 4


@pytest.mark.parametrize("name", COMPLETE)
def test_a_sample_is_one_complete_run_that_can_be_judged(name):
    run = only_run(SAMPLES[name])
    assert (run.benchmark, run.status) == (name.partition(".")[0], "complete")
    assert run.text
    assert all(type(text) is str and text for text in (*run.dimensions.values(), *run.context.values()))
    assert all(type(value) is float and isfinite(value) for value in run.metrics.values())
    assert all(re.fullmatch(r"[a-z0-9_]+", metric) for metric in run.metrics)
    assert all(value > 0 for metric, value in run.metrics.items() if metric.endswith("_ms"))
    assert any(known.better for metric in run.metrics if (known := describe(metric)))
    assert "made-up-key" not in repr((run.dimensions, run.context))


@pytest.mark.parametrize("name", COMPLETE)
def test_the_way_a_file_was_saved_changes_nothing(name):
    text = SAMPLES[name].replace("\r\n", "\n")
    clean = only_run(text)
    for saved in (
        "\ufeff" + text,
        "\ufeff\n\n" + text + "\n\n",
        text.replace("\n", "\r\n"),
        gzip.compress(text.encode()),
    ):
        run = only_run(saved)
        assert facts(run) == facts(clean)
        assert run.text == clean.text or not run.full


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("prefix", ["3: ", "2026-06-02T03:54:40.123Z ", "# ", "    "])
def test_a_prefix_on_each_line_changes_nothing(name, prefix):
    prefixed = "".join(prefix + line + "\n" for line in SAMPLES[name].split("\n"))
    assert facts(only_run(prefixed)) == facts(only_run(SAMPLES[name]))


@pytest.mark.parametrize("name", LOGS)
def test_a_log_reads_the_same_inside_json_and_twice_over(name):
    whole = facts(only_run(SAMPLES[name]))
    assert facts(only_run(json.dumps({"stdout": SAMPLES[name]}))) == whole
    assert [facts(run) for run in runs_in(SAMPLES[name] * 2)] == [whole, whole]


@pytest.mark.parametrize("name", LOGS)
def test_a_log_cut_anywhere_gives_no_other_number_or_setting(name):
    text = SAMPLES[name]
    whole = only_run(text)
    for end in range(0, len(text), 1 + len(text) // 1500):
        reading = reading_of(text[:end])
        assert not reading.problem
        for run in reading.runs:
            assert run.metrics == pytest.approx({key: whole.metrics[key] for key in run.metrics}, rel=1e-5), text[:end]
            assert run.dimensions.items() <= whole.dimensions.items(), text[:end]


@pytest.mark.parametrize("name", [name for name in LOGS if BEGINNINGS[name]])
def test_a_crash_counts_before_and_after_a_finished_run(name):
    benchmark, crashed = name.partition(".")[0], BEGINNINGS[name] + OUT_OF_MEMORY
    finished = SAMPLES[name] if BEGINNINGS[name] in SAMPLES[name] else BEGINNINGS[name] + SAMPLES[name]
    for text, statuses in ((finished + crashed, ("complete", "failed")), (crashed + finished, ("failed", "complete"))):
        assert [(run.benchmark, run.status) for run in runs_in(text)] == [(benchmark, status) for status in statuses]


@pytest.mark.parametrize("name", LOGS)
def test_what_follows_a_finished_run_is_no_crash_of_it(name):
    finished = SAMPLES[name] if (BEGINNINGS[name] or "") in SAMPLES[name] else BEGINNINGS[name] + SAMPLES[name]
    assert only_run(finished + "Traceback (most recent call last):\nKeyError: 'plot'\n").status == "complete"
    _, other = runs_in(finished + trtllm.Bench().crash())
    assert (other.benchmark, other.status) == ("trtllm-bench", "failed")


@pytest.mark.parametrize(
    ("name", "beginning"),
    [
        *((name, BEGINNINGS[name]) for name in ("trtllm-bench.log", "vllm-serve.log", "aiperf.log", "trtexec.log")),
        ("vllm-latency.log", vllm.ENGINE + "Warming up...\n"),
        ("vllm-latency.log", vllm.ENGINE + "\rWarmup iterations:   0%|    | 0/10\n"),
    ],
    ids=range(6),
)
def test_a_run_that_hangs_is_incomplete_until_its_report_comes(name, beginning, scratch, store):
    for text, status in (
        (beginning, "incomplete"),
        (beginning + SAMPLES[name].replace(vllm.ENGINE, "", 1), "complete"),
    ):
        write(scratch / "bench.log", SAMPLES[name] if status == "complete" and beginning in SAMPLES[name] else text)
        ingest(Scratch.at(scratch), store)
        assert [(run.benchmark, run.status) for run in store.records()] == [(name.partition(".")[0], status)]


def test_forms_of_one_run_count_once(scratch, store):
    for name in COMPLETE:
        write(scratch / name.partition(".")[0] / name, SAMPLES[name])
    ingest(Scratch.at(scratch), store)
    assert sorted(record.benchmark for record in store.records()) == sorted({name.split(".")[0] for name in COMPLETE})
