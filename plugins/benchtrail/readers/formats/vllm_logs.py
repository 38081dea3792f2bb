"""The logs of vLLM's benchmarks and of the clients copied from them, which all open by printing their arguments."""

import re

from benchtrail.readers.core.kinds import Finding, LogReader, Note, Start
from benchtrail.readers.core.labels import add_labels, settings, spell_cell
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.formats import serving, vllm_offline
from benchtrail.readers.formats.serving_labels import DIMENSION_KEYS

_ARGUMENTS = b"Namespace("
_ENGINE = b"LLM engine "
_LATENCY = b"Avg latency: "
_THROUGHPUT = b"Throughput: "

_ASSIGNMENT = r"[( ](\w+)=(?:'([^']*)'|(\[[^\]]*\]|[^\s,()]*))"
_PARALLELISM = {"tensor_parallel_size": "tp", "pipeline_parallel_size": "pp", "data_parallel_size": "dp"}
_OFFLINE_DIMENSIONS = {
    **{key: key for key in ("model", "quantization", "batch_size", "num_prompts", "backend")},
    "dataset_name": "dataset",
    **_PARALLELISM,
}
_ENGINE_DIMENSIONS = {"model": "model", "dtype": "dtype", "quantization": "quantization", **_PARALLELISM}
_ENGINE_CONTEXT = {
    key: key
    for key in ("max_seq_len", "kv_cache_dtype", "enforce_eager", "enable_prefix_caching", "enable_chunked_prefill")
}


def _read_client_arguments(spot: Spot) -> Start | Note | None:
    if "request_rate=" not in spot.rest or "num_prompts" not in (arguments := _assignments(spot)):
        return None
    is_sglang = "disable_ignore_eos" in arguments
    benchmark = serving.SGLANG if is_sglang else serving.TRTLLM if "random_ids" in arguments else serving.VLLM
    dimensions = settings(arguments, DIMENSION_KEYS | {"model": "model"}) | serving.requested_lengths(arguments)
    run = Run(benchmark, serving.without_defaults(dimensions))
    add_labels(re.findall(r"'([^'=]+)=([^']*)'", arguments.get("metadata", "")), run.dimensions, run.context)
    # SGLang's other datasets decide for themselves how many requests there are.
    if arguments["num_prompts"].isdigit() and (not is_sglang or dimensions.get("dataset") in ("random", "sharegpt")):
        run.metrics["total_requests"] = float(arguments["num_prompts"])
    if spot.prefix.endswith("benchmark_args="):  # SGLang prints them again once it has found the server.
        return Note(run.dimensions, run.context, run.metrics)
    return Start(run)


def _read_offline_arguments(spot: Spot) -> Start | None:
    arguments = _assignments(spot)
    if {"num_iters", "input_len", "use_beam_search"} <= arguments.keys():
        benchmark = vllm_offline.LATENCY
    elif "hf_max_batch_size" in arguments:
        benchmark = vllm_offline.THROUGHPUT
    else:
        return None
    return Start(Run(benchmark, settings(arguments, _OFFLINE_DIMENSIONS) | serving.requested_lengths(arguments)))


def _read_engine(spot: Spot) -> Note | None:
    line = re.match(r"LLM engine (?:\(v([^)]*)\) )?with config: ", spot.rest)
    if not line:
        return None
    config = _assignments(spot)
    config["dtype"] = config.get("dtype", "").removeprefix("torch.")
    version = {"version": line[1]} if line[1] else {}
    return Note(settings(config, _ENGINE_DIMENSIONS), version | settings(config, _ENGINE_CONTEXT))


def _assignments(spot: Spot) -> dict[str, str]:
    """Read `a=1, b='x'`. The first of a name counts, since nested objects come later. A cut line gives nothing."""
    if not spot.is_whole:
        return {}
    found = reversed(re.findall(_ASSIGNMENT, spot.rest))
    return {key: quoted or spell_cell(bare) for key, quoted, bare in found}


def _read_client_log(spot: Spot) -> Finding | None:
    if spot.marker == _ARGUMENTS:
        return _read_client_arguments(spot)
    if spot.marker == _THROUGHPUT:
        return serving.read_first_console(spot)
    return serving.read_traffic(spot) if spot.marker == serving.TRAFFIC else serving.read_console(spot)


def _read_offline_log(spot: Spot) -> Finding | None:
    if spot.marker == _ARGUMENTS:
        return _read_offline_arguments(spot)
    if spot.marker == _ENGINE:
        return _read_engine(spot)
    return vllm_offline.read_latency(spot) if spot.marker == _LATENCY else vllm_offline.read_throughput(spot)


# Two readers, so that the engine of a server that logs to the same file is not taken for one client run's alone.
READERS = (
    LogReader((_ARGUMENTS, serving.TRAFFIC, serving.BANNER, serving.FIRST_ROW, _THROUGHPUT), _read_client_log),
    LogReader((_ARGUMENTS, _ENGINE, _LATENCY, _THROUGHPUT), _read_offline_log),
)
