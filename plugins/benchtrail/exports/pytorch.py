"""The PyTorch OSS benchmark database's v3 records: a JSON list, with one record for each metric of each run."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import BinaryIO

import msgspec

from benchtrail.model.metrics import describe
from benchtrail.model.record import Record

# The dashboard finds arguments and metrics by the names that vLLM gives them.
_ARGUMENTS = {
    "tp": "tensor_parallel_size",
    "pp": "pipeline_parallel_size",
    "dp": "data_parallel_size",
    "input_length": "input_len",
    "output_length": "output_len",
    "concurrency": "max_concurrency",
}
_RENAMED = {
    ("vllm-throughput", "requests_per_s"): "requests_per_second",
    ("vllm-throughput", "total_tokens_per_s"): "tokens_per_second",
}
_IN_SECONDS = ("vllm-latency", "latency_mean_ms")
# Where a run has such a label, it wins over what the uploader is told.
_PROVENANCE = ("repo", "head_branch", "head_sha")
_LARGEST = 3.4e38  # The column is Float32.

_encode = msgspec.json.Encoder().encode


def write(records: Iterable[Record], file: BinaryIO) -> None:
    file.write(b"[")
    separator = b"\n"
    for record in records:
        metrics = []
        for name, figure in record.metrics.items():
            if abs(figure) <= _LARGEST:
                template, divisor = _metric(record.benchmark, name)
                metrics.append(template % _encode(figure / divisor))
        if metrics:
            # All but the metric is the same for a whole run, and is encoded once.
            shared = _encode(_run(record))[:-1] + b',"metric":'
            file.writelines((separator, shared, (b"},\n" + shared).join(metrics), b"}"))
            separator = b",\n"
    file.write(b"\n]\n")


def _run(record: Record) -> dict[str, object]:
    settings = record.context | record.dimensions
    # Text throughout, as the table's maps hold it. So an infinite rate is "inf", which JSON can carry.
    arguments = {_ARGUMENTS.get(key, key): text for key, text in record.dimensions.items()}
    gpu = settings.get("gpu", "")
    device = settings.get("device") or _device(record.benchmark, gpu)
    run: dict[str, object] = {
        "schema_version": "v3",
        "timestamp": int(record.time.timestamp()),
        "benchmark": {
            "name": "vLLM benchmark" if record.benchmark.startswith("vllm-") else record.benchmark,
            "mode": "inference",
            "dtype": settings.get("dtype", ""),
            "extra_info": record.context
            | {"args": arguments, "device": device, "arch": gpu, "tool": record.benchmark, "record_id": record.id},
        },
        "model": {
            "name": settings.get("model") or settings.get("name", ""),
            "backend": settings.get("backend", ""),
        },
    }
    if gpu or "device" in settings:  # Otherwise the uploader fills in the machine that it runs on.
        run["runners"] = [{"name": device, "type": gpu}]
    return run | {key: settings[key] for key in _PROVENANCE if key in settings}


@lru_cache(maxsize=1024)
def _device(benchmark: str, gpu: str) -> str:
    """Never empty: the dashboard drops a row without one."""
    if benchmark.startswith("trt") or re.search(r"(?i)nvidia|rtx|\b(?:g?[abhv]\d{2,3}|l40?s?|t4)\b", gpu):
        return "cuda"
    return "rocm" if re.search(r"(?i)amd|\bmi\d{3}", gpu) else "unknown"


@lru_cache(maxsize=4096)
def _metric(benchmark: str, name: str) -> tuple[bytes, int]:
    """Return the `metric` object with a gap for its value, and what to divide the value by."""
    unit, divisor = known.unit if (known := describe(name)) else "", 1
    if (benchmark, name) == _IN_SECONDS:
        name, unit, divisor = "latency", "s", 1000
    elif found := re.fullmatch(r"(ttft|tpot|itl)_(mean|std|p[\d_]+)_ms", name):
        name = f"{'median' if found[2] == 'p50' else found[2].replace('_', '.')}_{found[1]}_ms"
    rest = _encode({"name": _RENAMED.get((benchmark, name), name), "extra_info": {"unit": unit}})
    return rest[:-1].replace(b"%", b"%%") + b',"benchmark_values":[%b]}', divisor
