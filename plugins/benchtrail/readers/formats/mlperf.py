"""MLPerf Inference's `mlperf_log_summary.txt`."""

import re
from functools import lru_cache

from benchtrail.model.metrics import name_from_label, statistic
from benchtrail.readers.core.kinds import LogReader
from benchtrail.readers.core.labels import settings
from benchtrail.readers.core.run import Run, to_ms
from benchtrail.readers.core.spot import Spot

_TITLE = "MLPerf Results Summary"

_RATES = {
    "samples per second": "requests_per_s",
    "completed samples per second": "requests_per_s",
    "qps w/ loadgen overhead": "requests_per_s",
    "scheduled samples per second": "offered_requests_per_s",
    "qps w/o loadgen overhead": "requests_per_s_without_loadgen",
    "tokens per second": "output_tokens_per_s",
    "completed tokens per second": "output_tokens_per_s",
    "tps w/ loadgen overhead": "output_tokens_per_s",
    "tps w/o loadgen overhead": "output_tokens_per_s_without_loadgen",
}
_FAMILIES = {
    "latency": "latency_{}_ms",
    "first token latency": "ttft_{}_ms",
    "time to output token": "tpot_{}_ms",
    "time per output token": "tpot_{}_ms",
}
_LIMITS = {
    "SUT name": "system",
    "ttft_latency (ns)": "ttft_limit_ns",
    "tpot_latency (ns)": "tpot_limit_ns",
    "target_latency (ns)": "latency_limit_ns",
    "min_duration (ms)": "min_duration_ms",
    **{key: key for key in ("target_qps", "samples_per_query", "min_query_count", "performance_sample_count")},
}
_LOADS = {"Server": {"target_qps": "request_rate"}, "MultiStream": {"samples_per_query": "batch_size"}}


def _read(spot: Spot) -> Run | None:
    rows: dict[str, str] = {}
    metrics: dict[str, float] = {}
    in_parameters = per_sample = False
    estimated = ""
    for number, line in zip(range(1, 200), spot.lines(spot.prefix, whole="VALID$"), strict=False):
        label, colon, value = (part.strip() for part in line.partition(":"))
        if number > 1 and _TITLE in line:
            break
        in_parameters |= label == "Test Parameters Used"
        per_sample |= label == "Per-sample latency"  # The old MultiStream prints this after its queries'.
        if label.endswith("Early Stopping Result"):
            estimated = label.removesuffix("Early Stopping Result")
        elif label.startswith("* Early stopping"):
            label = f"{estimated}{label} in ns"
        if not colon or not value:
            continue
        rows.setdefault(label, value)
        spot.taken = number
        if label == "performance_sample_count":
            break
        if not in_parameters and re.fullmatch(r"\d+(\.\d+)?(e[+-]\d+)?", value):
            name, is_ns = _meaning(label, rows.get("Scenario") == "Offline", per_sample)
            metrics[name] = to_ms(float(value), "ns") if is_ns else float(value)
    if "Scenario" not in rows:
        return None
    scenario = rows["Scenario"] = rows["Scenario"].replace(" ", "")
    dimensions = settings(rows, {"Scenario": "scenario", **_LOADS.get(scenario, {})})
    run = Run("mlperf", dimensions, settings(rows, _LIMITS), metrics, text=repr(rows).encode())
    if rows.get("Result is") == "INVALID":
        unmet = [label.removesuffix(" satisfied") for label, value in rows.items() if value == "NO"]
        run.status, run.error = "failed", f"MLPerf result is INVALID: {', '.join(unmet) or 'a condition'} not satisfied"
    elif rows.get("Result is") != "VALID" or not metrics:
        run.status = "incomplete"
    run.full = len(metrics) > 5
    return run


@lru_cache(maxsize=256)
def _meaning(label: str, is_offline: bool, per_sample: bool) -> tuple[str, bool]:
    """Return our name for a row, and whether it is in nanoseconds."""
    label = label.lower().removesuffix(" (inferred)")  # LoadGen can work tokens out from the samples.
    row = re.fullmatch(r"(?:(min|max|mean)|([\d.]+)(?:th)? (first token )?percentile) (.+) \(ns\)", label)
    family = row and _FAMILIES.get((row[3] or "") + row[4])
    if not row or not family:
        return _RATES.get(label) or name_from_label(label), False
    name = family.format(statistic(row[1] or f"p{row[2]}"))
    # Offline sends all samples at once, so each one's time includes its wait behind the others.
    prefix = "offline_" if is_offline and not name.startswith("tpot") else "sample_" if per_sample else ""
    return prefix + name, True


READERS = (LogReader((_TITLE.encode(),), _read),)
