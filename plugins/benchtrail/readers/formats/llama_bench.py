"""llama.cpp's `llama-bench`, as JSON, JSON Lines, CSV and Markdown. Each test is one run."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from benchtrail.errors import UnreadableError
from benchtrail.readers.core.kinds import Finding, JsonReader, LogReader, Start, TableReader, Tests
from benchtrail.readers.core.labels import add_labels, settings
from benchtrail.readers.core.run import Run, to_ms
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.core.tables import Table
from benchtrail.readers.formats.llama_cpp import (
    DEFAULTS,
    cells,
    chosen_settings,
    lines_below,
    object_in_log,
    tests_to_come,
)

BENCHMARK = "llama-bench"

_HEADER, _FIRST_KEY = b"| model ", b'"build_commit": '
_FIGURES = ("n_prompt", "n_gen", "avg_ts", "stddev_ts", "avg_ns", "stddev_ns")
_CONTEXT = {"build_commit": "commit", "build_number": "build_number"} | {
    key: key for key in ("cpu_info", "gpu_info", "backends", "model_type")
}
_COLUMNS = {
    "model": "model_filename",  # The table has only the model's type.
    "backend": "backends",
    "threads": "n_threads",
    "ngl": "n_gpu_layers",
    "sm": "split_mode",
    "nkvo": "no_kv_offload",
    "fa": "flash_attn",
    "mmap": "use_mmap",
    "dio": "use_direct_io",
    "lm": "load_mode",
    "embd": "embeddings",
    "nopo": "no_op_offload",
    "noh": "no_host",
    "dev": "devices",
    "ts": "tensor_split",
    "ot": "tensor_buft_overrides",
    "fitt": "fit_target",
    "fitc": "fit_min_ctx",
}
_KNOWN_COLUMNS = {*DEFAULTS, *_COLUMNS.values(), "size", "params", "test", "t/s"}
_TEST = r"(?=pp|tg)(?:pp ?(\d+))?\+?(?:tg ?(\d+))?(?: ?@ ?(?:d|pp)(\d+))?"
_RATE = r"(\d+\.\d+) *[^\d\s]{1,2} *(\d+\.\d+)"  # A Windows console spells ± in other ways.
_FAILURE = (
    r"(?:main|llama_bench): (error: failed to (?:load model '|create context with model '|run (?:prompt|gen|depth)).*)"
)
_TOO_LONG = "the table's end is lost among other output: keep llama-bench's stderr out of this file"


def _test_run(fields: dict[str, Any]) -> Run:
    prompt, generated, rate = int(fields["n_prompt"]), int(fields["n_gen"]), float(fields["avg_ts"])
    dimensions = settings(fields, {"model_filename": "model"}) | chosen_settings(fields)
    dimensions |= {"input_length": str(prompt), "output_length": str(generated)}
    counted = "total" if prompt and generated else "input" if prompt else "output"
    run = Run(BENCHMARK, dimensions, settings(fields, _CONTEXT), {f"{counted}_tokens_per_s": rate})
    run.fingerprint = f"{prompt} {generated} {dimensions.get('n_depth')} {rate:.2f} {float(fields['stddev_ts']):.2f}"
    return run


def _read_result(result: dict[str, Any]) -> Run:
    run = _test_run(result)
    run.metrics["latency_mean_ms"] = to_ms(float(result["avg_ns"]), "ns")
    if result["stddev_ns"]:  # One repetition has no spread.
        run.metrics["latency_std_ms"] = to_ms(float(result["stddev_ns"]), "ns")
    if time := result.get("test_time"):
        run.time = datetime.fromisoformat(time)
    return run


def _read_csv(table: Table) -> Iterator[Run]:
    if not {*_FIGURES} <= {*table.header}:
        return
    for row in table.records():
        numeric = [key for key, cell in row.cells.items() if key in DEFAULTS and table.is_number(cell)]
        result: dict[str, Any] = row.cells | {
            key: table.number(row.cells[key], row.line) for key in (*_FIGURES, *numeric)
        }
        if lacking := [key for key in (*_FIGURES, "model_filename") if result.get(key, "-") in (None, "")]:
            raise UnreadableError(f"line {row.line} has no {lacking[0]}")
        try:
            run = _read_result(result)
        except ValueError as error:
            raise UnreadableError(f"line {row.line}: {result['test_time']!r} is no ISO 8601 time") from error
        run.line, run.text = row.line, row.text
        yield run


def _read_markdown(spot: Spot) -> Tests | Start | None:
    header = [_COLUMNS.get(cell, cell) for cell in cells(spot.rest)]
    if header[-2:] != ["test", "t/s"]:
        return None
    runs: list[Run] = []
    table, build = [spot.rest], {}
    for number, line in lines_below(spot, spot.prefix):
        if line.startswith("| model "):
            break
        if footer := re.fullmatch(r"build: (\w+) \((\d+)\)", line):
            build = {"commit": footer[1], "build_number": footer[2]}
            break
        if len(row := cells(line)) == len(header) and (found := _row_run(dict(zip(header, row, strict=True)))):
            found.line = number
            runs.append(found)
            table.append(line)
    else:
        if runs and not spot.ran_out:
            runs.append(Run(BENCHMARK, status="incomplete", error=_TOO_LONG, line=number + 1))
    text = repr((table, build)).encode()  # One row's two figures can well repeat from night to night.
    for run in runs:
        run.context, run.text = run.context | build, text
    if runs:
        return Tests(runs, None if build or runs[-1].error else tests_to_come(BENCHMARK))
    # A pipe holds the header back until the program ends, so it may follow the error that ended it.
    return None if re.search(_FAILURE.encode() + rb"\s*\Z", spot.before) else Start(Run(BENCHMARK))


def _row_run(row: dict[str, str]) -> Run | None:
    test, rate = re.fullmatch(_TEST, row["test"]), re.fullmatch(_RATE, row["t/s"])
    if not test or not rate:
        return None
    stated = {"n_prompt": test[1] or 0, "n_gen": test[2] or 0, "n_depth": test[3]}
    run = _test_run(row | stated | {"avg_ts": rate[1], "stddev_ts": rate[2]})
    run.dimensions |= settings(row, {"size": "model_size"})  # It tells two files of one type apart.
    # A column appears because the user set it, so one that we do not know is a setting too.
    add_labels([(key, cell) for key, cell in row.items() if key not in _KNOWN_COLUMNS], run.dimensions, run.context)
    return run


def _read_failure(spot: Spot) -> Run | None:
    found = spot.is_whole and re.search(_FAILURE, spot.prefix[-20:] + spot.rest)
    return Run(BENCHMARK, status="failed", error=found[1].strip()) if found else None


def _read_log(spot: Spot) -> Finding | None:
    if spot.marker == _HEADER:
        return _read_markdown(spot)
    return object_in_log(spot, _read_result) if spot.marker == _FIRST_KEY else _read_failure(spot)


READERS = (
    JsonReader(frozenset(_FIGURES), _read_result),
    TableReader("avg_ts", _read_csv),
    LogReader((_HEADER, _FIRST_KEY, b": error: failed to "), _read_log),
)
