import json

import numpy
import pytest
from onnxruntime.transformers.metrics import BenchmarkRecord

from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from tests.samples.ort import benchmark_csv, benchmark_record, perf_test
from tests.support import only_run, reading_of, runs_in, write


def facts(runs):
    return [(run.status, run.time, run.dimensions, run.context, run.metrics, run.fingerprint) for run in runs]


def test_both_files_of_the_real_class_give_the_same_runs(tmp_path):
    records = [BenchmarkRecord("example/encoder", "fp16", "onnxruntime", "cuda", "onnxruntime", "1.20") for _ in "ab"]
    config, metrics = records[0].config, records[0].metrics
    config.batch_size, config.seq_length, config.model_info.input_shape = numpy.int64(4), 32, [4, 32]
    config.backend_options.use_io_binding = True
    config.customized = {"measure_step": "prompt", "api_key": "made-up", "prompt": "A made-up prompt"}
    metrics.latency_ms_mean, metrics.max_memory_usage_GB = numpy.float32(12.5), 1.5
    metrics.customized = {"throughput_tps": 320.0, "rtf": float("nan")}
    BenchmarkRecord.save_as_json(tmp_path / "a.json", records)
    BenchmarkRecord.save_as_csv(tmp_path / "a.csv", records)

    measured, empty = runs = runs_in((tmp_path / "a.json").read_text())
    assert measured.dimensions == {
        "model": "example/encoder",
        "backend": "onnxruntime",
        "dtype": "fp16",
        "device": "cuda",
        "batch_size": "4",
        "input_length": "32",
        "input_shape": "[4, 32]",
        "use_io_binding": "true",
        "measure_step": "prompt",
    }
    assert measured.metrics == {"latency_mean_ms": 12.5, "peak_memory_gb": 1.5, "throughput_tps": 320}
    assert (measured.context["version"], empty.status) == ("1.20", "incomplete")
    assert facts(runs_in((tmp_path / "a.csv").read_text())) == facts(runs)


RECORDS = [benchmark_record(1250.5, seq_length=32, share=0.5), benchmark_record(date="2026-01-16 10:00:00")]


@pytest.mark.parametrize(
    "saved",
    [
        benchmark_csv(RECORDS, sep=";", decimal=","),
        benchmark_csv(RECORDS, sep="\t"),
        benchmark_csv(RECORDS, quoting=1),
        benchmark_csv(RECORDS).replace("1250.5", '"1,250.5"'),
        '["Nightly"] results,,\n,,\n' + benchmark_csv(RECORDS).replace("\n", "\n,,,\n"),
    ],
)
def test_a_spreadsheet_changes_neither_the_runs_nor_their_ids(saved):
    runs, clean = runs_in(saved), runs_in(benchmark_csv(RECORDS))
    assert facts(runs) == facts(clean) == facts(runs_in(json.dumps(RECORDS)))
    assert [run.text for run in runs] == [run.text for run in clean]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2026-01-15 10:00:00", "1/2/2026 10:00", "line 2: trigger_date '1/2/2026 10:00' is not YYYY-MM-DD"),
        ("1250.5", "#DIV/0!", "line 2: '#DIV/0!' is not a number"),
        ("1250.5", "1250,5", "line 2 has 15 cells, and its header 14"),
    ],
)
def test_what_a_spreadsheet_spoils_is_named(old, new, cause):
    reading = reading_of(benchmark_csv(RECORDS).replace(old, new))
    assert cause in reading.problem and not reading.runs


def test_no_key_comes_through_a_customised_field(scratch, store):
    record = benchmark_record(launch=["run", "--api-key", "made-up"], server={"auth": {"token": "made-up"}})
    write(scratch / "a" / "run.json", json.dumps(record))
    write(scratch / "b" / "run.csv", benchmark_csv([record]))
    ingest(Scratch.at(scratch), store)
    assert ["made-up" in repr((run.dimensions, run.context)) for run in store.records()] == [False, False]


def test_perf_test_mixes_seconds_and_milliseconds():
    run = only_run(f"+ ./onnxruntime_perf_test -e cuda -x 4 -I models/net.onnx\n{perf_test(0.0125)}")
    assert run.dimensions == {"model": "models/net.onnx", "execution_provider": "cuda", "intra_op_threads": "4"}
    expected = {"latency_mean_ms": 12.5, "latency_p99_ms": 16.25, "latency_p99_9_ms": 17.5, "duration_s": 1.2625}
    expected |= {"session_creation_ms": 286.847, "peak_memory_gb": 0.838090752, "requests_per_s": 79.2079}
    assert expected.items() <= run.metrics.items()


def test_perf_test_with_its_oldest_labels():
    run = only_run(
        "Total time cost:1.9\nTotal iterations:100\nAverage time cost:19 ms\nTotal run time:2 s\n"
        "P50 Latency is 0.0185sec\n"
    )
    assert {"requests_per_s": 50, "latency_mean_ms": 19, "latency_p50_ms": 18.5}.items() <= run.metrics.items()
    assert not runs_in("Total time cost: 12.5 s\n")
