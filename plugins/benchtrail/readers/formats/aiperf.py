"""The summaries that genai-perf and its successor AIPerf write, as JSON and as CSV."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from benchtrail.errors import UnreadableError
from benchtrail.model.metrics import name_from_label, statistic
from benchtrail.readers.core.documents import identity
from benchtrail.readers.core.kinds import JsonReader, TableReader
from benchtrail.readers.core.labels import spell
from benchtrail.readers.core.run import MS_IN, Run, fingerprint
from benchtrail.readers.core.tables import Table

_RUN_WIDE = {
    "request_count": "requests",
    "error_request_count": "failed_requests",
    "benchmark_duration": "duration_s",
    "request_throughput": "requests_per_s",
    "goodput": "good_requests_per_s",
    "request_goodput": "good_requests_per_s",
    "output_token_throughput": "output_tokens_per_s",
    "input_token_throughput": "input_tokens_per_s",
    "effective_concurrency": "concurrency_mean",
    "total_token_throughput": "total_tokens_per_s",
    "e2e_output_token_throughput": "output_tokens_per_s_per_user",
    "output_token_throughput_per_request": "output_tokens_per_s_per_user",
    "total_isl": "input_tokens",
    "total_input_sequence_length": "input_tokens",
    "total_osl": "output_tokens",
    "total_output_sequence_length": "output_tokens",
    "total_output_tokens": "output_tokens_without_reasoning",
}
_DISTRIBUTIONS = {
    "request_latency": "latency_{}_ms",
    "time_to_first_token": "ttft_{}_ms",
    "time_to_second_token": "second_token_{}_ms",
    "time_to_first_output_token": "first_answer_token_{}_ms",
    "decode_duration": "generation_{}_ms",
    "inter_token_latency": "tpot_{}_ms",  # These tools' "ITL" is one figure a request.
    "inter_chunk_latency": "itl_{}_ms",
    "output_token_throughput_per_user": "decode_speed_{}_tokens_per_s",
    "input_sequence_length": "input_tokens_{}",
    "num_input_token": "input_tokens_{}",
    "output_sequence_length": "output_tokens_{}",
    "num_output_token": "output_tokens_{}",
}
# Where each version keeps a setting in `input_config`, which also holds API keys and is never copied whole.
_SETTINGS = {
    "model": ("endpoint.model_names", "model_names", "model", "models.items.name"),
    "endpoint_type": ("endpoint.type", "endpoint_type"),
    "streaming": ("endpoint.streaming", "streaming"),
    "concurrency": ("loadgen.concurrency", "perf_analyzer.stimulus.concurrency", "concurrency", "phases.concurrency"),
    "request_rate": ("loadgen.request_rate", "perf_analyzer.stimulus.request_rate", "request_rate", "phases.rate"),
    "dataset": ("input.file", "input.public_dataset", "input_file", "input_dataset", "datasets.path"),
    "input_length": (
        "input.prompt.input_tokens.mean",
        "input.synthetic_tokens.mean",
        "synthetic_input_tokens_mean",
        "datasets.prompts.isl.mean",
    ),
    "output_length": (
        "input.prompt.output_tokens.mean",
        "input.output_tokens.mean",
        "output_tokens_mean",
        "datasets.prompts.osl.mean",
    ),
}
_BULK = frozenset({"telemetry_data", "telemetry_stats", "input_config"})


def _read_json(summary: dict[str, Any]) -> Run | None:
    metrics: dict[str, float] = {}
    for key, block in summary.items():
        if type(block) is dict and "unit" in block:
            add_figures(key, block, metrics)
    errors = summary.get("error_summary") or ()
    if not (metrics or errors):
        return None
    if errors:
        metrics.setdefault("failed_requests", float(sum(error["count"] for error in errors)))
    run = summary_run(metrics, is_aiperf="error_summary" in summary or "aiperf_version" in summary)
    run.dimensions = _dimensions(summary.get("input_config") or {})
    if "latency_mean_ms" in metrics:
        # AIPerf writes the summary again under phases/, with other keys around the same figures.
        run.text = identity([summary["request_latency"], summary.get("request_throughput")])
    if version := spell(summary.get("aiperf_version")):
        run.context["client_version"] = version
    if summary.get("start_time"):
        run.time = datetime.fromisoformat(summary["start_time"])
    if metrics.get("requests") == 0 and errors:
        # Only the kind of error: a server's message can quote the API key that it refused.
        details = errors[0].get("error_details") or {}
        run.error = f"every request failed: {details.get('code') or ''} {details.get('type') or ''}".strip(": ")
    elif summary.get("was_cancelled") or summary.get("is_complete") is False:
        run.status, run.error = "incomplete", spell(summary.get("incomplete_reason")) or "the run was cancelled"
    return run


def add_figures(key: str, block: dict[str, Any], metrics: dict[str, float]) -> None:
    names, scale = _names(key, block["unit"], tuple(block))
    for name, value in zip(names, block.values(), strict=False):
        if name and value is not None:
            metrics[name] = value * scale


@lru_cache(maxsize=2048)
def _names(key: str, unit: str | None, spellings: tuple[str, ...]) -> tuple[tuple[str | None, ...], float]:
    """Return our name for each statistic of a metric, and the factor that leads to our unit."""
    template = _DISTRIBUTIONS.get(key) or _RUN_WIDE.get(key) or ""
    scale = 1.0
    if template.endswith("_ms") or template == "duration_s":
        if unit not in MS_IN:
            raise UnreadableError(f"{key} is in {unit!r}, which is no unit of time that benchtrail knows")
        scale = MS_IN[unit] / MS_IN[template.rpartition("_")[2]]
    names: list[str | None] = []
    for spelling in spellings:
        stat = statistic(spelling)
        if spelling == "count" and scale == 1:
            names.append(name_from_label(f"{key} count"))
        elif key.endswith("_timestamp") or not (stat or spelling == "sum"):
            names.append(None)
        elif stat and ("{}" in template or (template and stat == "mean")):
            names.append(template.format(stat))
        else:
            own_unit = template.rpartition("_")[2] if scale != 1 else unit or ""
            is_alone = len(spellings) == 2
            names.append(name_from_label(f"{key} {'' if is_alone else stat or spelling} {own_unit}"))
    return tuple(names), scale


def _dimensions(config: dict[str, Any]) -> dict[str, str]:
    dimensions = {}
    for name, paths in _SETTINGS.items():
        for path in paths:
            values = [value for value in _at(config, path.split(".")) if value not in (None, 0, -1, "")]
            if values:
                dimensions[name] = ",".join(map(spell, values))
                break
    if "dataset" in dimensions:
        dimensions.pop("input_length", None)  # The default for made-up prompts is written all the same.
    return dimensions


def _at(value: Any, path: list[str]) -> list[Any]:
    if type(value) is list:
        items = (
            item for item in value if type(item) is not dict or "warmup" not in (item.get("name"), item.get("kind"))
        )
        return [found for item in items for found in _at(item, path)]
    if type(value) is dict:
        return _at(value[path[0]], path[1:]) if path and path[0] in value else []
    return [] if path else [value]


def _read_csv(table: Table) -> Iterator[Run]:
    for line, blocks in _summaries(table):
        metrics: dict[str, float] = {}
        for key, block in blocks.items():
            add_figures(key, block, metrics)
        if "requests_per_s" in metrics or "failed_requests" in metrics:
            run = summary_run(metrics, is_aiperf="duration_s" in metrics or "failed_requests" in metrics)
        elif "latency_mean_ms" in metrics and "latency_p99_ms" in metrics:
            run = summary_run(metrics, is_aiperf="latency_std_ms" in metrics)  # cut before its second table
        else:
            continue
        run.line, run.text = line, identity(blocks)
        yield run


def _summaries(table: Table) -> Iterator[tuple[int, dict[str, dict[str, Any]]]]:
    """Yield each summary in the shape of the JSON file. Telemetry and time slices are passed over."""
    blocks: dict[str, dict[str, Any]] = {}
    header: list[str] = []
    columns: dict[str, int] = {}
    first_line = table.rows[0][0]
    for line, cells in table.rows:
        if "metric" in map(str.lower, cells):
            header = [cell.lower() for cell in cells]
            is_other = any(title.startswith(("gpu", "timeslice", "endpoint")) for title in header)
            titles = ["avg" if title == "value" else title for title in header]
            columns = {title: at for at, title in enumerate(titles) if statistic(title) or title == "sum"}
            columns = {} if is_other else columns
            if len(columns) > 1 and blocks:
                yield first_line, blocks
                blocks, first_line = {}, line
        elif any(table.is_number(cells[at]) for at in columns.values() if at < len(cells)):
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise UnreadableError(f"line {line} has {len(cells)} cells, and its header {len(header)}")
            key, unit = key_and_unit(cells[header.index("metric")])
            blocks[key] = {"unit": unit, **{title: table.number(cells[at], line) for title, at in columns.items()}}
    yield first_line, blocks


@lru_cache(maxsize=1024)
def key_and_unit(label: str) -> tuple[str, str]:
    """The unit is the last bracket, as in `HTTP Waiting (TTFB) (ms)`."""
    title, _, unit = label[:-1].rpartition("(") if label.endswith(")") else (label, "", "")
    return re.sub(r"\W+", "_", title.lower()).strip("_"), unit


def summary_run(metrics: dict[str, float], is_aiperf: bool) -> Run:
    if metrics.get("failed_requests") and "requests_per_s" not in metrics:
        metrics.setdefault("requests", 0.0)
    headline = fingerprint(metrics, ("requests_per_s", ".2f"), ("latency_mean_ms", ".2f"), ("latency_p99_ms", ".2f"))
    if metrics.get("requests") == 0:
        headline = fingerprint(metrics, ("failed_requests", ".0f"))
    run = Run("aiperf" if is_aiperf else "genai-perf", metrics=metrics, fingerprint=headline)
    if "requests_per_s" not in metrics and metrics.get("requests") != 0:
        run.status = "incomplete"
    return run


READERS = (
    JsonReader(frozenset({"request_throughput", "request_latency"}), _read_json, _BULK),
    JsonReader(frozenset({"error_summary", "input_config"}), _read_json, _BULK),
    TableReader("Metric", _read_csv, sign="Request ", any_case=True),
)
