import io
import json
from datetime import UTC, datetime

import pandas as pd
import pytest
from onnxruntime.transformers.metrics import BenchmarkRecord

from benchtrail import parse
from benchtrail.exports import export
from tests.support import make_record

WRITERS = {"ort-json": BenchmarkRecord.save_as_json, "ort-csv": BenchmarkRecord.save_as_csv}
LOADERS = {"ort-json": lambda path: json.loads(path.read_text()), "ort-csv": pd.read_csv}


def their_records():
    llama = BenchmarkRecord("made-up/llama", "fp16", "onnxruntime", "cuda", "onnxruntime-gpu", "1.20.0", 2, 5, 100)
    llama.config.seq_length = 32
    llama.config.model_info.is_huggingface = True
    llama.config.model_info.input_shape = [2, 32]
    llama.config.backend_options.execution_provider = "CUDAExecutionProvider"
    llama.config.backend_options.use_io_binding = True
    llama.config.customized["measure_step"] = "prompt"
    llama.metadata.platform = 'Linux, "x86"'
    llama.metrics.latency_ms_mean, llama.metrics.max_memory_usage_GB = 25.125, 13.5
    llama.metrics.customized["throughput_tps"] = 80.0
    whisper = BenchmarkRecord("made-up/whisper", "fp32", "onnxruntime", "cpu", "onnxruntime", "1.20.0")
    whisper.metrics.throughput_qps = 2.0
    whisper.metrics.customized |= {"duration": 10.0, "rtf": 0.05}
    llama.trigger_date, whisper.trigger_date = "2026-01-15 10:00:00", "2026-01-15 10:05:00"
    return [llama, whisper]


def with_no_name(loaded):
    """A series' name, taken from the file's, is all that the journey adds."""
    if isinstance(loaded, pd.DataFrame):
        return loaded.drop(columns="config.name", errors="ignore").astype(object).fillna("").to_dict("records")
    return [record | {"config": {k: v for k, v in record["config"].items() if k != "name"}} for record in loaded]


@pytest.mark.parametrize("read_as", WRITERS)
@pytest.mark.parametrize("written_as", WRITERS)
def test_what_onnxruntime_wrote_comes_out_as_it_would_write_it(tmp_path, read_as, written_as):
    given, theirs, ours = tmp_path / f"given.{read_as[4:]}", tmp_path / "theirs", tmp_path / "ours"
    WRITERS[read_as](given, their_records())
    WRITERS[written_as](theirs, their_records())
    assert export(parse(given), written_as, ours).records == 2
    assert with_no_name(LOADERS[written_as](ours)) == with_no_name(LOADERS[written_as](theirs))


def test_onnxruntime_writes_our_records_as_we_do(tmp_path):
    runs = [
        make_record(
            dimensions={"name": f"n{number % 700}", "model": "m", "tp": "2", "precision": "high"}
            | ({"late": "label"} if number > 600 else {}),
            context={"version": "1.0"} | ({"host": "a\nb"} if number > 1100 else {}),
            metrics={"ttft_p99_ms": 1.5 + number, "failed_requests": 0} | ({"energy_j": 7} if number > 1050 else {}),
        )
        for number in range(1200)
    ]
    export(runs, "ort-json", tmp_path / "ours.json")
    export(runs, "ort-csv", tmp_path / "ours.csv")
    records = []
    for fields in json.loads((tmp_path / "ours.json").read_text()):
        records.append(record := BenchmarkRecord(*6 * [None], 0, 0, 0, fields["trigger_date"]))
        for section in ("config", "metadata", "metrics"):
            vars(getattr(record, section)).clear()
            getattr(record, section).customized = fields[section]
    BenchmarkRecord.save_as_json(tmp_path / "theirs.json", records)
    BenchmarkRecord.save_as_csv(tmp_path / "theirs.csv", records)
    assert (tmp_path / "ours.json").read_text().strip() == (tmp_path / "theirs.json").read_text()
    ours = pd.read_csv(tmp_path / "ours.csv").dropna(axis="columns", how="all")
    pd.testing.assert_frame_equal(ours, pd.read_csv(tmp_path / "theirs.csv"), check_like=True)
    assert (ours["config.benchmark"][0], ours["config.precision_label"][0]) == ("trtllm-bench", "high")


@pytest.mark.parametrize("format", WRITERS)
def test_another_producers_figures_are_read_back_under_their_names(tmp_path, format):
    metrics = {"latency_mean_ms": 12.5, "requests_per_s": 80.0, "ttft_p99_ms": 3.25}
    run = make_record(metrics=metrics, time=datetime(2026, 6, 1, 2, 3, 4, 500, tzinfo=UTC))
    export([run], format, path := tmp_path / f"out.{format[4:]}")
    (read,) = parse(path)
    assert (read.metrics, read.time) == (metrics, run.time.replace(microsecond=0))


def test_no_records_give_an_empty_list_or_a_header():
    for format, content in (("ort-json", b"[\n]\n"), ("ort-csv", b"trigger_date,")):
        assert export([], format, file := io.BytesIO()).records == 0
        assert file.getvalue().startswith(content)
