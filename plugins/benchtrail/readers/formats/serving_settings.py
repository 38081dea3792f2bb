"""The settings of the serving clients and of SGLang's server, as dimensions that are the same in every form."""

from collections.abc import Iterable
from typing import Any

from benchtrail.model.workloads import gpu_count
from benchtrail.readers.core.labels import settings, spell

# What shapes one dataset besides its lengths. Each key has the value that versions without it imply, if any.
_DATASET_SETTINGS = {
    "generated-shared-prefix": {
        **dict.fromkeys(("gsp_num_groups", "gsp_prompts_per_group", "gsp_system_prompt_len"), ""),
        **dict.fromkeys(("gsp_question_len", "gsp_output_len", "gsp_zipf_alpha"), ""),
        "gsp_range_ratio": "1",
        "gsp_num_turns": "1",
        "gsp_group_distribution": "uniform",
    },
    "mooncake": {"mooncake_num_rounds": "1"},
    "agentic-trace": {"agentic_max_turns": ""},
    "prefix_repetition": {f"prefix_repetition_{key}": "" for key in ("prefix_len", "suffix_len", "num_prefixes")},
    "random": {"random_prefix_len": "0"},
}
# SGLang's result holds some of these. Before 1.0 it held the first four whatever the dataset.
DATASET_KEYS = (
    *("random_input_len", "random_output_len", "random_range_ratio", "sharegpt_output_len"),
    *_DATASET_SETTINGS["generated-shared-prefix"],
)
_IMPLIED = {
    "burstiness": "1",
    "no_history_accumulation": "false",
    **dict.fromkeys(("inter_turn_delay_ms", "prefix_global_ratio", "prefix_conversation_ratio"), "0"),
}

_SERVER_DIMENSIONS = {
    "model_path": "model",
    "tp_size": "tp",
    "pp_size": "pp",
    "dp_size": "dp",
    "quantization": "quantization",
}
_SERVER_SPLITS = {"ep_size": "ep", "attn_dp_size": "attn_dp", "attn_cp_size": "attn_cp", "moe_dp_size": "moe_dp"}
_SERVER_CONTEXT = {
    key: key
    for key in (
        "version", "dtype", "kv_cache_dtype", "attention_backend", "chunked_prefill_size", "max_running_requests",
        "max_total_num_tokens", "speculative_algorithm", "disable_radix_cache", "disable_cuda_graph",
    )
}  # fmt: skip


def dataset_dimensions(arguments: dict[str, Any]) -> dict[str, str]:
    """The clients state the settings of every dataset, and only the chosen one's apply."""
    name = str(arguments.get("dataset_name"))
    family = name.partition("-")[0].replace("image", "random")
    lengths = {f"{family}_input_len": "input_length", f"{family}_output_len": "output_length"}
    dimensions = settings(arguments, lengths | {"input_len": "input_length", "output_len": "output_length"})
    for key, implied in _DATASET_SETTINGS.get(name, {}).items():
        if (text := spell(arguments.get(key))) not in ("", implied):
            dimensions[key] = text
    return dimensions


def without_defaults(dimensions: dict[str, str]) -> dict[str, str]:
    """Versions that do not state a setting mean its default."""
    return {key: text for key, text in dimensions.items() if _IMPLIED.get(key) != text}


def spell_slos(limits: Iterable[tuple[str, Any]]) -> str:
    """The latency limits, in ms, that goodput is counted under."""
    return " ".join(f"{name}:{float(limit):g}" for name, limit in sorted(limits))


def add_server(server: dict[str, Any], dimensions: dict[str, str], context: dict[str, str]) -> None:
    """Add what SGLang's `server_info` says."""
    servers = [*(server.get("decode") or [server]), *(server.get("prefill") or ())]  # if disaggregated
    dimensions |= _server_dimensions(servers[0])
    context |= settings(servers[0], _SERVER_CONTEXT)
    if len(servers) > 1 and all(counts := [gpu_count(_server_dimensions(one)) or 0 for one in servers]):
        dimensions.setdefault("gpus", spell(sum(counts)))


def _server_dimensions(server: dict[str, Any]) -> dict[str, str]:
    dimensions = settings(server, _SERVER_DIMENSIONS)
    dimensions |= {name: size for name, size in settings(server, _SERVER_SPLITS).items() if size != "1"}
    # What 1.0 calls attn_dp_size was dp_size with enable_dp_attention, and stays one series with it.
    if "attn_dp" in dimensions and dimensions.get("dp", "1") in ("1", dimensions["attn_dp"]):
        dimensions |= {"dp": dimensions.pop("attn_dp"), "dp_attention": "true"}
    elif server.get("enable_dp_attention") and "attn_dp" not in dimensions:
        dimensions["dp_attention"] = "true"
    return dimensions
