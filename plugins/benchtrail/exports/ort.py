"""A run as ONNX Runtime's BenchmarkRecord. What has no field there becomes a customised one, under our name."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC
from functools import lru_cache
from itertools import islice
from typing import Generic, TypeVar

import msgspec

from benchtrail.model.record import Record

# Our name: its path below `config`. Each may be a dimension or context.
_CONFIG = {
    "backend": "backend",
    "batch_size": "batch_size",
    "input_length": "seq_length",
    "dtype": "precision",
    "warmup_runs": "warmup_runs",
    "measured_runs": "measured_runs",
    "model": "model_info.full_name",
    "is_huggingface": "model_info.is_huggingface",
    "is_text_generation": "model_info.is_text_generation",
    "short_name": "model_info.short_name",
    "input_shape": "model_info.input_shape",
    "enable_profiling": "backend_options.enable_profiling",
    "execution_provider": "backend_options.execution_provider",
    "use_io_binding": "backend_options.use_io_binding",
}
_TEXTS = {"backend", "dtype", "model", "short_name", "execution_provider"}
PATHS = frozenset(_CONFIG.values())
_FIELDS = PATHS | {path.partition(".")[0] for path in PATHS}
_METRICS = {
    "latency_mean_ms": "latency_ms_mean",
    "requests_per_s": "throughput_qps",
    "peak_memory_gb": "max_memory_usage_GB",
    "audio_duration_s": "duration",
}
_encode = msgspec.json.Encoder().encode


Config = TypeVar("Config")


class BenchmarkRecord(msgspec.Struct, Generic[Config], gc=False):
    config: Config
    metadata: dict[str, str]
    metrics: dict[str, float]
    trigger_date: str


def batches(
    records: Iterable[Record], render: Callable[[dict[str, object]], Config]
) -> Iterator[list[BenchmarkRecord[Config]]]:
    """:param render: Turns the fields of `config`, by dotted path, into what is written. Runs of a series share it."""
    config_of = lru_cache(maxsize=8192)(lambda series: render(_config(series)))
    converted = (_convert(record, config_of) for record in records)
    while batch := list(islice(converted, 512)):
        yield batch


def _convert(record: Record, config_of: Callable[[bytes], Config]) -> BenchmarkRecord[Config]:
    metadata, in_config = {}, {}
    if "device" in record.dimensions:
        metadata["device"] = record.dimensions["device"]
    for key, text in record.context.items():
        if key in _CONFIG:
            in_config[key] = text
        elif text:
            metadata["package_version" if key == "version" else key] = text
    return BenchmarkRecord(
        config_of(_encode((record.benchmark, record.dimensions, in_config))),
        metadata,
        # BenchmarkRecord writes no false value, so none is written here.
        {_METRICS.get(name, name): figure for name, figure in record.metrics.items() if figure},
        _encode(record.time.astimezone(UTC))[1:20].decode().replace("T", " "),
    )


def _config(series: bytes) -> dict[str, object]:
    benchmark, dimensions, context = msgspec.json.decode(series)
    settings = context | dimensions
    settings.pop("device", None)
    config: dict[str, object] = {}
    for key, path in _CONFIG.items():
        if key in settings and (value := settings.pop(key) if key in _TEXTS else _typed(settings.pop(key))):
            config[path] = value
    if benchmark != "ort-benchmark":
        config["benchmark"] = benchmark
    for key, text in settings.items():
        if text:  # A label never takes the place of a built-in field.
            config[f"{key}_label" if key in _FIELDS or key in config else key] = text
    return config


def _typed(text: str) -> object:
    """Settings are stored as text; BenchmarkRecord holds whole numbers, switches and a list."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=int | bool | list[int | str])
    return text
