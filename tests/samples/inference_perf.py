"""A made-up stage in the layout of inference-perf."""


def _summary(mean):
    return {"mean": mean, "median": mean / 2, "p99.9": mean * 4}


def stage(load=None, successes=40, failures=0):
    seconds = {
        "request_latency": 2.0,
        "time_to_first_token": 0.25,
        "time_per_output_token": 0.03,
        "inter_token_latency": 0.02,
        "normalized_time_per_output_token": 0.04,
    }
    rates = {"requests": 4.0, "input_tokens": 400.0, "output_tokens": 200.0, "total_tokens": 600.0}
    return {
        "benchmark_time_seconds": 10.0,
        "load_summary": {"count": successes + failures} | ({"requested_rate": 4.0} if load is None else load),
        "successes": {
            "count": successes,
            "latency": {key: _summary(mean) if successes else None for key, mean in seconds.items()},
            "throughput": {f"{key}_per_sec": rate if successes else 0.0 for key, rate in rates.items()},
            "prompt_tokens": {"total": 4000.0} | _summary(100.0),
            "output_len": _summary(50.0),
            "output_tokens": _summary(51.0),
        },
        "failures": {"count": failures, "by_label": {"503 - other": {"messages": [{"message": "made-up-key"}]}}},
    }
