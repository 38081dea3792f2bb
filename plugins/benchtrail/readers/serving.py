"""The "Serving Benchmark Result" of TensorRT-LLM's serving client, on the console and as JSON."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from benchtrail.metrics import name_from_label, statistic
from benchtrail.readers.kinds import JsonReader, LogReader
from benchtrail.readers.run import Run, fingerprint
from benchtrail.readers.spot import Spot

_BANNER = b"Serving Benchmark Result"

_LABELS = {
    "total requests": "total_requests",
    "successful requests": "requests",
    "failed requests": "failed_requests",
    "benchmark duration (s)": "duration_s",
    "total input tokens": "input_tokens",
    "total generated tokens": "output_tokens",
    "request throughput (req/s)": "requests_per_s",
    "request goodput (req/s)": "good_requests_per_s",
    "output token throughput (tok/s)": "output_tokens_per_s",
    "total token throughput (tok/s)": "total_tokens_per_s",
    "user throughput (tok/s)": "output_tokens_per_s_per_user",
    "total energy (j)": "energy_j",
    "output tokens per second per watt (tps/w)": "output_tokens_per_j",
    "total gpu power (w)": "power_w",
}
_LABEL_FAMILIES = {
    "ttft (ms)": "ttft_{}_ms",
    "tpot (ms)": "tpot_{}_ms",
    "itl (ms)": "itl_{}_ms",
    "e2el (ms)": "latency_{}_ms",
    "request ar": "request_ar_{}",
    "avg decoded tokens per iter": "acceptance_length_{}",
}
_KEYS = {
    "completed": "requests",
    "duration": "duration_s",
    "total_input_tokens": "input_tokens",
    "total_output_tokens": "output_tokens",
    "request_throughput": "requests_per_s",
    "request_goodput": "good_requests_per_s",
    "request_goodput:": "good_requests_per_s",
    "output_throughput": "output_tokens_per_s",
    "total_token_throughput": "total_tokens_per_s",
    "user_throughput": "output_tokens_per_s_per_user",
}
_KEY_FAMILIES = {
    "ttft_ms": "ttft_{}_ms",
    "tpot_ms": "tpot_{}_ms",
    "itl_ms": "itl_{}_ms",
    "e2el_ms": "latency_{}_ms",
    "request_ar": "request_ar_{}",
    "avg_decoded_tokens_per_iter": "acceptance_length_{}",
}
_SETTING_KEYS = {"model_id": "model", "request_rate": "request_rate", "max_concurrency": "concurrency"}
_HEADLINE = (
    ("requests", ".0f"),
    ("duration_s", ".2f"),
    ("input_tokens", ".0f"),
    ("total_tokens_per_s", ".2f"),
)


@lru_cache(maxsize=1024)
def _label_name(label: str) -> str:
    label = " ".join(label.lower().split())
    row = re.fullmatch(r"(std dev|\S+) (.+)", label)
    if row and row[2] in _LABEL_FAMILIES and (stat := statistic(row[1])):
        return _LABEL_FAMILIES[row[2]].format(stat)
    return _LABELS.get(label) or name_from_label(label)


def _read_console(spot: Spot) -> Run | None:
    rows: dict[str, str] = {}
    metrics: dict[str, float] = {}
    lines = spot.lines(spot.prefix.rstrip("= "), whole=r"^=+$|\.\d\d$")
    next(lines, None)
    for number, line in enumerate(lines, 2):
        label, _, value = line.strip().rpartition(":")
        if line.lstrip().startswith("=====") or label in rows:
            break
        with suppress(ValueError):
            metrics[_label_name(label)] = float(value)
            rows[label], spot.taken = value.strip(), number
    if "output_tokens_per_s_per_user" not in metrics:
        return None
    run = _serving_run(metrics)
    run.text = repr(rows).encode()
    return run


def _read_json(result: dict[str, Any]) -> Run:
    metrics = {}
    for key, value in result.items():
        if type(value) in (int, float) and key not in _SETTING_KEYS:
            spelling, _, family = key.partition("_")
            stat = statistic(spelling) if family in _KEY_FAMILIES else None
            metrics[_KEY_FAMILIES[family].format(stat) if stat else _KEYS.get(key) or name_from_label(key)] = float(
                value
            )
    run = _serving_run(metrics)
    run.dimensions = {name: str(result[key]) for key, name in _SETTING_KEYS.items() if result.get(key)}
    if "date" in result:
        run.time = datetime.strptime(result["date"], "%Y%m%d-%H%M%S")
    return run


def _serving_run(metrics: dict[str, float]) -> Run:
    headline = fingerprint(metrics, *_HEADLINE)
    for total in ("input_tokens", "output_tokens"):
        if metrics.get("requests") and total in metrics:
            metrics[f"{total}_mean"] = metrics[total] / metrics["requests"]
    return Run("trtllm-serve", metrics=metrics, status="complete" if headline else "incomplete", fingerprint=headline)


READERS = (
    LogReader((_BANNER,), _read_console),
    JsonReader(frozenset({"completed", "duration", "user_throughput"}), _read_json),
)
