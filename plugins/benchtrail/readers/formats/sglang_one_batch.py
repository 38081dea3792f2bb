"""SGLang's two tools that time one batch: straight on the model, and through a server."""

from typing import Any

from benchtrail.readers.core.kinds import JsonReader
from benchtrail.readers.core.labels import add_labels, settings
from benchtrail.readers.core.run import Run, fingerprint, to_ms

ON_MODEL, ON_SERVER = "sglang-one-batch", "sglang-one-batch-server"

_SETTINGS = {"batch_size": "batch_size", "input_len": "input_length", "output_len": "output_length"}
_SECONDS = {
    "prefill_latency": "ttft_mean_ms",
    "median_decode_latency": "itl_p50_ms",
    "total_latency": "latency_mean_ms",
    "latency": "latency_mean_ms",
    "last_ttft": "ttft_max_ms",
}
_FIGURES = {
    "overall_throughput": "total_tokens_per_s",
    "prefill_throughput": "prefill_tokens_per_s",
    "input_throughput": "prefill_tokens_per_s",
    "median_decode_throughput": "generation_tokens_per_s",
    "total_output_tokens": "output_tokens",
    "acc_length": "acceptance_length_mean",
    "cache_hit_rate": "cache_hit_rate",
}


def _read_batch(result: dict[str, Any], benchmark: str = ON_MODEL) -> Run:
    metrics = {name: to_ms(float(result[key]), "s") for key, name in _SECONDS.items() if result.get(key) is not None}
    metrics |= {name: float(result[key]) for key, name in _FIGURES.items() if result.get(key) is not None}
    run = Run(benchmark, settings(result, _SETTINGS | {"model_path": "model"}), metrics=metrics)
    if result.get("run_name") != "default":  # All runs append to one file, and only this name tells them apart.
        add_labels([("label", result.get("run_name"))], run.dimensions, run.context)
    run.fingerprint = fingerprint(metrics, ("total_tokens_per_s", ".2f"), ("prefill_tokens_per_s", ".2f"))
    return run


def _read_server_batch(result: dict[str, Any]) -> Run:
    run = _read_batch(result, ON_SERVER)
    if result["output_len"] > 1:  # A single token has no decode time to be divided by.
        # Results from before `last_gen_throughput` divide by the whole latency.
        name = "session_generation_tokens_per_s" if "last_gen_throughput" in result else "output_tokens_per_s"
        run.metrics[name] = float(result["output_throughput"])
    return run


READERS = (
    JsonReader(frozenset({*_SETTINGS, "prefill_latency", "total_latency", "overall_throughput"}), _read_batch),
    JsonReader(frozenset({*_SETTINGS, "latency", "output_throughput", "overall_throughput"}), _read_server_batch),
)
