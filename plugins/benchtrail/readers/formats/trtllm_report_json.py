"""The file that `trtllm-bench --report_json` writes."""

from functools import lru_cache
from typing import Any

from benchtrail.model.metrics import name_from_label, statistic
from benchtrail.readers.core.kinds import JsonReader
from benchtrail.readers.core.labels import spell
from benchtrail.readers.core.run import Run
from benchtrail.readers.formats.trtllm_bench import make_run

_SETTINGS = {
    "engine": {
        key: key
        for key in (
            "model", "model_path", "engine_dir", "revision", "version", "dtype", "kv_cache_dtype",
            "quantization", "max_input_length", "max_sequence_length",
        )
    },
    "machine": {"name": "gpu"},
    "world_info": {
        "tp_size": "tp",
        "pp_size": "pp",
        "ep_size": "ep",
        "max_batch_size": "max_batch_size",
        "max_num_tokens": "max_num_tokens",
        "scheduling_policy": "scheduling_policy",
    },
    "decoding_stats": {"mode": "decoding_mode"},
    "dataset": {"dataset_path": "dataset_path"},
}  # fmt: skip

_MEASURED_SECTIONS = ("request_info", "performance", "streaming_metrics", "decoding_stats", "energy")
_FIGURES = {
    "num_requests": "requests",
    "avg_num_concurrent_requests": "concurrency_mean",
    "avg_input_length": "input_tokens_mean",
    "avg_output_length": "output_tokens_mean",
    "total_latency_ms": "duration_ms",
    "avg_request_latency_ms": "latency_mean_ms",
    "request_throughput_req_s": "requests_per_s",
    "system_output_throughput_tok_s": "output_tokens_per_s",
    "system_total_throughput_tok_s": "total_tokens_per_s",
    "output_throughput_per_user_tok_s": "output_tokens_per_s_per_user",
    "output_throughput_per_gpu_tok_s": "output_tokens_per_s_per_gpu",
    "batch_full_output_throughput_tok_s": "full_batch_output_tokens_per_s",
    "token_output_speed_tok_s": "decode_speed_mean_tokens_per_s",
    "avg_ttft_ms": "ttft_mean_ms",
    "avg_tpot_ms": "tpot_mean_ms",
    "total_energy_j": "energy_j",
    "output_tps_per_w": "output_tokens_per_j",
    "average_gpu_power": "power_per_gpu_w",
}
_DISTRIBUTIONS = {
    "request_latency_percentiles_ms": "latency_{}_ms",
    "tpot_percentiles": "tpot_{}_ms",
    "ttft_percentiles": "ttft_{}_ms",
    "gen_tps_percentiles": "decode_speed_{}_tokens_per_s",
    "acceptance_percentiles": "generated_tokens_per_step_{}",
    "num_draft_tokens_percentiles": "draft_tokens_{}",
    "num_accepted_draft_tokens_percentiles": "accepted_draft_tokens_{}",
    "draft_acceptance_rate_percentiles": "draft_acceptance_{}",
    "acceptance_length_percentiles": "acceptance_length_{}",
    "isl_stats": "dataset_input_tokens_{}",
    "osl_stats": "dataset_output_tokens_{}",
    "seq_len_stats": "dataset_total_tokens_{}",
}


def _read(report: dict[str, Any]) -> Run:
    metrics: dict[str, float] = {}
    for section in _MEASURED_SECTIONS:
        _add_figures(report.get(section) or {}, metrics)
    dataset = report.get("dataset") or {}
    _add_figures({key: value for key, value in dataset.items() if key in _DISTRIBUTIONS}, metrics)
    if "num_requests" in dataset:
        metrics["dataset_requests"] = float(dataset["num_requests"])
    if "duration_ms" in metrics:
        metrics["duration_s"] = metrics.pop("duration_ms") / 1000
    return make_run(_settings(report), metrics)


def _add_figures(section: dict[str, Any], metrics: dict[str, float]) -> None:
    for key, value in section.items():
        if type(value) in (int, float):
            metrics[_FIGURES.get(key) or name_from_label(key)] = float(value)
        elif isinstance(value, dict):
            for spelling, figure in value.items():
                if type(figure) in (int, float):
                    metrics[_statistic_name(key, spelling)] = float(figure)


@lru_cache(maxsize=1024)
def _statistic_name(block: str, spelling: str) -> str:
    stat = statistic(spelling)
    if stat and block in _DISTRIBUTIONS:
        return _DISTRIBUTIONS[block].format(stat)
    return name_from_label(f"{block} {spelling}")


def _settings(report: dict[str, Any]) -> dict[str, str]:
    settings = {
        name: spell(value)
        for section, names in _SETTINGS.items()
        for key, name in names.items()
        if (value := (report.get(section) or {}).get(key)) is not None
    }
    backend = spell(report["engine"].get("backend")).lower()
    settings["backend"] = "tensorrt" if backend == "trt" else backend
    if (share := report["world_info"].get("kv_cache_percentage")) is not None:
        # A percent in 0.20 and a fraction later. Nobody gives the cache 1% or less.
        settings["kv_cache_percent"] = f"{share * 100 if share <= 1 else share:.2f}"
    for key, name in (("memory.total", "gpu_memory_gib"), ("clocks.mem", "gpu_memory_ghz")):
        if (figure := (report.get("machine") or {}).get(key)) is not None:
            settings[name] = f"{figure:.2f}"
    return settings


READERS = (JsonReader(frozenset({"engine", "world_info", "request_info", "performance"}), _read),)
