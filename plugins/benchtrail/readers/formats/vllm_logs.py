"""The logs of vLLM's benchmarks and of the clients copied from them, which all open by printing their arguments."""

import re

from benchtrail.readers.core.kinds import Finding, LogReader, Note, Start
from benchtrail.readers.core.labels import add_labels, settings, spell_cell
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.formats import serving, serving_console, vllm_offline
from benchtrail.readers.formats.serving_labels import DIMENSION_KEYS
from benchtrail.readers.formats.serving_settings import dataset_dimensions, without_defaults

_COMMAND = b"num-prompt"
_ARGUMENTS = b"Namespace("
_TRAFFIC_ARGUMENTS = b"TrafficArgs("  # SGLang from 1.0
_ENGINE = b"LLM engine "
_WARM_UPS = (b"Warming up...", b"Warmup iterations:")
_LATENCY = b"Avg latency: "
_THROUGHPUT = b"Throughput: "

_ASSIGNMENT = r"[( ](\w+)=(?:'([^']*)'|(\[[^\]]*\]|[^\s,()]*))"
_SERVER = rb"\(APIServer|api_server\.py|vLLM API server"
_CLIENT = r"bench\W{1,4}serve|benchmark_serving|(bench_serving|sglang\.benchmark\.(?:serving|server_traffic))"
# SGLang's other datasets decide for themselves how many requests there are.
_SGLANG_COUNTED_DATASETS = ("random", "random-ids", "sharegpt")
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


def _read_command(spot: Spot) -> Note | None:
    """A shell may have echoed the command, which says how many requests were to be sent."""
    spot.taken = 0
    lines_above = re.search(rb"(?m)^(?:.*\\\r?\n)*\Z", spot.before)  # where a backslash continues them
    command = (lines_above[0].decode(errors="replace") if lines_above else "") + spot.prefix + spot.rest
    count, client = re.match(r"num-prompts?[ =',]+(\d+)\b", spot.rest), re.search(_CLIENT, command)
    if not count or not client:
        return None
    dataset = re.search(r"--dataset-name[ =',]+([\w-]+)", command)
    if client[1] and dataset and dataset[1] not in _SGLANG_COUNTED_DATASETS:
        return Note()
    return Note(metrics={"total_requests": float(count[1])})


def _read_client_arguments(spot: Spot) -> Start | Note | None:
    if "request_rate=" not in spot.rest or "num_prompts" not in (arguments := _assignments(spot)):
        return None
    is_sglang = "disable_ignore_eos" in arguments
    benchmark = serving.SGLANG if is_sglang else serving.TRTLLM if "random_ids" in arguments else serving.VLLM
    dimensions = settings(arguments, DIMENSION_KEYS | {"model": "model"}) | dataset_dimensions(arguments)
    run = Run(benchmark, without_defaults(dimensions))
    metadata = re.findall(r"'([^'=]+)=([^']*)'", arguments.get("metadata", ""))
    add_labels(metadata, run.dimensions, run.context, run.metrics)
    if arguments["num_prompts"].isdigit() and (not is_sglang or dimensions.get("dataset") in _SGLANG_COUNTED_DATASETS):
        run.metrics["total_requests"] = float(arguments["num_prompts"])
    if spot.prefix.endswith("benchmark_args="):  # SGLang prints them again once it has found the server.
        return Note(run.dimensions, run.context, run.metrics, opens=benchmark)
    return Start(run, is_warm_up=arguments.get("result_filename", "").endswith("warmup.json"))  # as a sweep names it


def _read_offline_arguments(spot: Spot) -> Start | None:
    arguments = _assignments(spot)
    if {"num_iters", "input_len", "use_beam_search"} <= arguments.keys():
        benchmark = vllm_offline.LATENCY
    elif "hf_max_batch_size" in arguments:
        benchmark = vllm_offline.THROUGHPUT
    else:
        return None
    return Start(Run(benchmark, settings(arguments, _OFFLINE_DIMENSIONS) | dataset_dimensions(arguments)))


def _read_engine(spot: Spot) -> Note | None:
    line = re.match(r"LLM engine (?:\(v([^)]*)\) )?with config: ", spot.rest)
    if not line:
        return None
    config = _assignments(spot)
    config["dtype"] = config.get("dtype", "").removeprefix("torch.")
    version = {"version": line[1]} if line[1] else {}
    opens = None if re.search(_SERVER, spot.before + spot.prefix.encode()) else ""
    return Note(settings(config, _ENGINE_DIMENSIONS), version | settings(config, _ENGINE_CONTEXT), opens=opens)


def _read_warm_up(spot: Spot) -> Note | None:
    """`vllm bench latency` says this once its engine is up. In a file the words may be held back, but not the bar."""
    if not re.match(r"Warming up\.\.\.\s*$|Warmup iterations: +0%", spot.rest):
        return None
    if b"startup iterations" in spot.before:  # `vllm bench startup` draws the same bar.
        return None
    for line in spot.lines(spot.stream, whole="."):
        if re.search(r"Profiling (?:with|\(results)", line):  # With --profile no report follows.
            return None
        if _LATENCY.decode() in line or _ENGINE.decode() in line:
            break
    return Note(confirms=vllm_offline.LATENCY)


def _assignments(spot: Spot) -> dict[str, str]:
    """Read `a=1, b='x'`. The first of a name counts, since nested objects come later. A cut line gives nothing."""
    if not spot.is_whole:
        return {}
    found = reversed(re.findall(_ASSIGNMENT, spot.rest))
    return {key: quoted or spell_cell(bare) for key, quoted, bare in found}


def _read_client_log(spot: Spot) -> Finding | None:
    if spot.marker == _COMMAND:
        return _read_command(spot)
    if spot.marker in (_ARGUMENTS, _TRAFFIC_ARGUMENTS):
        return _read_client_arguments(spot)
    if spot.marker == _THROUGHPUT:
        return serving_console.read_first_block(spot)
    if spot.marker == serving_console.TRAFFIC:
        return serving_console.read_traffic(spot)
    return serving_console.read_block(spot)


def _read_offline_log(spot: Spot) -> Finding | None:
    if spot.marker == _ARGUMENTS:
        return _read_offline_arguments(spot)
    if spot.marker == _ENGINE:
        return _read_engine(spot)
    if spot.marker in _WARM_UPS:
        return _read_warm_up(spot)
    return vllm_offline.read_latency(spot) if spot.marker == _LATENCY else vllm_offline.read_throughput(spot)


_CLIENT_MARKERS = (
    *(_COMMAND, _ARGUMENTS, _TRAFFIC_ARGUMENTS, serving_console.TRAFFIC),
    *(serving_console.BANNER, serving_console.MULTI_TURN_BANNER, serving_console.FIRST_ROW, _THROUGHPUT),
)
# Two readers, so that the engine of a server that logs to the same file is not taken for one client run's alone.
READERS = (
    LogReader(_CLIENT_MARKERS, _read_client_log),
    LogReader((_ARGUMENTS, _ENGINE, *_WARM_UPS, _LATENCY, _THROUGHPUT), _read_offline_log),
)
