"""trtllm-bench's console output: the start of a run, a refused command line, and four report layouts."""

import re
from contextlib import suppress
from functools import lru_cache
from math import inf, isclose

from benchtrail.model.record import Status
from benchtrail.readers.core.kinds import LogReader, Note, Start
from benchtrail.readers.core.run import Run, fingerprint
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.formats.trtllm_bench_labels import (
    BLANK,
    FIGURE,
    RULE,
    SETTING,
    STATISTIC,
    TITLE,
    UNKNOWN,
    meaning,
)

BENCHMARK = "trtllm-bench"

_START = b"Preparing to run "
_USAGE = b"Usage: trtllm-bench"
_BACKEND = b" BACKEND"
_AUTODEPLOY_LOGGER = b"AUTO-DEPLOY]"
# People paste any part of a report, so it may open at any of these.
_OPENINGS = (
    b"ENGINE DETAILS",
    _BACKEND,
    b"REQUEST DETAILS",
    b"WORLD + RUNTIME",
    b"PERFORMANCE OVERVIEW",
    b"GENERAL OVERVIEW",
    b"Number of requests:",
    b"Request Throughput (req/sec):",
    b"Token Throughput (tokens/sec):",
    b"Total Token Throughput (tokens/sec):",
    b"Total Output Throughput (tokens/sec):",
)
# Four decimals are all there are, except on the rows that the oldest layout prints unrounded.
_WHOLE_LINE = r"^=+$|^(?!.*(?:seconds|^Token Throughput|req/sec|Length)).*\.\d{4}$"
# Up to 1.2 the report of an AutoDeploy run is titled PYTORCH BACKEND.
_AUTODEPLOY = {"backend": "_autodeploy"}
_BEFORE_FIGURES = ("MACHINE DETAILS", "REQUEST DETAILS", "WORLD + RUNTIME INFORMATION", "GENERAL OVERVIEW")
_LAST_SECTIONS = ("DATASET DETAILS", "STATISTICS", "STREAMING STATISTICS", "ACCEPTANCE BREAKDOWN")
_DIMENSIONS = ("model", "backend", "dtype", "kv_cache_dtype", "quantization", "tp", "pp", "ep")
_HEADLINE = (("requests_per_s", ".4f"), ("output_tokens_per_s", ".4f"), ("duration_s", ".7f"))
# Name: (its name as a ratio of means, the metric above the line if it is not 1, the one below)
_RATIOS_OF_MEANS = {
    "output_tokens_per_s_per_user": ("pooled_output_tokens_per_s_per_user", "output_tokens_mean", "latency_mean_ms"),
    "decode_speed_mean_tokens_per_s": ("pooled_decode_speed_tokens_per_s", "", "tpot_mean_ms"),
}


def _read(spot: Spot) -> Run | Start | Note | None:
    if spot.marker == _AUTODEPLOY_LOGGER:
        spot.taken = 0  # The line may also tell of a crash.
        return Note(_AUTODEPLOY)
    if spot.marker == _START:
        return _read_start(spot)
    if spot.marker == _USAGE:
        return _read_usage_error(spot)
    return _read_report(spot)


def _read_start(spot: Spot) -> Start | None:
    command = re.match(r"Preparing to run (\w+) benchmark\.\.\.\s*$", spot.rest)
    if not command:
        return None
    run = Run(BENCHMARK, context={"command": command[1], **_banner_version(spot)}, time=spot.time())
    echoed = spot.before.rpartition(_START)[2].rpartition(b"trtllm-bench ")[2]
    return Start(run, overrules=_AUTODEPLOY if re.search(rb"--backend[ =]+\W?_?autodeploy", echoed) else {})


def _read_usage_error(spot: Spot) -> Start | None:
    """A refused command line is a start that has failed already."""
    for number, line in zip(range(6), spot.lines(spot.prefix, whole="."), strict=False):
        if line.lstrip().startswith("Error: "):
            spot.taken = number + 1
            return Start(Run(BENCHMARK, context=_banner_version(spot), error=line.strip()))
    return None


def _banner_version(spot: Spot) -> dict[str, str]:
    versions = re.findall(rb"TensorRT.LLM version: ([\w.+]+)", spot.before)
    return {"version": versions[-1].decode()} if versions else {}


