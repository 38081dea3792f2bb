"""The vocabulary: one name is one quantity in one unit, whatever its producer called it."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Literal, NamedTuple

from benchtrail.errors import BenchtrailError


class Metric(NamedTuple):
    unit: str
    meaning: str
    # None for what describes the load, or is too unsteady to judge a run by.
    better: Literal["higher", "lower"] | None = None


SCALARS = {
    "requests": Metric("requests", "completed requests, queries or samples"),
    "failed_requests": Metric("requests", "failed requests"),
    "total_requests": Metric("requests", "requests sent"),
    "duration_s": Metric("s", "the whole run"),
    "input_tokens": Metric("tokens", "input tokens of all completed requests"),
    "output_tokens": Metric("tokens", "output tokens of all completed requests"),
    "requests_per_s": Metric("req/s", "completed requests a second", "higher"),
    "good_requests_per_s": Metric("req/s", "requests a second that met the client's limits", "higher"),
    "input_tokens_per_s": Metric("tok/s", "input tokens a second, whole system", "higher"),
    "output_tokens_per_s": Metric("tok/s", "output tokens a second, whole system", "higher"),
    "total_tokens_per_s": Metric("tok/s", "input plus output tokens a second, whole system", "higher"),
    "output_tokens_per_s_per_gpu": Metric("tok/s", "output tokens a second for each GPU", "higher"),
    "output_tokens_per_s_per_user": Metric("tok/s", "mean of output tokens / request latency", "higher"),
    "pooled_output_tokens_per_s_per_user": Metric("tok/s", "mean output tokens / mean latency", "higher"),
    "pooled_decode_speed_tokens_per_s": Metric("tok/s", "1 / mean time per output token", "higher"),
    "full_batch_output_tokens_per_s": Metric("tok/s", "estimated output rate while the batch was full"),
    "prefill_tokens_per_s": Metric("tok/s", "prompt tokens of a batch / its prefill time", "higher"),
    "generation_tokens": Metric("tokens", "tokens of one batch, less each sequence's first"),
    "generation_tokens_per_s": Metric("tok/s", "decode rate of a batch, first tokens left out", "higher"),
    "session_generation_tokens_per_s": Metric("tok/s", "all tokens of a batch / its decode time", "higher"),
    "concurrency_mean": Metric("requests", "requests in flight, as measured"),
    "dataset_requests": Metric("requests", "requests in the dataset"),
    "energy_j": Metric("J", "GPU energy over the run"),
    "output_tokens_per_j": Metric("tok/J", "output tokens for each joule", "higher"),
    "power_per_gpu_w": Metric("W", "mean power of one GPU"),
    "power_w": Metric("W", "mean power of all GPUs together"),
    "peak_gpu_memory_gb": Metric("GB", "peak GPU memory, in the producer's own gigabytes", "lower"),
    "peak_memory_gb": Metric(
        "GB", "peak memory of the process, in 10^9 bytes unless its producer gave gigabytes", "lower"
    ),
    "build_time_s": Metric("s", "building the engine"),
    "entries": Metric("entries", "tuning results after a merge"),
    "conflicts": Metric("entries", "keys on which the inputs of a merge name different kernels"),
    "merged_files": Metric("files", "inputs of a merge"),
    "validator_sets": Metric("sets", "environments that a merge holds results for"),
    "total_tokens": Metric("tokens", "input plus output tokens of all completed requests"),
    "retokenized_output_tokens": Metric("tokens", "output tokens, as the client counted them in the text"),
    "offered_requests_per_s": Metric("req/s", "requests sent a second"),
    "peak_output_chunks_per_s": Metric("chunks/s", "streamed chunks in the busiest second"),
    "peak_requests_in_a_second": Metric("requests", "requests that touched the busiest second"),
    "gpu_busy_s": Metric("s", "GPU compute time of all requests together"),
    "inference_total_ms": Metric("ms", "the latencies of all requests together"),
    "session_creation_ms": Metric("ms", "creating the inference session"),
    "first_inference_ms": Metric("ms", "the first request, before any warm-up"),
    "cpu_percent": Metric("%", "mean CPU use of the process"),
}

# `{}` stands for a statistic over the requests of one run.
DISTRIBUTIONS = {
    "latency_{}_ms": Metric("ms", "one request, or one batch, end to end", "lower"),
    "ttft_{}_ms": Metric("ms", "time to first token", "lower"),
    "tpot_{}_ms": Metric("ms", "time per output token: (latency - ttft) / (tokens - 1)", "lower"),
    "itl_{}_ms": Metric("ms", "gap between streamed chunks", "lower"),
    "generation_{}_ms": Metric("ms", "latency less the time to first token", "lower"),
    "queue_{}_ms": Metric("ms", "wait before a request is scheduled", "lower"),
    "client_queue_{}_ms": Metric("ms", "wait in the client for a free place under its concurrency limit"),
    "latency_with_client_queue_{}_ms": Metric("ms", "latency plus the wait in the client"),
    "second_token_{}_ms": Metric("ms", "gap between the first token and the second"),
    "first_answer_token_{}_ms": Metric("ms", "time to the first token that is not reasoning"),
    "latency_per_output_token_{}_ms": Metric("ms", "latency / output tokens, first token included", "lower"),
    "queued_latency_{}_ms": Metric("ms", "latency plus the wait for the batch before"),
    "gpu_compute_{}_ms": Metric("ms", "the kernels of one batch", "lower"),
    "enqueue_{}_ms": Metric("ms", "the host's time to enqueue one batch"),
    "host_to_device_{}_ms": Metric("ms", "copying one batch's inputs to the GPU"),
    "device_to_host_{}_ms": Metric("ms", "copying one batch's outputs from the GPU"),
    "decode_speed_{}_tokens_per_s": Metric("tok/s", "1 / time per output token; bursts inflate it"),
    "input_tokens_{}": Metric("tokens", "input length, as measured"),
    "output_tokens_{}": Metric("tokens", "output length, as measured"),
    "dataset_input_tokens_{}": Metric("tokens", "input length in the dataset"),
    "dataset_output_tokens_{}": Metric("tokens", "output length asked for"),
    "dataset_total_tokens_{}": Metric("tokens", "input plus output length asked for"),
    "acceptance_length_{}": Metric("tokens", "output tokens for each decoding step", "higher"),
    "generated_tokens_per_step_{}": Metric("tokens", "tokens after the first, for each step", "higher"),
    "draft_tokens_{}": Metric("tokens", "draft tokens of a request"),
    "accepted_draft_tokens_{}": Metric("tokens", "accepted draft tokens of a request"),
    "draft_acceptance_{}": Metric("fraction", "accepted / proposed draft tokens", "higher"),
    "request_ar_{}": Metric("", "the serving client's Request AR, whose formula is not published"),
}

# Of each family, a series is known by the first that it measures.
HEADLINES = {
    "Throughput": (
        *("output_tokens_per_s", "total_tokens_per_s", "requests_per_s", "generation_tokens_per_s"),
        *("input_tokens_per_s", "prefill_tokens_per_s", "output_tokens_per_s_per_gpu", "good_requests_per_s"),
    ),
    "TTFT": ("ttft_p50_ms", "ttft_mean_ms"),
    "TPOT": ("tpot_p50_ms", "tpot_mean_ms"),
    "Latency": ("latency_p50_ms", "latency_mean_ms"),
}
TAILS = tuple(tuple(f"{family}_{rank}_ms" for rank in ("p99", "p95", "p90")) for family in ("ttft", "tpot", "latency"))

_STATISTIC = re.compile(r"(?<=_)(?:mean|min|max|std|p\d+(?:_\d+)?)(?=_|$)")
_STATISTIC_SPELLINGS = {
    **dict.fromkeys(("mean", "avg", "average"), "mean"),
    **dict.fromkeys(("min", "minimum"), "min"),
    **dict.fromkeys(("max", "maximum"), "max"),
    **dict.fromkeys(("std", "std dev"), "std"),
    "median": "p50",
}


@lru_cache(maxsize=4096)
def describe(name: str) -> Metric | None:
    """Return what a name stands for, or None for a figure kept under its producer's own label."""
    if name in SCALARS:
        return SCALARS[name]
    found = _STATISTIC.search(name)
    family = DISTRIBUTIONS.get(_STATISTIC.sub("{}", name, count=1))
    if not found or not family:
        return None
    # One request decides an extreme, and a spread has no better direction.
    better = None if found[0] in ("min", "max", "std") else family.better
    return Metric(family.unit, f"{family.meaning} ({found[0].replace('_', '.')})", better)


