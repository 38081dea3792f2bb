"""What the serving clients of vLLM, SGLang and TensorRT-LLM call their figures and settings."""

import re
from functools import lru_cache

from benchtrail.model.metrics import name_from_label, statistic

# Our name: its console labels, in lower case, and its JSON keys.
_FIGURES = {
    "total_requests": ("total requests", "total_requests"),
    "requests": ("successful requests", "completed"),
    "failed_requests": ("failed requests", "total failed requests", "failed", "failed_requests"),
    "duration_s": ("benchmark duration (s)", "duration"),
    "input_tokens": ("total input tokens", "total_input_tokens"),
    "output_tokens": ("total generated tokens", "total_output_tokens"),
    "retokenized_output_tokens": ("total generated tokens (retokenized)", "total_output_tokens_retokenized"),
    "requests_per_s": ("request throughput (req/s)", "request_throughput", "request_inthroughput"),
    "good_requests_per_s": ("request goodput (req/s)", "request_goodput", "request_goodput:"),
    "input_tokens_per_s": ("input token throughput (tok/s)", "input_throughput"),
    "output_tokens_per_s": ("output token throughput (tok/s)", "output_throughput"),
    "total_tokens_per_s": (
        "total token throughput (tok/s)",
        "total throughput (tok/s)",
        "total_token_throughput",
        "total_throughput",
    ),
    "output_tokens_per_s_per_user": ("user throughput (tok/s)", "user_throughput"),
    "peak_output_chunks_per_s": ("peak output token throughput (tok/s)", "max_output_tokens_per_s"),
    "peak_requests_in_a_second": ("peak concurrent requests", "max_concurrent_requests"),
    "concurrency_mean": ("concurrency",),
    "rtfx": ("rtfx (inverse real-time factor)", "rtfx"),
    "acceptance_length_mean": ("acceptance length", "accept length", "spec_decode_acceptance_length", "accept_length"),
    "draft_acceptance_percent": ("acceptance rate (%)", "spec_decode_acceptance_rate"),
    "drafts": ("drafts", "spec_decode_num_drafts"),
    "draft_tokens": ("draft tokens", "spec_decode_draft_tokens"),
    "accepted_draft_tokens": ("accepted tokens", "spec_decode_accepted_tokens"),
    "energy_j": ("total energy (j)",),
    "output_tokens_per_j": ("output tokens per second per watt (tps/w)",),
    "power_w": ("total gpu power (w)",),
}
_NAMES = {spelling: name for name, spellings in _FIGURES.items() for spelling in spellings}
# What follows a statistic, as in `Mean TTFT (ms)` and `p99.9_ttft_ms`.
_FAMILIES = {
    "ttft_ms": "ttft_{}_ms",
    "tpot_ms": "tpot_{}_ms",
    "itl_ms": "itl_{}_ms",
    "e2el_ms": "latency_{}_ms",
    "e2e_latency_ms": "latency_{}_ms",
    "client_queue_time_ms": "client_queue_{}_ms",
    "e2el_including_client_queue_ms": "latency_with_client_queue_{}_ms",
    "request_ar": "request_ar_{}",
    "avg_decoded_tokens_per_iter": "acceptance_length_{}",
}

SETTING_LABELS = {
    "backend": "backend",
    "traffic request rate": "request_rate",
    "request rate configured (rps)": "request_rate",
    "maximum request concurrency": "concurrency",
    "max request concurrency": "concurrency",
    "max reqeuest concurrency": "concurrency",
    "turns per conversation (configured)": "turns_per_conversation",
    "inter-turn delay (ms)": "inter_turn_delay_ms",
}
# Keys of the result files and names of the clients' arguments. Of two with one name, the later wins.
DIMENSION_KEYS = {
    "endpoint_type": "backend",
    "backend": "backend",
    "model_id": "model",
    "dataset_name": "dataset",
    "num_prompts": "num_prompts",
    "request_rate": "request_rate",
    "max_concurrency": "concurrency",
    "burstiness": "burstiness",
    "label": "label",
    "tag": "label",
    "ramp_up_strategy": "ramp_up_strategy",
    "ramp_up_start_rps": "ramp_up_start_rps",
    "ramp_up_end_rps": "ramp_up_end_rps",
    "multi_turn_concurrency": "concurrency",
    **{key: key for key in ("num_conversations", "turns_per_conversation", "inter_turn_delay_ms")},
    **{key: key for key in ("prefix_global_ratio", "prefix_conversation_ratio", "prefix_unique_ratio")},
}
CONTEXT_KEYS = {
    "tokenizer_id": "tokenizer",
    **{key: key for key in ("best_of", "use_beam_search", "max_model_len", "run_number")},
}
BULK_KEYS = frozenset(
    {"input_lens", "output_lens", "ttfts", "itls", "e2els", "latencies", "start_times", "generated_texts", "errors"}
    | {"server_info"}
)


def known_figure(key: str) -> str | None:
    """Return our name for a JSON key, if it is a figure that we know."""
    spelling, _, family = key.partition("_")
    if family in _FAMILIES and (stat := statistic(spelling)):
        return _FAMILIES[family].format(stat)
    return _NAMES.get(key)


@lru_cache(maxsize=1024)
def row_meaning(label: str) -> tuple[str, bool]:
    """Return our name for a console label, and whether it is a setting."""
    label = " ".join(label.lower().split())
    if label in SETTING_LABELS:
        return SETTING_LABELS[label], True
    if position := re.fullmatch(r"position (\d+)", label):
        return position_name(int(position[1])), False
    key = re.sub(r"[ ()]+", "_", label.replace("std dev", "std").replace("incl.", "including")).rstrip("_")
    return _NAMES.get(label) or known_figure(key) or name_from_label(label), False


def position_name(position: int) -> str:
    return f"draft_position_{position}_acceptance_percent"
