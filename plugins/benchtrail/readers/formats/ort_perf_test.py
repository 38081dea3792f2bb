"""The console output of `onnxruntime_perf_test`."""

import re

from benchtrail.readers.core.kinds import LogReader, Note
from benchtrail.readers.core.labels import spell
from benchtrail.readers.core.run import MS_IN, Run, to_ms
from benchtrail.readers.core.spot import Spot

BENCHMARK = "ort-perf-test"

_COMMAND = b"onnxruntime_perf_test"
_OPENINGS = (b"Session creation time cost", b"Total inference time cost", b"Total time cost:")

_ROW = r"\s*([A-Z][\w ]+?)(?::| is)\s*(\d+(?:\.\d+)?(?:e[+-]\d+)?)\s*(sec|ms|s|bytes|%|)(?:\s.*)?"
# Label: our name, and the unit where none is printed.
_FIGURES = {
    "Session creation time cost": ("session_creation_ms", "s"),
    "First inference time cost": ("first_inference_ms", "ms"),
    "Total inference time cost": ("inference_total_ms", "s"),
    "Total time cost": ("inference_total_ms", "s"),
    "Total inference requests": ("requests", ""),
    "Total iterations": ("requests", ""),
    "Runs": ("requests", ""),
    "Average inference time cost": ("latency_mean_ms", "ms"),
    "Average inference time cost total": ("latency_mean_ms", "ms"),
    "Average time cost": ("latency_mean_ms", "ms"),
    "Total inference run time": ("duration_s", ""),
    "Total run time": ("duration_s", ""),
    "Number of inferences per second": ("requests_per_s", ""),
    "Avg CPU usage": ("cpu_percent", ""),
    "Peak working set size": ("peak_memory_gb", ""),
    **{f"{stat} Latency": (f"latency_{stat.lower()}_ms", "s") for stat in ("Min", "Max", "P50", "P90", "P95", "P99")},
    "P999 Latency": ("latency_p99_9_ms", "s"),
}
_PRINTED_TWICE = ("Avg CPU usage", "Peak working set size")
_OPTIONS = {"e": "execution_provider", "x": "intra_op_threads", "y": "inter_op_threads", "c": "concurrency"}


def _read(spot: Spot) -> Run | Note | None:
    return _read_command(spot) if spot.marker == _COMMAND else _read_report(spot)


def _read_command(spot: Spot) -> Note | None:
    """The report names no model, but a shell may have echoed the command."""
    command = spot.rest
    model = re.search(r"""["' ]([^"' ]+\.(?:onnx|ort))(?:["' ]|$)""", command)
    if not model:
        return None
    options = {_OPTIONS[flag]: spell(value) for flag, value in re.findall(r" -([exyc]) +(\w+)", command)}
    return Note({"model": spell(model[1]), **options}, opens=BENCHMARK)


def _read_report(spot: Spot) -> Run | None:
    rows: dict[str, str] = {}
    metrics: dict[str, float] = {}
    strays, match = 0, re.compile(_ROW).fullmatch
    for number, line in enumerate(spot.lines(spot.prefix, whole=r"(?:\d ?m?s|sec|bytes)$"), 1):
        row = match(line)
        if not row or row[1] not in _FIGURES:
            strays += bool(line.strip())
            if strays > 3 or _COMMAND.decode() in line:
                break
            continue
        label, figure, unit = row.groups()
        name, usual_unit = _FIGURES[label]
        if (label in rows and label not in _PRINTED_TWICE) or (name == "session_creation_ms" and rows):
            break
        metrics[name] = to_ms(float(figure), unit if unit in MS_IN else usual_unit) if usual_unit else float(figure)
        rows[label], spot.taken, strays = figure, number, 0
    if not metrics.keys() & {"requests", "latency_mean_ms"}:
        return None  # Other programs say "Total time cost", and a session can be created and never run.
    if "peak_memory_gb" in metrics:
        metrics["peak_memory_gb"] /= 1e9
    if "requests" in metrics and metrics.get("duration_s"):
        metrics.setdefault("requests_per_s", metrics["requests"] / metrics["duration_s"])  # as newer builds do
    run = Run(BENCHMARK, metrics=metrics, text=repr(rows).encode(), full=len(rows) > 7)
    if "latency_mean_ms" not in metrics:
        run.status = "incomplete"
    return run


READERS = (LogReader((_COMMAND, *_OPENINGS), _read),)
