"""llama.cpp's `llama-batched-bench`, as a table or JSON Lines. Each row is one batch."""

import re
from typing import Any

from benchtrail.readers.core.kinds import JsonReader, LogReader, Start, Tests
from benchtrail.readers.core.labels import settings
from benchtrail.readers.core.run import Run, fingerprint, to_ms
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.formats.llama_cpp import cells, chosen_settings, lines_below, object_in_log, tests_to_come

BENCHMARK = "llama-batched-bench"

# Here `pp` is the prompt's length, not pipeline parallelism.
_LOAD = {"pp": "input_length", "tg": "output_length", "pl": "batch_size"}
_SECONDS = {"t_pp": "ttft_mean_ms", "t_tg": "generation_mean_ms", "t": "latency_mean_ms"}
_RATES = {"speed_pp": "prefill_tokens_per_s", "speed_tg": "generation_tokens_per_s", "speed": "total_tokens_per_s"}
_COLUMNS = {
    "PP": "pp", "TG": "tg", "B": "pl", "N_KV": "n_kv", "T_PP s": "t_pp", "S_PP t/s": "speed_pp",
    "T_TG s": "t_tg", "S_TG t/s": "speed_tg", "T s": "t", "S t/s": "speed",
}  # fmt: skip


def _read_result(result: dict[str, Any]) -> Run:
    metrics = {name: to_ms(float(result[key]), "s") for key, name in _SECONDS.items()}
    metrics |= {name: float(result[key]) for key, name in _RATES.items()}
    # With no prompt or nothing to generate, that phase's figures are only the clock's own cost.
    if not int(result["pp"]):
        del metrics["ttft_mean_ms"], metrics["prefill_tokens_per_s"]
    if not int(result["tg"]):
        del metrics["generation_mean_ms"], metrics["generation_tokens_per_s"]
    headline = fingerprint(metrics, ("latency_mean_ms", ".0f"), ("total_tokens_per_s", ".2f"))
    return Run(BENCHMARK, settings(result, _LOAD) | chosen_settings(result), metrics=metrics, fingerprint=headline)


def _read_table(spot: Spot) -> list[Run] | Tests | Start | None:
    start = re.search(r"\| *PP *\|", spot.prefix)
    if not start or cells(spot.prefix[start.start() :] + spot.rest) != list(_COLUMNS):
        return None
    stated = _settings_above(spot)
    runs: list[Run] = []
    for number, line in lines_below(spot, spot.prefix[: start.start()]):
        if "N_KV" in line:
            break
        if runs and "llama_perf_context_print" in line:  # its last words, where stderr is kept
            return runs
        if line.endswith("llama_decode() failed"):
            return [*runs, Run(BENCHMARK, status="failed", error="llama_decode() failed", line=number)]
        row = cells(line)
        if len(row) == len(_COLUMNS) and all(re.fullmatch(r"\d+(\.\d+)?|-?nan|inf", cell) for cell in row):
            run = _read_result(stated | dict(zip(_COLUMNS.values(), row, strict=True)))
            run.line, run.text = number, repr(row).encode()
            runs.append(run)
    return Tests(runs, tests_to_come(BENCHMARK)) if runs else Start(Run(BENCHMARK, chosen_settings(stated)))


def _settings_above(spot: Spot) -> dict[str, str]:
    since_last_table = spot.before.rpartition(spot.marker)[2].decode(errors="replace")
    lines = re.findall(r"n_kv_max = .*", since_last_table)
    return dict(re.findall(r"(\w+) = (-?\d+)", lines[-1])) if lines else {}


READERS = (
    JsonReader(frozenset({*_LOAD, *_SECONDS, *_RATES}), _read_result),
    LogReader((b" N_KV ",), _read_table),
    LogReader((b'"n_kv_max": ',), lambda spot: object_in_log(spot, _read_result)),
)
