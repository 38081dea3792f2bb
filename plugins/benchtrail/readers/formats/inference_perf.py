"""The `stage_N_lifecycle_metrics.json` files of inference-perf. Each is one run."""

import re
from typing import Any

from benchtrail.model.metrics import statistic
from benchtrail.readers.core.kinds import JsonReader
from benchtrail.readers.core.labels import settings
from benchtrail.readers.core.run import Run, to_ms

_SECONDS = {
    "request_latency": "latency",
    "time_to_first_token": "ttft",
    "time_per_output_token": "tpot",
    "inter_token_latency": "itl",
    "normalized_time_per_output_token": "latency_per_output_token",
}
_RATES = {
    "requests_per_sec": "requests_per_s",
    "input_tokens_per_sec": "input_tokens_per_s",
    "output_tokens_per_sec": "output_tokens_per_s",
    "total_tokens_per_sec": "total_tokens_per_s",
}
# `output_len` is the client's count, which the rates use by default.
_LENGTHS = {"prompt_len": "input_tokens", "prompt_tokens": "input_tokens", "output_len": "output_tokens"}


def _read_stage(stage: dict[str, Any]) -> Run | None:
    load, successes, failures = stage["load_summary"], stage["successes"], stage["failures"]
    if "requested_rate" not in load:  # a summary, which pools the stages and the pauses between them
        return None
    metrics = {"requests": float(successes["count"]), "failed_requests": float(failures["count"])}
    metrics |= {name: float(successes["throughput"][key]) for key, name in _RATES.items()}
    if duration := stage.get("benchmark_time_seconds"):
        metrics["duration_s"] = float(duration)
    for key, name in _SECONDS.items():
        figures = _statistics(successes["latency"].get(key))
        metrics |= {f"{name}_{which}_ms": to_ms(seconds, "s") for which, seconds in figures.items()}
    for key, name in _LENGTHS.items():
        metrics |= {f"{name}_{which}": tokens for which, tokens in _statistics(successes.get(key)).items()}
    if "output_tokens_mean" in metrics:
        metrics["output_tokens"] = float(round(metrics["output_tokens_mean"] * metrics["requests"]))
    # Beside a concurrency, `requested_rate` is only the number of requests.
    dimensions = settings(load, {"concurrency": "concurrency"}) or settings(load, {"requested_rate": "request_rate"})
    return Run("inference-perf", dimensions, metrics=metrics, error=None if successes["count"] else _cause(failures))


def _statistics(summary: dict[str, Any] | None) -> dict[str, float]:
    return {which: float(value) for key, value in (summary or {}).items() if (which := statistic(key))}


def _cause(failures: dict[str, Any]) -> str | None:
    """Only the HTTP status: the rest is the server's message, which can quote a key."""
    statuses = sorted({found[0] for label in failures.get("by_label") or () if (found := re.match(r"\d{3}\b", label))})
    return f"every request failed: HTTP {', '.join(statuses)}" if statuses else None


READERS = (JsonReader(frozenset({"load_summary", "successes", "failures"}), _read_stage),)
