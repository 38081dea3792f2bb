"""The JSON report of GuideLLM. Each entry of its `benchmarks` is one run."""

import re
from datetime import UTC, datetime
from typing import Any

from benchtrail.readers.core.documents import identity
from benchtrail.readers.core.kinds import JsonReader
from benchtrail.readers.core.labels import add_labels, settings
from benchtrail.readers.core.run import Run, to_ms

_TIMES = {
    "request_latency": ("latency", "s"),
    "time_to_first_token_ms": ("ttft", "ms"),
    "inter_token_latency_ms": ("tpot", "ms"),  # one figure a request, not the gaps between chunks
    "time_per_output_token_ms": ("latency_per_output_token", "ms"),  # It includes the first token.
}
_LENGTHS = {"prompt_token_count": "input_tokens", "output_token_count": "output_tokens"}
_MEANS = {
    "requests_per_second": "requests_per_s",
    "prompt_tokens_per_second": "input_tokens_per_s",
    "output_tokens_per_second": "output_tokens_per_s",
    "tokens_per_second": "total_tokens_per_s",
    "request_concurrency": "concurrency_mean",
}
_STATISTICS = {"mean": "mean", "median": "p50", "std_dev": "std", "min": "min", "max": "max"}
_PERCENTILES = {"p001": "p0_1", "p01": "p1", "p05": "p5", "p999": "p99_9"} | {
    key: key for key in ("p10", "p25", "p75", "p90", "p95", "p99")
}
_DATA = {
    **dict.fromkeys(("kind", "source", "path"), "dataset"),  # The last that is stated wins.
    "prompt_tokens": "input_length",
    "output_tokens": "output_length",
    **{key: key for key in ("prompt_tokens_stdev", "output_tokens_stdev", "prefix_tokens", "prefix_count", "turns")},
}
_UNLIMITED = 10240  # GuideLLM's limit on requests in flight where the user sets none


def _read_report(report: dict[str, Any]) -> list[Run] | None:
    metadata = report["metadata"]
    if not isinstance(metadata, dict) or "guidellm_version" not in metadata:
        return None
    config = report.get("config") or {}
    data = _data_settings((config.get("spec") or report.get("args") or {}).get("data") or [])
    runs = [_benchmark_run(benchmark) for benchmark in report["benchmarks"]]
    for run in runs:
        run.dimensions |= data
        run.context |= settings(metadata, {"guidellm_version": "client_version"})
        add_labels(((config.get("metadata") or {}).get("labels") or {}).items(), run.dimensions, run.context)
    return runs


def _benchmark_run(benchmark: dict[str, Any]) -> Run:
    config, totals = benchmark["config"], benchmark["metrics"]["request_totals"]
    dimensions = settings(config["backend"], {"model": "model", "request_format": "request_format"}) | _load(config)
    if config["backend"].get("stream") is False:
        dimensions["streaming"] = "false"
    # `incomplete` requests were cancelled at the end of the run, and did not fail.
    metrics = {"requests": float(totals["successful"]), "failed_requests": float(totals["errored"])}
    metrics |= {"duration_s": float(benchmark["duration"])} | _figures(benchmark["metrics"])
    if re.search("embeddings|pooling", dimensions.get("request_format", "")):  # No text was due.
        metrics = {name: value for name, value in metrics.items() if "output_token" not in name}
    if "sweep_step" in dimensions:
        metrics["offered_requests_per_s"] = float(config["strategy"]["rate"])
    return Run(
        "guidellm",
        dimensions,
        metrics=metrics,
        error=None if totals["successful"] else _cause(benchmark),
        time=datetime.fromtimestamp(int(benchmark["start_time"]), UTC),
        text=identity([benchmark["start_time"], benchmark["metrics"]]),
    )


def _load(config: dict[str, Any]) -> dict[str, str]:
    strategy, profile = config["strategy"], config["profile"]
    load = settings(strategy, {"type_": "strategy", "rate": "request_rate", "time_scale": "time_scale"})
    if strategy.get("max_concurrency") != _UNLIMITED:
        load |= settings(strategy, {"max_concurrency": "concurrency"})
    # A sweep measures its rates anew each time, so a step is known by its place.
    if profile.get("kind", profile.get("type_")) == "sweep" and load.pop("request_rate", None):
        load["sweep_step"] = f"{config['run_index'] + 1} of {profile['sweep_size']}"
    return load | settings(strategy, {"streams": "concurrency"})


def _data_settings(sources: list[Any]) -> dict[str, str]:
    """Join what each source of prompts states."""
    values: dict[str, list[str]] = {}
    for source in sources:
        if isinstance(source, str):  # as it was typed: `prompt_tokens=256,output_tokens=128`, JSON or a name
            lengths = dict(re.findall(r'(\w+)"? *[=:] *(\d+)', source))
            source = lengths if "prompt_tokens" in lengths else {"source": source}
        if not isinstance(source, dict) or isinstance(source.get("source"), dict | list):  # the prompts themselves
            continue
        for fields in [source, *(source.get("prefix_buckets") or [])]:
            for name, text in settings(fields, _DATA).items():
                if (name, text) != ("turns", "1"):
                    values.setdefault(name, []).append(text)
    return {name: "+".join(texts) for name, texts in values.items()}


def _figures(metrics: dict[str, Any]) -> dict[str, float]:
    successful = {key: metrics[key]["successful"] for key in (*_MEANS, *_TIMES, *_LENGTHS) if metrics.get(key)}
    measured = {key: summary for key, summary in successful.items() if summary["count"]}
    figures = {name: float(measured[key]["mean"]) for key, name in _MEANS.items() if key in measured}
    for key, (name, unit) in _TIMES.items():
        figures |= {f"{name}_{which}_ms": to_ms(time, unit) for which, time in _statistics(measured.get(key)).items()}
    for key, name in _LENGTHS.items():
        figures |= {f"{name}_{which}": tokens for which, tokens in _statistics(measured.get(key)).items()}
        if key in measured:
            figures[name] = float(measured[key]["total_sum"])
    return figures


def _statistics(summary: dict[str, Any] | None) -> dict[str, float]:
    if not summary:
        return {}
    named = {which: float(summary[key]) for key, which in _STATISTICS.items()}
    return named | {_PERCENTILES[key]: float(at) for key, at in summary["percentiles"].items() if key in _PERCENTILES}


def _cause(benchmark: dict[str, Any]) -> str | None:
    """Only the error's type and HTTP status: the rest can be the server's message, and quote a key."""
    errors = [request["info"].get("error") or "" for request in (benchmark.get("requests") or {}).get("errored") or []]
    found = re.match(r"(\w+)\((?:\W*\w+ error '(\d{3}))?", errors[0]) if errors else None
    return f"every request failed: {found[1]} {found[2] or ''}".strip() if found else None


READERS = (JsonReader(frozenset({"metadata", "benchmarks"}), _read_report),)
