"""`vllm bench latency` and `vllm bench throughput`."""

import re
from collections.abc import Set
from typing import Any

from benchtrail.model.metrics import name_from_label, statistic
from benchtrail.model.redaction import is_secret_key
from benchtrail.readers.core.kinds import JsonReader
from benchtrail.readers.core.labels import DIMENSION_NAMES, add_labels
from benchtrail.readers.core.progress import last_bar
from benchtrail.readers.core.run import Run, fingerprint, to_ms
from benchtrail.readers.core.spot import Spot

LATENCY, THROUGHPUT = "vllm-latency", "vllm-throughput"

_NUMBER = r"(\d+(?:\.\d+)?(?:e-\d+)?)"
_RATES = {
    "requests": "requests_per_s",
    "tokens": "total_tokens_per_s",
    "total tokens": "total_tokens_per_s",
    "output tokens": "output_tokens_per_s",
}
_TOTALS = {"prompt": "input_tokens", "output": "output_tokens"}
_THROUGHPUT_KEYS = {
    "elapsed_time": "duration_s",
    "num_requests": "requests",
    "total_num_tokens": "total_tokens",
    "requests_per_second": "requests_per_s",
    "tokens_per_second": "total_tokens_per_s",
}
_LATENCY_KEYS = frozenset({"avg_latency", "latencies", "percentiles"})


def read_latency(spot: Spot) -> Run | None:
    mean = re.fullmatch(rf"Avg latency: {_NUMBER} seconds\s*", spot.rest)
    if not mean:
        return None
    percentiles = dict(spot.rows(rf"(\d+)% percentile latency: {_NUMBER} seconds", whole="seconds$"))
    run = _latency_run(mean[1], percentiles)
    run.text, run.full = repr((mean[1], percentiles)).encode(), len(mean[1]) > 12
    return run


def _read_latency_json(result: dict[str, Any]) -> Run:
    run = _latency_run(result["avg_latency"], result["percentiles"])
    _add_other_keys(result, _LATENCY_KEYS, run)
    return run


def _latency_run(mean: Any, percentiles: dict[str, Any]) -> Run:
    metrics = {"latency_mean_ms": to_ms(float(mean), "s")}
    for percent, seconds in percentiles.items():
        metrics[f"latency_{statistic('p' + percent)}_ms"] = to_ms(float(seconds), "s")
    return Run(LATENCY, metrics=metrics, fingerprint=fingerprint(metrics, ("latency_mean_ms", ".9g")))


def read_throughput(spot: Spot) -> Run | None:
    rest = spot.rest
    if not re.match(rf"Throughput: {_NUMBER} requests/s, {_NUMBER} (?:total )?tokens/s", rest):
        return None
    metrics = {_RATES[unit]: float(rate) for rate, unit in re.findall(rf"{_NUMBER} ({'|'.join(_RATES)})/s", rest)}
    for kind, count in spot.rows(r"Total num (prompt|output) tokens:\s*(\d+)", whole="$^"):
        metrics[_TOTALS[kind]] = float(count)
    run = _throughput_run(metrics)
    run.full, run.text = False, repr(metrics).encode()  # Three figures of two decimals can repeat.
    if requests := _request_count(metrics, spot):
        run.metrics |= {f"{total}_mean": metrics[total] / requests for total in _TOTALS.values()}
    return run


def _request_count(metrics: dict[str, float], spot: Spot) -> int:
    """The console prints no count. Work it out from the rates, unless their two decimals leave it 1% in doubt."""
    if not all(metrics.get(name) for name in ("input_tokens", "output_tokens", "total_tokens_per_s")):
        return 0
    seconds = (metrics["input_tokens"] + metrics["output_tokens"]) / metrics["total_tokens_per_s"]
    estimate = seconds * metrics["requests_per_s"]
    doubt = 0.005 * (seconds + estimate / metrics["total_tokens_per_s"])
    if (bar := last_bar(spot.before)) and abs(bar.total - estimate) <= doubt:
        return bar.total
    return round(estimate) if doubt < max(0.5, estimate / 100) else 0


def _read_throughput_json(result: dict[str, Any]) -> Run:
    run = _throughput_run({name: float(result[key]) for key, name in _THROUGHPUT_KEYS.items()})
    _add_other_keys(result, _THROUGHPUT_KEYS.keys(), run)
    return run


def _throughput_run(metrics: dict[str, float]) -> Run:
    headline = fingerprint(metrics, ("requests_per_s", ".2f"), ("total_tokens_per_s", ".2f"))
    return Run(THROUGHPUT, metrics=metrics, fingerprint=headline)


def _add_other_keys(result: dict[str, Any], own: Set[str], run: Run) -> None:
    """These files name no model or setting, so teams add their own keys."""
    if len(result) == len(own):
        return
    for key, value in result.items():
        if key in own or isinstance(value, list) or is_secret_key(key):
            continue
        if type(value) in (int, float) and key not in DIMENSION_NAMES:
            run.metrics[name_from_label(key)] = float(value)
        else:
            add_labels([(key, value)], run.dimensions, run.context, run.metrics)


READERS = (
    JsonReader(_LATENCY_KEYS, _read_latency_json, bulk=frozenset({"latencies"})),
    JsonReader(frozenset(_THROUGHPUT_KEYS), _read_throughput_json),
)
