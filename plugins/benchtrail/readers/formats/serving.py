"""The result of the serving clients of vLLM, SGLang and TensorRT-LLM: on the console, as JSON, in a sweep's CSV."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any

from msgspec import Struct

from benchtrail.errors import UnreadableError
from benchtrail.model.metrics import name_from_label
from benchtrail.model.record import Status
from benchtrail.model.redaction import is_secret_key
from benchtrail.model.workloads import gpu_count
from benchtrail.readers.core.documents import identity
from benchtrail.readers.core.kinds import JsonReader, Note, TableReader
from benchtrail.readers.core.labels import DIMENSION_NAMES, add_labels, settings, spell, spell_cell
from benchtrail.readers.core.run import Run, fingerprint, to_ms
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.core.tables import Table
from benchtrail.readers.formats.serving_labels import (
    BULK_KEYS,
    CONTEXT_KEYS,
    DATASET_KEYS,
    DIMENSION_KEYS,
    SERVER_CONTEXT,
    SERVER_DIMENSIONS,
    known_figure,
    position_name,
    row_meaning,
)

VLLM, SGLANG, TRTLLM = "vllm-serve", "sglang-serve", "trtllm-serve"

BANNER = b"Serving Benchmark Result"
FIRST_ROW = b"Successful requests:"  # vLLM 0.3 has no banner, and people cut it off.
TRAFFIC = b"Traffic request rate:"

_KEYS = frozenset({"completed", "duration", "total_input_tokens"})
_TRAILING_UNITS = {"s": " (s)", "ms": " (ms)", "requests/s": " (req/s)", "tokens/s": " (tok/s)"}
_HEADLINE = (("requests", ".0f"), ("duration_s", ".2f"), ("input_tokens", ".0f"))


def read_console(spot: Spot) -> Run | None:
    rows: dict[str, str] = {}
    metrics: dict[str, float] = {}
    dimensions: dict[str, str] = {}
    has_banner, is_oldest, taken, strays = spot.marker == BANNER, False, 1, 0
    for number, line in enumerate(spot.lines(spot.prefix.rstrip("= "), whole=r"^=+$|\.\d\d(?: m?s)?$"), 1):
        label, _, value = line.rpartition(":")
        label, value = label.strip(), value.strip()
        if not label:
            if number > 1 and value.startswith("====="):
                break
            strays += number > 1 and value[:1] not in ("", "-")
            continue
        figure, _, unit = value.partition(" ")
        if unit in _TRAILING_UNITS:
            label, value, is_oldest = label + _TRAILING_UNITS[unit], figure, is_oldest or not has_banner
        name, is_setting = row_meaning(label)
        if label in rows or strays > 20 or (is_setting and "duration_s" in metrics):
            break  # The block has no closing line, and this belongs to what follows.
        if is_setting:
            dimensions |= {name: text} if (text := spell_cell(value)) else {}
        elif strays and name == name_from_label(label):
            continue  # Another process wrote here, so unknown labels may be its own.
        else:
            try:
                metrics[name] = float(value)
            except ValueError:
                strays += bool(value) and value != "N/A"
                continue
        rows[label], taken = value, number
    if "requests" not in metrics or not (has_banner or "ttft_mean_ms" in metrics):
        return None  # Home-made tools borrow the banner, and SGLang's offline benchmark the rows.
    spot.taken = taken
    is_sglang = "backend" in dimensions or "retokenized_output_tokens" in metrics
    run = _serving_run(metrics, dimensions, {}, is_sglang, is_oldest)
    run.text = repr(rows).encode()
    return run


def read_first_console(spot: Spot) -> Run | None:
    """Up to vLLM 0.3.0 the client printed five lines, in seconds."""
    rate = re.fullmatch(r"Throughput: (\d+\.\d+) requests/s\s*", spot.rest)
    duration = rate and re.search(rb"Total time: (\d+\.\d+) s\s*$", spot.before)
    if not rate or not duration:
        return None
    metrics = {"duration_s": float(duration[1]), "requests_per_s": float(rate[1])}
    for per, seconds in spot.rows(r"Average latency( per token| per output token|): (\d+\.\d+) s", whole=" s$"):
        metrics[f"latency{per.replace(' ', '_')}_mean_ms"] = to_ms(float(seconds), "s")
    return Run(VLLM, metrics=metrics, full=False) if "latency_mean_ms" in metrics else None


def read_traffic(spot: Spot) -> Note:
    """The load, which older blocks do not repeat and newer ones round."""
    note = Note()
    for _, line in zip(range(3), spot.lines(spot.prefix, whole="$^"), strict=False):
        label, _, value = line.partition(":")
        name, is_setting = row_meaning(label)
        if is_setting and (text := spell_cell(value.strip().removesuffix(" RPS."))):
            note.dimensions[name] = text
    return note


def requested_lengths(arguments: dict[str, Any]) -> dict[str, str]:
    """The clients state lengths for every dataset, and only the chosen one's apply."""
    dataset = str(arguments.get("dataset_name")).partition("-")[0].replace("image", "random")
    names = {f"{dataset}_input_len": "input_length", f"{dataset}_output_len": "output_length"}
    return settings(arguments, names | {"input_len": "input_length", "output_len": "output_length"})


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
        name = known_figure(key) if key != "concurrency" or "sharegpt_output_len" in keys else None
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
def _settings(keys: tuple[str, ...], *values: Any) -> tuple[dict[str, str], dict[str, str]]:
    fields = dict(zip(keys, values, strict=True))
    dimensions, context = settings(fields, DIMENSION_KEYS), settings(fields, CONTEXT_KEYS)
    own = {*DIMENSION_KEYS, *CONTEXT_KEYS}
    if "sharegpt_output_len" in fields:
        dimensions |= requested_lengths(fields)
        own.update(DATASET_KEYS)
    add_labels(((key, value) for key, value in fields.items() if key not in own), dimensions, context)
    return dimensions, context


