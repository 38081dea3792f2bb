"""The log of TensorRT's trtexec."""

import re

from benchtrail.model.metrics import name_from_label, statistic
from benchtrail.readers.core.kinds import Finding, LogReader, Note, Start, Withdrawal
from benchtrail.readers.core.labels import spell
from benchtrail.readers.core.run import Run, to_ms
from benchtrail.readers.core.spot import Spot

BENCHMARK = "trtexec"

_STATUS = b"TensorRT.trtexec"
_DEVICE = b"Selected Device: "
_COUNT = b"Timing trace has "
_SUMMARY = b"Performance summary ==="
_NUMBER = r"\d+(?:\.\d+)?(?:e[+-]\d+)?"

_DISTRIBUTIONS = {
    "Latency": "latency_{}_ms",
    "End-to-End Host Latency": "queued_latency_{}_ms",
    "Enqueue Time": "enqueue_{}_ms",
    "H2D Latency": "host_to_device_{}_ms",
    "GPU Compute Time": "gpu_compute_{}_ms",
    "D2H Latency": "device_to_host_{}_ms",
}
_TOTALS = {"Throughput": "requests_per_s", "Total Host Walltime": "duration_s", "Total GPU Compute Time": "gpu_busy_s"}
_PRECISIONS = ("fp16", "bf16", "fp8", "int8", "int4", "best", "stronglyTyped")
# The flags that change what is measured. A command line is never copied whole.
_OPTIONS = (
    "allowGPUFallback", "allowWeightStreaming", "builderOptimizationLevel", "exposeDMA", "idleTime", "infStreams",
    "inputIOFormats", "maxAuxStreams", "noDataTransfers", "noTF32", "outputIOFormats", "persistentCacheRatio",
    "sparsity", "streams", "threads", "useCudaGraph", "useDLACore", "useManagedMemory", "useProfile", "useSpinWait",
    "weightStreamingBudget",
)  # fmt: skip
_ZERO_BY_DEFAULT = ("idleTime", "persistentCacheRatio", "useProfile")
# From TensorRT 11 each of these is on unless its opposite is given.
_DEFAULTS_OF_11 = {
    "noDataTransfers": "includeDataTransfers",
    "useCudaGraph": "noCudaGraph",
    "useSpinWait": "noSpinWait",
}
_NO_TIMING = {"buildOnly", "skipInference", "help"}


def _read(spot: Spot) -> Finding | None:
    if spot.marker == _STATUS:
        return _read_status(spot)
    if spot.marker == _SUMMARY:
        return _read_summary(spot)
    if spot.marker == _DEVICE:
        return Note(context={"gpu": spell(spot.rest.partition(":")[2])})
    count = re.match(r"Timing trace has (\d+) queries", spot.rest)
    return Note(metrics={"requests": float(count[1])}) if count else None


def _read_status(spot: Spot) -> Finding | None:
    status = spot.prefix.rpartition("&&&& ")[2].strip()
    if status == "PASSED":
        return Withdrawal()
    if status == "RUNNING" and not spot.is_whole:
        return None
    context = _version(spot.rest)
    flags = _flags_in_effect(spot.rest, major_version=int(context.get("version", "0").partition(".")[0]))
    run = Run(BENCHMARK, _dimensions(flags), context)
    if status == "FAILED":
        causes = re.findall(rb"\[E\] (?:\[TRT\] )?(.*\S)", spot.before.rpartition(b"&&&& RUNNING")[2])
        run.status, run.error = "failed", causes[0].decode(errors="replace") if causes else "trtexec FAILED"
        run.time = spot.time()
        return run
    return Start(run) if status == "RUNNING" and _NO_TIMING.isdisjoint(flags) else None


def _flags_in_effect(command: str, major_version: int) -> dict[str, str]:
    """Spell a command as TensorRT 10 would need it, so that a series is what is timed in any version."""
    flags: dict[str, str] = {}
    for flag, value in re.findall(r" --(\w+)(?:=(\S*))?", command):
        if not (flag in _ZERO_BY_DEFAULT and value == "0"):
            flags[flag] = f"{flags[flag]},{value}" if flags.get(flag) and value else value
    if major_version >= 11:
        for flag, opposite in _DEFAULTS_OF_11.items():
            flags.pop(flag, None)
            if opposite not in flags:
                flags[flag] = ""
    return flags


def _dimensions(flags: dict[str, str]) -> dict[str, str]:
    dimensions = {
        "model": flags.get("loadEngine") or flags.get("onnx") or flags.get("uff") or flags.get("deploy"),
        "input_shape": flags.get("shapes") or flags.get("optShapes"),
        "batch_size": flags.get("batch"),
        "dtype": "+".join(flag for flag in _PRECISIONS if flag in flags),
        "options": " ".join(f"{flag}={flags[flag]}".rstrip("=") for flag in _OPTIONS if flag in flags),
    }
    return {name: spell(value) for name, value in dimensions.items() if value}


def _version(line: str) -> dict[str, str]:
    """8003 is 8.0.3, and 101601 is 10.16.1."""
    found = re.search(r"\[TensorRT v(?:(\d)(\d)(\d\d)|(\d\d)(\d\d)(\d\d))\]", line)
    return {"version": ".".join(str(int(part)) for part in found.groups() if part)} if found else {}


def _read_summary(spot: Spot) -> Run:
    metrics: dict[str, float] = {}
    rows = []
    for number, line in zip(range(1, 30), spot.lines(spot.stream, whole=r"\d s$"), strict=False):
        if "&&&&" in line or "Explanations" in line or (number > 1 and "===" in line):
            break
        row = re.search(rf"(?:^\s*|\[I\] )([A-Z][\w -]*): (?:(min = .*)|({_NUMBER}) (?:qps|s)\s*$)", line)
        if not row:
            continue
        label = row[1]
        if row[3]:
            metrics[_TOTALS.get(label) or name_from_label(label)] = float(row[3])
        family = _DISTRIBUTIONS.get(label) or name_from_label(label) + "_ms_{}"
        for word, percent, figure, unit in re.findall(rf"(\w+)(?:\(([\d.]+)%\))? = ({_NUMBER}) (m?s)", row[2] or ""):
            metrics[family.format(statistic(f"p{percent}" if percent else word) or word)] = to_ms(float(figure), unit)
        rows.append(row[0].strip())
        spot.taken = number
    run = Run(BENCHMARK, metrics=metrics, time=spot.time())
    run.text = f"{run.time}{rows}".encode()
    if not {"requests_per_s", "latency_mean_ms"} <= metrics.keys():
        run.status = "incomplete"
    return run


READERS = (LogReader((_STATUS, _DEVICE, _COUNT, _SUMMARY), _read),)
