"""The result of the serving clients of vLLM, SGLang and TensorRT-LLM, and its forms as JSON and in a sweep's CSV."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any

from msgspec import Struct

from benchtrail.errors import UnreadableError
from benchtrail.model.metrics import name_from_label
from benchtrail.model.record import Status
from benchtrail.model.redaction import is_secret_key
from benchtrail.readers.core.documents import identity
from benchtrail.readers.core.kinds import JsonReader, TableReader
from benchtrail.readers.core.labels import DIMENSION_NAMES, add_labels, settings, spell
from benchtrail.readers.core.run import Run, fingerprint
from benchtrail.readers.core.tables import Table
from benchtrail.readers.formats.serving_labels import (
    BULK_KEYS,
    CONTEXT_KEYS,
    DIMENSION_KEYS,
    known_figure,
    position_name,
)
from benchtrail.readers.formats.serving_settings import (
    DATASET_KEYS,
    add_server,
    dataset_dimensions,
    spell_slos,
    without_defaults,
)

VLLM, SGLANG, TRTLLM = "vllm-serve", "sglang-serve", "trtllm-serve"

_KEYS = frozenset({"completed", "duration", "total_input_tokens"})
_HEADLINE = (("requests", ".0f"), ("duration_s", ".2f"), ("input_tokens", ".0f"))
_SGLANG_KEYS = frozenset({"total_output_tokens_retokenized", "sharegpt_output_len"})  # Each version has one.
_NO_OUTPUT_BACKENDS = "embed|rerank|pooling|score"
_OUTPUT_FIGURES = {"output_tokens", "retokenized_output_tokens", "output_tokens_per_s", "peak_output_chunks_per_s"}
_INPUT_FIGURES = {"input_tokens", "input_tokens_per_s", "total_tokens_per_s", "total_input_text_tokens"}


class _Layout(Struct, frozen=True):
    """Which keys of a result are what. All results of one client and version have the same layout."""

    names: tuple[str, ...]
    figures: Callable[[dict[str, Any]], tuple[float, ...]]
    setting_keys: tuple[str, ...]
    settings: Callable[[dict[str, Any]], tuple[Any, ...]]


@lru_cache(maxsize=1024)
def _layout(keys: tuple[str, ...], types: tuple[type, ...]) -> _Layout:
    figures, setting_keys, numeric_settings = {}, [], _numeric_settings(keys)
    for key, kind in zip(keys, types, strict=True):
        # SGLang measures `concurrency`; in other results, someone has added it as a label.
        name = known_figure(key) if key != "concurrency" or _SGLANG_KEYS.intersection(keys) else None
        is_number = kind in (int, float)
        if name and is_number:
            figures[key] = name
        elif key in _KEYS:
            raise UnreadableError(f"{key} is not a number")
        elif kind in (list, dict) or key == "date" or is_secret_key(key) or name:
            continue
        elif is_number and key not in numeric_settings:
            figures[key] = name_from_label(key)
        else:
            setting_keys.append(key)
    return _Layout(tuple(figures.values()), itemgetter(*figures), tuple(setting_keys), _getter(setting_keys))


def _numeric_settings(keys: Sequence[str]) -> set[str]:
    """Any other number is a measurement. A sweep appends the parameters that it varies after `run_number`."""
    swept = keys[keys.index("run_number") :] if "run_number" in keys else ()
    return {*DIMENSION_KEYS, *CONTEXT_KEYS, *DATASET_KEYS, *DIMENSION_NAMES, *swept}


def _getter(keys: list[str]) -> Callable[[dict[str, Any]], tuple[Any, ...]]:
    return itemgetter(*keys) if len(keys) > 1 else lambda result: tuple(result[key] for key in keys)


@lru_cache(maxsize=4096, typed=True)
def _settings(
    keys: tuple[str, ...], is_sglang: bool, *values: Any
) -> tuple[dict[str, str], dict[str, str], dict[str, float]]:
    """Return dimensions, context, and the fields that turned out to be measurements."""
    fields = dict(zip(keys, values, strict=True))
    dimensions, context = settings(fields, DIMENSION_KEYS), settings(fields, CONTEXT_KEYS)
    own = {*DIMENSION_KEYS, *CONTEXT_KEYS}
    if is_sglang:
        dimensions |= dataset_dimensions(fields)
        own.update(DATASET_KEYS)
    figures: dict[str, float] = {}
    add_labels(((key, value) for key, value in fields.items() if key not in own), dimensions, context, figures)
    return dimensions, context, {known_figure(key) or key: figure for key, figure in figures.items()}


def _read_json(result: dict[str, Any]) -> Run | None:
    if spell(result.get("run_number")) == "-1":
        return None  # a sweep's warm-up
    is_sglang = not result.keys().isdisjoint(_SGLANG_KEYS)
    layout = _layout(tuple(result), tuple(map(type, result.values())))
    metrics = dict(zip(layout.names, map(float, layout.figures(result)), strict=False))
    dimensions, context, figures_in_text = _settings(layout.setting_keys, is_sglang, *layout.settings(result))
    dimensions, context = dimensions.copy(), context.copy()
    if figures_in_text:
        metrics = figures_in_text | metrics
    if server := result.get("server_info"):
        add_server(server, dimensions, context)
    if limits := result.get("goodput_slos_ms"):
        dimensions["slo_ms"] = spell_slos(limits.items())
    if "slo_attainment" in metrics and limits:
        metrics["slo_attainment_percent"] = round(100 * metrics.pop("slo_attainment"), 10)
    for position, rate in enumerate(result.get("spec_decode_per_position_acceptance_rates") or ()):
        metrics[position_name(position)] = 100.0 * rate
    if result.get("num_prompts"):
        metrics.setdefault("total_requests", float(result["num_prompts"]))
    elif errors := result.get("errors"):
        metrics.setdefault("failed_requests", float(sum(map(bool, errors))))
    is_oldest = "request_inthroughput" in result
    run = serving_run(metrics, dimensions, context, is_sglang=is_sglang, is_oldest=is_oldest, is_whole=True)
    if date := result.get("date"):
        try:
            run.time = datetime.fromisoformat(date.replace("-", "T") if len(date) == 15 else date)
        except (TypeError, ValueError):
            context["date"] = spell(date)  # `--metadata date=...` overwrites the client's own.
    return run


def _read_csv(table: Table) -> Iterator[Run]:
    if not _KEYS.issubset(table.header):
        return
    figures = {"num_prompts", *filter(known_figure, table.header)}
    others = _numeric_settings(table.header) | {"date"}
    for row in table.records():
        result: dict[str, Any] = {}
        for key, cell in row.cells.items():
            if not cell or key in BULK_KEYS or cell.startswith(("[", "{")) or key.startswith("Unnamed: "):
                continue
            is_figure = key in figures or (key not in others and table.is_number(cell))
            result[key] = table.number(cell, row.line) if is_figure else table.setting(cell)
        if not _KEYS.issubset(result):
            continue  # A note or a total under the table.
        if run := _read_json(result):
            run.line, run.text = row.line, identity(result)
            yield run


def serving_run(
    metrics: dict[str, float],
    dimensions: dict[str, str],
    context: dict[str, str],
    *,
    is_sglang: bool,
    is_oldest: bool,
    is_whole: bool,
) -> Run:
    """Build the run that every form describes. `is_whole` says that no figure is missing for being cut off."""
    if metrics.get("output_tokens") == 0 and re.search(_NO_OUTPUT_BACKENDS, dimensions.get("backend", "")):
        metrics = _without(metrics, _OUTPUT_FIGURES)
    if "output_tokens" in metrics:
        rate = "output_tokens_per_s"
    elif is_whole and (is_sglang or "total_tokens_per_s" not in metrics):
        rate = "requests_per_s"  # The console has no total rate for SGLang's embeddings, or without a tokenizer.
    else:
        rate = "total_tokens_per_s"
    headline = fingerprint(metrics, *_HEADLINE, (rate, ".2f"))
    if requests := metrics["requests"]:
        if metrics.get("input_tokens") == 0:  # They were not counted, as in SGLang's multi-turn runs.
            metrics = _without(metrics, _INPUT_FIGURES)
        for total, mean in (("input_tokens", "input_tokens_mean"), ("output_tokens", "output_tokens_mean")):
            if total in metrics:
                metrics[mean] = metrics[total] / requests
    if metrics.get("rtfx") == 0:
        del metrics["rtfx"]  # There was no audio.
    if "draft_acceptance_percent" in metrics:
        metrics["draft_acceptance_mean"] = round(metrics.pop("draft_acceptance_percent") / 100, 12)
    if is_oldest:  # vLLM 0.3 divided the whole latency, first token and all.
        metrics = {name.replace("tpot_", "latency_per_output_token_"): value for name, value in metrics.items()}
    benchmark = TRTLLM if "output_tokens_per_s_per_user" in metrics else SGLANG if is_sglang else VLLM
    status: Status = "complete" if headline else "incomplete"
    return Run(benchmark, without_defaults(dimensions), context, metrics, status, fingerprint=headline)


def _without(metrics: dict[str, float], names: Set[str]) -> dict[str, float]:
    return {name: value for name, value in metrics.items() if name not in names}


READERS = (
    JsonReader(_KEYS, _read_json, BULK_KEYS),
    TableReader("total_input_tokens", _read_csv),
)
