"""What each line of a trtllm-bench console report means."""

import re
from functools import lru_cache

from benchtrail.model.metrics import name_from_label, statistic

# Kinds of line.
FIGURE, SETTING, STATISTIC, BLANK, RULE, TITLE, UNKNOWN, FOREIGN = range(8)

FIGURES = {
    "Number of requests": "requests",
    "Number of concurrent requests": "concurrency_mean",
    "Average Input Length (tokens)": "input_tokens_mean",
    "Average Output Length (tokens)": "output_tokens_mean",
    "Request Throughput (req/sec)": "requests_per_s",
    "Token Throughput (tokens/sec)": "output_tokens_per_s",
    "Total Output Throughput (tokens/sec)": "output_tokens_per_s",
    "Total Token Throughput (tokens/sec)": "total_tokens_per_s",
    "Total Latency (seconds)": "duration_s",
    "Total Latency (ms)": "duration_ms",
    "Average request latency (ms)": "latency_mean_ms",
    "Per GPU Output Throughput (tokens/sec/gpu)": "output_tokens_per_s_per_gpu",
    "Per GPU Output Throughput (tps/gpu)": "output_tokens_per_s_per_gpu",
    "Per User Output Throughput (tokens/sec/user)": "output_tokens_per_s_per_user",
    "Per User Output Throughput [w/ ctx] (tps/user)": "output_tokens_per_s_per_user",
    "Generation Token Throughput (tokens/sec)": "decode_speed_mean_tokens_per_s",
    "Per User Output Speed (tps/user)": "decode_speed_mean_tokens_per_s",
    "Per User Output Speed [1/TPOT] (tokens/sec/user)": "decode_speed_mean_tokens_per_s",
    "Average time-to-first-token (ms)": "ttft_mean_ms",
    "Average time-to-first-token [TTFT] (ms)": "ttft_mean_ms",
    "Average inter-token latency (ms)": "tpot_mean_ms",
    "Average time-per-output-token [TPOT] (ms)": "tpot_mean_ms",
    "Batch-Full Output Throughput (tokens/sec)": "full_batch_output_tokens_per_s",
    "Acceptance Rate (Speculative)": "acceptance_length_mean",
    "Total Energy (J)": "energy_j",
    "Output Tokens per Second per Watt (tps/W)": "output_tokens_per_j",
    "Average GPU Power (W)": "power_per_gpu_w",
    "Number of Sequences": "dataset_requests",
    "MIN (ms)": "generation_min_ms",
    "MAX (ms)": "generation_max_ms",
    "AVG (ms)": "generation_mean_ms",
    "P90 (ms)": "generation_p50_ms",  # The old `latency` report fills its P90 rows from the median.
    "P95 (ms)": "generation_p95_ms",
    "P99 (ms)": "generation_p99_ms",
}

SETTINGS = {
    "Model": "model",
    "Model Path": "model_path",
    "Engine Directory": "engine_dir",
    "Revision": "revision",
    "TensorRT-LLM Version": "version",
    "TensorRT LLM Version": "version",
    "Dtype": "dtype",
    "KV Cache Dtype": "kv_cache_dtype",
    "Quantization": "quantization",
    "Max Input Length": "max_input_length",
    "Max Sequence Length": "max_sequence_length",
    "TP Size": "tp",
    "PP Size": "pp",
    "EP Size": "ep",
    "Max Runtime Batch Size": "max_batch_size",
    "Max Runtime Tokens": "max_num_tokens",
    "Scheduling Policy": "scheduling_policy",
    "KV Memory Percentage": "kv_cache_percent",
    "Dataset Path": "dataset_path",
}

BREAKDOWNS = {
    "Latency": "latency_{}_ms",
    "TTFT": "ttft_{}_ms",
    "TPOT": "tpot_{}_ms",
    "GTPS": "decode_speed_{}_tokens_per_s",
    "AR": "generated_tokens_per_step_{}",
    "DT": "draft_tokens_{}",
    "ADT": "accepted_draft_tokens_{}",
    "DAR": "draft_acceptance_{}",
    "AL": "acceptance_length_{}",
}

_TITLES = (
    r"ENGINE DETAILS|[A-Z_]+ BACKEND|STARTUP METRICS|MACHINE DETAILS|REQUEST DETAILS|DATASET DETAILS"
    r"|WORLD \+ RUNTIME INFORMATION|(?:PERFORMANCE|GENERAL|THROUGHPUT|LATENCY) OVERVIEW|(?:STREAMING )?STATISTICS"
    r"|(?:GENERATION LATENCY|ACCEPTANCE) BREAKDOWN|DECODING STATISTICS \(.*\)"
)


@lru_cache(maxsize=4096)
def meaning(label: str) -> tuple[int, str]:
    """Classify a line by what stands before its first colon, and give the name that goes with it."""
    label = " ".join(label.split())
    if label in FIGURES:
        return FIGURE, FIGURES[label]
    if label in SETTINGS:
        return SETTING, SETTINGS[label]
    # The issue rate is nanoseconds a request times 1e9: no rate, and no measurement.
    if label in ("", "Input Output Seq. Length", "Issue Rate (req/sec)") or label.startswith("--"):
        return BLANK, ""
    if label.startswith("=====") and not label.strip("="):
        return RULE, ""
    if title := re.fullmatch(rf"(?:= )?({_TITLES})|= ([A-Z][A-Z ]+)", label):
        return TITLE, title[1] or title[2]
    if label.isupper() and (stat := statistic(label)):
        return STATISTIC, stat
    row = re.fullmatch(r"\[(\w+)\] (\w+)", label)
    if row and row[1] in BREAKDOWNS and (stat := statistic(row[2])):
        return FIGURE, BREAKDOWNS[row[1]].format(stat)
    if row or re.fullmatch(r"[A-Za-z][\w .()\[\]/%-]{2,80}", label):
        return UNKNOWN, name_from_label(label)
    return FOREIGN, ""
