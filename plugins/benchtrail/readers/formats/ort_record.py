"""ONNX Runtime's BenchmarkRecord, as `save_as_json`, `to_json` and `save_as_csv` write it."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from math import isfinite
from typing import Any

import msgspec

from benchtrail.errors import UnreadableError
from benchtrail.model.metrics import describe, name_from_label
from benchtrail.model.redaction import is_secret_key, redact, shorten
from benchtrail.readers.core.documents import identity
from benchtrail.readers.core.kinds import JsonReader, TableReader
from benchtrail.readers.core.labels import add_labels, spell
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.tables import Table

BENCHMARK = "ort-benchmark"

_DIMENSIONS = {
    "config.model_info.full_name": "model",
    "config.backend": "backend",
    "config.batch_size": "batch_size",
    "config.seq_length": "input_length",
    "config.precision": "dtype",
    "config.model_info.input_shape": "input_shape",
    "config.backend_options.execution_provider": "execution_provider",
    "config.backend_options.use_io_binding": "use_io_binding",
    "config.backend_options.enable_profiling": "enable_profiling",
    "metadata.device": "device",
}
_CONTEXT = {
    "config.warmup_runs": "warmup_runs",
    "config.measured_runs": "measured_runs",
    "config.model_info.short_name": "short_name",
    "config.model_info.is_huggingface": "is_huggingface",
    "config.model_info.is_text_generation": "is_text_generation",
    "metadata.package_version": "version",
}
_METRICS = {
    "latency_ms_mean": "latency_mean_ms",
    "throughput_qps": "requests_per_s",
    "max_memory_usage_GB": "peak_memory_gb",
    "duration": "audio_duration_s",
}


def _read(record: dict[str, Any]) -> Run | None:
    config, metadata, figures = record["config"], record["metadata"], record["metrics"]
    if not (type(config) is type(metadata) is type(figures) is dict):
        return None
    dimensions, context, series = _settings(msgspec.msgpack.encode({"config": config, "metadata": metadata}))
    run = Run(BENCHMARK, dimensions.copy(), context.copy())
    for key, value in figures.items():
        try:
            figure = float(value)  # NumPy's numbers are written as text.
        except (TypeError, ValueError):
            add_labels([(key, value)], run.context, run.context)
            continue
        if figure and isfinite(figure) and (name := _metric_name(key)):
            run.metrics[name] = figure
    date = record["trigger_date"]
    try:
        run.time = datetime.fromisoformat(date)
    except (TypeError, ValueError):
        run.full = False
        add_labels([("date", date)], run.dimensions, run.context)
    if not run.metrics:
        run.status = "incomplete"
    run.fingerprint = f"{date} {series} {sum(run.metrics.values()):.9g}"
    return run


@lru_cache(maxsize=4096)
def _settings(packed: bytes) -> tuple[dict[str, str], dict[str, str], str]:
    """Return dimensions, context, and the former as a fingerprint. A file repeats few settings many times."""
    dimensions, context, customised = {}, {}, []
    for path, value in _flatten(msgspec.msgpack.decode(packed)):
        if path in _DIMENSIONS:
            dimensions[_DIMENSIONS[path]] = spell(value)
        elif path in _CONTEXT:
            context[_CONTEXT[path]] = spell(value)
        else:
            customised.append((*path.split(".", 1), value))
    for section, key, value in customised:
        add_labels([(key, value)], dimensions if section == "config" else context, context)
    return dimensions, context, "|".join(sorted(map(redact, dimensions.values())))


def _flatten(fields: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{above}{key}.")
        elif value:
            yield above + key, value


@lru_cache(maxsize=1024)
def _metric_name(key: str) -> str | None:
    """A customised field under one of our own names, as the `ort-json` export writes them, keeps that name."""
    if describe(key):
        return key
    return None if is_secret_key(key) else _METRICS.get(key) or name_from_label(key)


def _read_csv(table: Table) -> Iterator[Run]:
    if not any(name.startswith("config.") for name in table.header):
        return
    for row in table.records():
        record: dict[str, Any] = {"config": {}, "metadata": {}, "metrics": {}}
        for column, cell in row.cells.items():
            section, _, key = column.partition(".")
            if cell and key and section in record:
                is_figure = section == "metrics" and (key in _METRICS or table.is_number(cell))
                record[section][key] = (
                    table.number(cell, row.line) if is_figure else table.setting(cell, section == "config")
                )
        record["trigger_date"] = date = row.cells["trigger_date"]
        if run := _read(record):
            if not run.time:
                raise UnreadableError(f"line {row.line}: trigger_date {shorten(date, 40)!r} is not YYYY-MM-DD HH:MM:SS")
            run.line, run.text = row.line, identity(record)
            yield run


READERS = (
    JsonReader(frozenset({"config", "metadata", "metrics", "trigger_date"}), _read),
    TableReader("trigger_date", _read_csv),
)