def _read_report(spot: Spot) -> Run | None:
    prefix = spot.prefix
    if spot.marker == _BACKEND:
        prefix = prefix.rstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ_")
        if spot.rest.rstrip() != " BACKEND":  # as in `WAITING ON BACKEND...`
            return None
    rows: dict[str, str] = {}  # by label, as printed
    metrics: dict[str, float] = {}
    settings: dict[str, str] = {}
    section = ""
    # A rule that stands under no title closes the report, unless another title follows.
    titled = closed = strayed = False
    for number, line in enumerate(spot.lines(prefix.rstrip("= "), _WHOLE_LINE), 1):
        if not line:
            continue
        label, _, value = line.partition(":")
        kind, name = meaning(label)
        if kind == BLANK:
            continue
        if kind == RULE:
            titled, closed = False, not titled
            if closed and section in _LAST_SECTIONS:
                break
            continue
        if label in rows or (closed and kind != TITLE):
            break
        if kind == FIGURE:
            try:  # noqa: SIM105 (`suppress` would double the cost of a row)
                metrics[name] = float(value)
            except ValueError:
                pass  # N/A, or the X.XX of a published copy
        elif kind == SETTING:
            if "requests_per_s" in metrics and name != "dataset_path":
                break
            settings[name] = value.strip()
        elif kind == TITLE:
            if "requests_per_s" in metrics and name in _BEFORE_FIGURES:
                break
            if name.endswith(("ENGINE DETAILS", " BACKEND")):
                if rows:
                    break
                settings["backend"] = "tensorrt" if name == "ENGINE DETAILS" else name.split()[0].lower()
            elif name.startswith("DECODING"):
                settings["decoding_mode"] = name.partition("(")[2].rstrip(")")
            section, titled, closed, strayed = name, True, False, False
        elif kind == STATISTIC:
            metrics |= _statistic_row(section, name, value)
        elif section == "MACHINE DETAILS" and (machine := re.match(r"(.+), memory ([\d.]+) GB, ([\d.]+) GHz", line)):
            settings |= {
                "gpu": machine[1].strip(),
                "gpu_memory_gib": machine[2],
                "gpu_memory_ghz": machine[3],
            }
        elif kind == UNKNOWN and section and not strayed and re.fullmatch(r"[ \t]*-?\d+(\.\d+)?[ \t]*", value):
            metrics[name] = float(value)
        elif number == 1 or "Preparing to run" in line:
            break
        else:
            strayed = True  # Another process wrote here, so unknown labels from now on may be its own.
            continue
        rows[label] = value
        spot.taken = number
    if not (metrics or settings):
        return None
    if "output_tokens_per_s" not in metrics and "total_tokens_per_s" in metrics:
        total = metrics.pop("total_tokens_per_s")
        if _is_old_latency(rows):
            metrics["output_tokens_per_s"] = total
    if "duration_ms" in metrics:
        metrics["duration_s"] = round(metrics.pop("duration_ms") / 1000, 10)
    run = make_run(settings, metrics)
    if not (section or {"requests_per_s", "output_tokens_per_s"} <= metrics.keys()):
        return None  # Other tools print a line or two in the same words.
    run.time = spot.time()
    run.text = f"{run.time}{''.join(rows)}{'|'.join(rows.values())}".encode().translate(None, b" \t")
    return run


def _is_old_latency(rows: dict[str, str]) -> bool:
    """Only there is the `Total Token Throughput` of output alone."""
    return any("THROUGHPUT OVERVIEW" in label or "Generation Token Throughput" in label for label in rows)


@lru_cache(maxsize=4096)  # A dataset's rows are the same night after night.
def _statistic_row(section: str, stat: str, cells: str) -> dict[str, float]:
    with suppress(ValueError):
        if section == "DATASET DETAILS":
            names = (f"dataset_{column}_tokens_{stat}" for column in ("input", "output", "total"))
            return dict(zip(names, map(float, cells.split()), strict=True))
        if section == "ACCEPTANCE BREAKDOWN":
            return {f"acceptance_length_{'p50' if stat == 'p90' else stat}": float(cells)}
    return {}


def make_run(settings: dict[str, str], metrics: dict[str, float]) -> Run:
    """Build the run that the console report and `--report_json` both describe."""
    dimensions, context = _sort_settings(tuple(settings.items()))
    if "concurrency_mean" in metrics and "total_tokens_per_s" not in metrics:
        # The first builds with per-user rates divided means, under labels that later meant means of ratios.
        for name, (pooled, tokens, time) in _RATIOS_OF_MEANS.items():
            ratio = 1000 * metrics.get(tokens, 1) / (metrics.get(time) or inf)
            if name in metrics and isclose(metrics[name], ratio, rel_tol=2e-5):
                metrics[pooled] = metrics.pop(name)
    headline = fingerprint(metrics, *_HEADLINE)
    status: Status = "complete" if headline and "n" not in headline else "incomplete"  # nan, inf
    return Run(BENCHMARK, dimensions.copy(), context.copy(), metrics, status, fingerprint=headline)


@lru_cache(maxsize=1024)
def _sort_settings(settings: tuple[tuple[str, str], ...]) -> tuple[dict[str, str], dict[str, str]]:
    context = {name: value for name, value in settings if value not in ("None", "N/A", "")}
    if context.get("ep") == "1":
        del context["ep"]  # Versions that do not print it mean the same.
    if percent := context.get("kv_cache_percent"):
        context["kv_cache_percent"] = re.sub(r"\.0*%?$|%$", "", percent)
    return {name: context.pop(name) for name in _DIMENSIONS if name in context}, context


READERS = (LogReader((_START, _USAGE, _AUTODEPLOY_LOGGER, *_OPENINGS), _read),)