def _server_dimensions(server: dict[str, Any]) -> dict[str, str]:
    return settings(server, SERVER_DIMENSIONS) | ({"dp_attention": "true"} if server.get("enable_dp_attention") else {})


def _read_json(result: dict[str, Any]) -> Run:
    layout = _layout(tuple(result), tuple(map(type, result.values())))
    metrics = dict(zip(layout.names, map(float, layout.figures(result)), strict=False))
    dimensions, context = _settings(layout.setting_keys, *layout.settings(result))
    dimensions, context = dimensions.copy(), context.copy()
    if server := result.get("server_info"):
        servers = [*(server.get("decode") or [server]), *(server.get("prefill") or ())]  # if disaggregated
        dimensions |= _server_dimensions(servers[0])
        context |= settings(servers[0], SERVER_CONTEXT)
        if len(servers) > 1 and all(counts := [gpu_count(_server_dimensions(one)) or 0 for one in servers]):
            dimensions.setdefault("gpus", spell(sum(counts)))
    for position, rate in enumerate(result.get("spec_decode_per_position_acceptance_rates") or ()):
        metrics[position_name(position)] = 100.0 * rate
    if result.get("num_prompts"):
        metrics.setdefault("total_requests", float(result["num_prompts"]))
    elif errors := result.get("errors"):
        metrics.setdefault("failed_requests", float(sum(map(bool, errors))))
    is_sglang = "retokenized_output_tokens" in metrics
    run = _serving_run(metrics, dimensions, context, is_sglang, is_oldest="request_inthroughput" in result)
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
        run = _read_json(result)
        run.line, run.text = row.line, identity(result)
        yield run


def _serving_run(
    metrics: dict[str, float], dimensions: dict[str, str], context: dict[str, str], is_sglang: bool, is_oldest: bool
) -> Run:
    rate = "output_tokens_per_s" if "output_tokens" in metrics else "total_tokens_per_s"  # Embeddings have no output.
    headline = fingerprint(metrics, *_HEADLINE, (rate, ".2f"))
    if requests := metrics["requests"]:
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


def without_defaults(dimensions: dict[str, str]) -> dict[str, str]:
    if dimensions.get("burstiness") == "1":
        del dimensions["burstiness"]  # Versions that do not state it mean the same.
    return dimensions


READERS = (
    JsonReader(_KEYS, _read_json, BULK_KEYS),
    TableReader("total_input_tokens", _read_csv),
)
