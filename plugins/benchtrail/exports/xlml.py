"""The two maps that ml-auto-solutions (XLML) loads into BigQuery, under the labels of its own converter."""

from collections.abc import Iterable
from contextlib import suppress
from typing import BinaryIO

from benchtrail.exports import jsonl
from benchtrail.model.record import Record

_TEXTS = {
    "model": "Model",
    "engine_dir": "Engine Directory",
    "version": "TensorRT-LLM Version",
    "dtype": "Dtype",
    "kv_cache_dtype": "KV Cache Dtype",
    "quantization": "Quantization",
    "scheduling_policy": "Scheduling Policy",
}
# That converter files every number as a metric, settings too.
_NUMBERS = {
    "max_input_length": "Max Input Length",
    "max_sequence_length": "Max Sequence Length",
    "tp": "TP Size",
    "pp": "PP Size",
    "max_batch_size": "Max Runtime Batch Size",
    "max_num_tokens": "Max Runtime Tokens",
    "kv_cache_percent": "KV Memory Percentage",
    "requests": "Number of requests",
    "input_tokens_mean": "Average Input Length (tokens)",
    "output_tokens_mean": "Average Output Length (tokens)",
    "output_tokens_per_s": "Token Throughput (tokens/sec)",
    "total_tokens_per_s": "Total Token Throughput (tokens/sec)",
    "requests_per_s": "Request Throughput (req/sec)",
}
_NOT_LABELS = {*_TEXTS, *_NUMBERS, "name", "backend", "ep"}


def write(records: Iterable[Record], file: BinaryIO) -> None:
    jsonl.write(map(_row, records), file)


def _row(record: Record) -> dict[str, object]:
    if record.benchmark == "trtllm-bench":
        dimensions, metrics = _under_console_labels(record)
    else:
        dimensions, metrics = {"benchmark": record.benchmark, **record.dimensions}, record.metrics
    if record.status != "complete":
        # XLML takes a row's status from the Airflow job, so a run's own must travel as a dimension.
        dimensions |= {"Status": record.status, "Source": record.source.path}
        dimensions |= {"Error": record.error} if record.error else {}
    return {"dimensions": dimensions, "metrics": metrics}


def _under_console_labels(record: Record) -> tuple[dict[str, str], dict[str, float]]:
    settings = record.context | record.dimensions
    if "dtype" in settings:
        settings = {"kv_cache_dtype": "None", "quantization": "None"} | settings
    dimensions = {label: settings[key] for key, label in _TEXTS.items() if key in settings}
    dimensions |= {key: value for key, value in record.dimensions.items() if key not in _NOT_LABELS}
    metrics = {}
    for key, label in _NUMBERS.items():
        with suppress(KeyError, ValueError):
            metrics[label] = record.metrics[key] if key in record.metrics else float(settings[key])
    if "duration_s" in record.metrics:
        metrics["Total Latency (ms)"] = round(record.metrics["duration_s"] * 1000, 7)
    return dimensions, metrics
