"""TensorRT-LLM's `[BENCHMARK]` tools: gptManagerBenchmark, gptSessionBenchmark and benchmarks/python."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import isfinite

from benchtrail.model.metrics import name_from_label, statistic
from benchtrail.readers.core.kinds import LogReader, Start, TableReader
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.core.tables import Table

_TAG = "[BENCHMARK]"
_COMMAND = b"Benchmark --"
_PROGRAMS = {"gptManager": "trtllm-gpt-manager", "gptSession": "trtllm-gpt-session"}

_MANAGER_FIGURES = {
    "num_samples": "requests",
    "num_samples(ms)": "requests",
    "num_error_samples": "failed_requests",
    "total_latency(ms)": "duration_ms",
    "seq_throughput(seq/sec)": "requests_per_s",
    "token_throughput(token/sec)": "output_tokens_per_s",
    "avg_acceptance_rate(tokens/decoding steps)": "acceptance_length_mean",
}
_MANAGER_DISTRIBUTIONS = {
    "sequence_latency(ms)": "latency_{}_ms",
    "time_to_first_token(ms)": "ttft_{}_ms",
    "inter_token_latency(ms)": "tpot_{}_ms",
    "request_queueing_latency(ms)": "queue_{}_ms",
}

_BATCH_DIMENSIONS = {
    "model_name": "model",
    "world_size": "gpus",
    "precision": "dtype",
    "quantization": "quantization",
    "batch_size": "batch_size",
    "input_length": "input_length",
    "output_length": "output_length",
    "gpu_weights_percent": "gpu_weights_percent",
}
_BATCH_CONTEXT = (
    "engine_dir",
    "num_heads",
    "num_kv_heads",
    "num_layers",
    "hidden_size",
    "vocab_size",
    "compute_cap",
)
_BATCH_FIGURES = {
    "latency(ms)": "latency_mean_ms",
    "percentile95(ms)": "latency_p95_ms",
    "percentile99(ms)": "latency_p99_ms",
    "tokens_per_sec": "output_tokens_per_s",
    "tokensPerSec": "output_tokens_per_s",
    "generation_time(ms)": "generation_mean_ms",
    "total_generated_tokens": "generation_tokens",
    "generation_tokens_per_second": "generation_tokens_per_s",
    "generationTokensPerSec": "session_generation_tokens_per_s",
    "gpu_peak_mem(gb)": "peak_gpu_memory_gb",
    "build_time(s)": "build_time_s",
}


def _read_log(spot: Spot) -> Run | Start | None:
    if spot.marker == _COMMAND:  # The tools announce nothing, but a shell may have echoed their command.
        benchmark = _PROGRAMS.get(spot.prefix[-10:])
        return Start(Run(benchmark), is_tentative=True) if benchmark else None
    return _read_batch_line(spot) if " batch_size " in spot.rest else _read_manager_block(spot)


def _read_batch_line(spot: Spot) -> Run | None:
    """One line of alternating keys and values tells of one batch size."""
    words = spot.rest.split()[1:]
    fields = dict(zip(words[::2], words[1::2], strict=False))
    if "input_length" not in fields:
        return None
    is_python = words[0] != "batch_size"
    # The C++ tool prints two decimals; the Python tool rounds, so nothing proves its last figure whole.
    if not next(spot.lines("", whole="$^" if is_python else r"\.\d\d$|N/A$"), None):
        fields.pop(words[-2] if len(words) % 2 == 0 else "", None)
    run = Run("trtllm-python" if is_python else "trtllm-gpt-session", full=False)
    for key, value in fields.items():
        if value == "None" or (key, value) in (("gpu_weights_percent", "1.0"), ("build_time(s)", "0")):
            continue
        if key in _BATCH_DIMENSIONS:
            run.dimensions[_BATCH_DIMENSIONS[key]] = value
        elif key in _BATCH_CONTEXT:
            run.context[key] = value
        else:
            with suppress(ValueError):
                run.metrics[_BATCH_FIGURES.get(key) or name_from_label(key)] = float(value)
    if "model" not in run.dimensions and "engine_dir" in run.context:
        run.dimensions["model"] = run.context["engine_dir"]  # Later versions name the model no other way.
    if fields.get("latency(ms)") == "N/A":
        run.status, run.error, run.metrics = "failed", "out of memory (latency N/A)", {}
    elif "latency_mean_ms" not in run.metrics:
        run.status = "incomplete"
    return run


def _read_manager_block(spot: Spot) -> Run | None:
    figures: dict[str, float] = {}
    strays = 0
    for number, line in enumerate(spot.lines(spot.prefix, whole=r"\.\d\d$"), 1):
        label, _, value = line.strip().removeprefix(_TAG).strip().rpartition(" ")
        if not line.lstrip().startswith(_TAG):
            strays += bool(line.strip())
            if strays > 3:
                break
            continue
        label = label.strip()
        # `num_samples` comes twice in one run, both times ahead of the duration.
        is_repeat = label in figures and (label != "num_samples" or "total_latency(ms)" in figures)
        if is_repeat or "batch_size" in label or not re.fullmatch(r"-?(\d+\.?\d*(e[+-]?\d+)?|nan|inf)", value):
            break
        figures[label], spot.taken, strays = float(value), number, 0
    return _manager_run(figures) if figures.keys() & _MANAGER_FIGURES.keys() else None


def _read_manager_csv(table: Table) -> Iterator[Run]:
    for row in table.records():
        figures = {}
        for label, cell in row.cells.items():
            is_own = _manager_name(label) != name_from_label(label)
            if (is_own or re.fullmatch(r"-?[\d.,]+", cell)) and (figure := table.number(cell, row.line)) is not None:
                figures[label] = figure
        run = _manager_run(figures)
        run.line = row.line
        yield run


@lru_cache(maxsize=256)
def _manager_name(label: str) -> str:
    spelling, _, family = label.partition("_")
    if family in _MANAGER_DISTRIBUTIONS and (stat := statistic(spelling)):
        return _MANAGER_DISTRIBUTIONS[family].format(stat)
    return _MANAGER_FIGURES.get(label) or name_from_label(label)


def _manager_run(figures: dict[str, float]) -> Run:
    metrics = {_manager_name(label): value for label, value in figures.items() if isfinite(value)}
    run = Run("trtllm-gpt-manager", metrics=metrics, text=repr(figures).encode())
    if "duration_ms" in metrics:
        metrics["duration_s"] = round(metrics.pop("duration_ms") / 1000, 10)
    if {"duration_s", "requests_per_s", "output_tokens_per_s"} <= metrics.keys():
        # The console prints two decimals and the CSV six digits: these are the digits that both have.
        names = ("duration_s", "output_tokens_per_s", "latency_mean_ms")
        run.fingerprint = " ".join(f"{round(metrics.get(name, 0), 2):.4g}" for name in ("requests", *names))
    elif metrics.get("requests") != 0:
        run.status = "incomplete"
    run.full = "latency_p99_ms" in metrics
    return run


READERS = (
    LogReader((_TAG.encode(), _COMMAND), _read_log),
    TableReader("seq_throughput(seq/sec)", _read_manager_csv),
)