def statistic(spelling: str) -> str | None:
    """Turn a producer's `AVERAGE`, `Median` or `P99.9` into `mean`, `p50` or `p99_9`."""
    spelling = spelling.strip().lower()
    if re.fullmatch(r"p\d+(\.\d+)?", spelling):
        return f"p{float(spelling[1:]):g}".replace(".", "_")
    return _STATISTIC_SPELLINGS.get(spelling)


@lru_cache(maxsize=4096)
def name_from_label(label: str) -> str:
    """Name a figure of unknown meaning, in a way that can never pass for a known one."""
    name = re.sub(r"[\W_]+", "_", label.lower().replace("/", " per ").replace("%", " percent ")).strip("_")
    return f"raw_{name}" if not name or describe(name) else name


def known_metric(name: str) -> str:
    """Return a name of the vocabulary. Refuse any other: misspelt, it would read as never measured."""
    if describe(name):
        return name
    from difflib import get_close_matches

    statistics = {"mean", "p50", "p99", *(found.replace(".", "_") for found in re.findall(r"p\d+(?:\.\d+)?", name))}
    names = [*SCALARS, *(family.format(statistic) for family in DISTRIBUTIONS for statistic in statistics)]
    nearest = get_close_matches(name.lower().replace("median", "p50").replace("avg", "mean"), names, cutoff=0.45)
    hint = f"did you mean {', '.join(nearest)}?" if nearest else "names look like output_tokens_per_s or ttft_p99_ms"
    raise BenchtrailError(f"{name!r} is no metric that benchtrail knows: {hint}")


def worse_sign(name: str) -> int:
    """Return 1 if more is worse, -1 if less is, and 0 for a metric that is never judged."""
    better = (known := describe(name)) and known.better
    return {"lower": 1, "higher": -1}.get(better or "", 0)


def headlines(measured: Container[str]) -> dict[str, str]:
    """Return {family: metric}."""
    found = {family: [name for name in names if name in measured] for family, names in HEADLINES.items()}
    return {family: names[0] for family, names in found.items() if names}


def spoken(name: str) -> str:
    """A rate reads better in words. A latency's name says more in less room."""
    return re.split("[,:]", known.meaning)[0] if name in HEADLINES["Throughput"] and (known := describe(name)) else name
