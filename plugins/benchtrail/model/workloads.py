"""What a benchmark asked of the system, in terms that hold from one engine to another."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import isfinite, prod
from typing import TypeAlias

from benchtrail.errors import BenchtrailError
from benchtrail.model.selection import items


class Measured(float):
    """A load as measured, which two runs of one workload share only within a tolerance."""


Workload: TypeAlias = dict[str, str | float | None]

LENGTHS = ("input_length", "output_length")
LOADS = ("concurrency", "request_rate", "batch_size")
SHORT_KEYS = {"input_length": "in", "output_length": "out"}
MEASURED_AS = {
    "input_length": "input_tokens_mean",
    "output_length": "output_tokens_mean",
    "concurrency": "concurrency_mean",
}
# For the points of a sweep whose reports state the load only as measured.
SWEEP_DIMENSIONS = {
    "concurrency_mean": "sweep_concurrency",
    "input_tokens_mean": "sweep_input_tokens",
    "output_tokens_mean": "sweep_output_tokens",
}
WORKLOAD_KEYS = frozenset({"model", *LENGTHS, *LOADS, *SWEEP_DIMENSIONS.values()})
GPU_COUNT_KEYS = frozenset({"gpus", "tp", "pp", "dp"})
OTHER_LOAD = 1.5  # Measured loads further apart than this are different loads.
# The mean in flight lies below the client's limit, since a run ramps up and drains.
_CONCURRENCY_TOLERANCE = 0.2

# Ours, then SGLang's and TensorRT-LLM's own spellings, which users' labels may have.
_DP_ATTENTION = ("dp_attention", "enable_dp_attention", "enable_attention_dp")

_CONTAINER = re.compile(r"\.?|models?|hf|weights|latest|main|snapshots|[0-9a-f]{40}|model\.(?:onnx|plan|trt|engine)")
_VARIANT = re.compile(r"v?\d+|(?:checkpoint|step|iter|tp|pp)[-_]?\d+|\d+-gpu|(?:b?f|fp|nvfp|int)\d+|final|engines?")


@lru_cache(maxsize=4096)
def model_name(spelling: str) -> str:
    """Give a hub name, a local folder and a cache path of one model the same name."""
    kept: list[str] = []
    for part in reversed(re.split(r"[/\\]", spelling.strip().lower())):
        if not _CONTAINER.fullmatch(part):
            kept.insert(0, part.rpartition("--")[2] or part)
            if not _VARIANT.fullmatch(part):  # `llama/fp8` and `qwen/fp8` are two models.
                break
    return "/".join(kept) or spelling


def names_model(asked: str, stated: str) -> bool:
    """Whether a name fits a run's spelling of its model. A folder fits only itself, and so do two owners' models."""
    is_hub_name = [bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", spelling)) for spelling in (asked, stated)]
    if all(is_hub_name) or (not is_hub_name[0] and re.search(r"[/\\]", asked)):
        return asked.lower() == stated.lower()
    return model_name(asked) == model_name(stated)


def gpu_words(gpu: str) -> set[str]:
    """A count, as in `8xH100` or `H100x8`, is no part of the name."""
    return set(re.findall(r"[^\W_]+", re.sub(r"^\s*\d+x|x\d+\s*$", "", gpu.lower())))


def names_gpu(asked: str, stated: str) -> bool:
    """`H100` fits `NVIDIA H100 80GB`, but `L4` no `L40S`, and `8xH100` no `4xH100`."""
    return asked.lower() == stated.lower() or set(re.findall(r"[^\W_]+", asked.lower()) or [""]) <= gpu_words(stated)


def model_aliases(pairs: str | Iterable[str] | None) -> dict[str, str]:
    """Take `A=B` as saying that A is the model B. Return the name that each of them goes by."""
    aliases: dict[str, str] = {}
    for text in items(pairs):
        if len(spellings := text.split("=")) != 2 or not all(map(str.strip, spellings)):
            raise BenchtrailError(f"{text!r} does not name two models: write NAME=OTHER_NAME")
        old, new = (aliases.get(name, name) for name in map(model_name, spellings))
        aliases = {name: new if known == old else known for name, known in aliases.items()} | {old: new}
    return aliases


def load_metrics(dimensions: Mapping[str, str]) -> list[str]:
    """Return the metrics that say what load a series was under.

    Under a set rate or limit, the concurrency that results is an outcome: a slower server raises it.
    """
    is_set = "concurrency" in dimensions or "request_rate" in dimensions
    return [metric for key, metric in MEASURED_AS.items() if key != "concurrency" or not is_set]


def is_other_load(one: float, other: float) -> bool:
    return max(one, other) > OTHER_LOAD * min(one, other)


def workload_keys(usual: Iterable[str], on: Iterable[str], ignore: Iterable[str]) -> tuple[str, ...]:
    keys, ignored = dict.fromkeys([*usual, *on]), set(ignore)
    if unknown := sorted(ignored - keys.keys()):
        raise BenchtrailError(f"cannot ignore {unknown[0]!r}: a workload is made of {', '.join(keys)}")
    return tuple(key for key in keys if key not in ignored)


def workload_of(keys: Iterable[str], settings: Mapping[str, str], measured: Mapping[str, float]) -> Workload:
    """Lengths are taken as measured where they were; a load is taken as set where it was."""
    workload: Workload = {}
    for key in keys:
        stated = settings.get(key)
        if key in measured and (key in LENGTHS or stated is None):
            workload[key] = Measured(round(measured[key], 1))
        elif stated is not None and key in LENGTHS + LOADS:
            workload[key] = _amount(stated)
        else:
            workload[key] = model_name(stated) if stated and key == "model" else stated
    return workload


def mismatches(one: Workload, other: Workload, tolerance: float) -> list[str]:
    """Return the keys on which two workloads differ. What only one of them states differs."""
    found = []
    for key, mine in one.items():
        if mine == (theirs := other[key]):
            continue
        if isinstance(mine, float) and isinstance(theirs, float):
            measured = isinstance(mine, Measured) or isinstance(theirs, Measured)
            allowed = tolerance if key in LENGTHS else _CONCURRENCY_TOLERANCE if measured else 0
            if max(mine, theirs) <= min(mine, theirs) * (1 + allowed):
                continue
        found.append(key)
    return found


def plain(workload: Workload) -> Workload:
    """Keep what is stated, in types that JSON takes."""
    stated = {key: value for key, value in workload.items() if value is not None}
    return {key: float(value) if isinstance(value, float) else value for key, value in stated.items()}


def workload_order(workload: Workload, keys: Iterable[str]) -> list[tuple[float, str]]:
    """A sort key under which a concurrency of 8 comes before one of 16."""
    return [(value, "") if isinstance(value, float) else (0, value or "") for value in map(workload.get, keys)]


def spell(value: str | float | None) -> str:
    return "not stated" if value is None else f"{value:.10g}" if isinstance(value, float) else value


def workload_title(workload: Workload) -> str:
    """Spell a workload for people: `llama-3.1-8b in=1024 out=128 concurrency=64`."""
    words = [
        spell(value) if key == "model" else f"{SHORT_KEYS.get(key, key)}={spell(value)}"
        for key, value in plain(workload).items()
    ]
    return " ".join(words) or "workload not stated"


def gpu_count(settings: Mapping[str, str]) -> float | None:
    """Return the stated count, or else tp x pp x dp. Experts share the GPUs of tp, and nothing is assumed."""
    sizes = [
        settings.get(short) or settings.get(f"{long}_parallel_size")
        for short, long in (("tp", "tensor"), ("pp", "pipeline"), ("dp", "data"))
    ]
    if any(settings.get(key, "").lower() in ("true", "1") for key in _DP_ATTENTION):
        sizes.pop()  # Then dp divides the GPUs of tp, and adds none.
    stated = [settings["gpus"]] if "gpus" in settings else [size for size in sizes if size] if sizes[0] else []
    factors = [amount for amount in map(_amount, stated) if isinstance(amount, float)]
    return prod(factors) if stated and len(factors) == len(stated) else None


def rate_per_gpu(metrics: Mapping[str, float], gpus: float | None) -> float | None:
    """Return the output tokens a second for each GPU: as printed, or else from the count."""
    printed, whole = metrics.get("output_tokens_per_s_per_gpu"), metrics.get("output_tokens_per_s")
    return whole / gpus if printed is None and whole is not None and gpus else printed


def _amount(text: str) -> str | float | None:
    """`8` and `8.0` are one load, and an infinite rate or a limit of 0 is none."""
    try:
        amount = float(text)
    except ValueError:
        return None if text.lower() in ("", "none") else text
    return amount if isfinite(amount) and amount > 0 else None
