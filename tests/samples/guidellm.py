"""Made-up reports in the layout of GuideLLM."""


def _by_status(mean):
    def summary(value):
        spread = {"std_dev": value / 10, "min": value / 2, "max": value * 3, "count": 20 if value else 0}
        spread["total_sum"] = value * 20
        return {"mean": value, "median": value, "percentiles": {"p001": value / 2, "p999": value * 2}} | spread

    return {"successful": summary(mean), "total": summary(mean * 7)}


def benchmark(strategy=None, profile="concurrent", index=0, successful=20, errored=0, **changes):
    means = {
        "request_latency": 1.5,
        "time_to_first_token_ms": 240,
        "inter_token_latency_ms": 20,
        "time_per_output_token_ms": 23.4,
        "requests_per_second": 2.5,
        "prompt_tokens_per_second": 640,
        "output_tokens_per_second": 160,
        "tokens_per_second": 800,
        "request_concurrency": 3.75,
        "prompt_token_count": 256,
        "output_token_count": 64,
    } | changes
    error = "HTTPStatusError(\"Client error '403 Forbidden' for made-up-key\")"
    return {
        "config": {
            "run_index": index,
            "strategy": strategy or {"type_": "concurrent", "streams": 4, "max_concurrency": 4},
            "profile": {"kind": profile, "sweep_size": 4},
            "backend": {"model": "made-up/Example-8B", "extras": {"headers": {"X-Team": "made-up-key"}}},
        },
        "metrics": {key: _by_status(mean if successful else 0) for key, mean in means.items()}
        | {"request_totals": {"successful": successful, "errored": errored, "incomplete": 3}},
        "requests": {"errored": [{"info": {"error": error}}] * errored},
        "start_time": 1780372480.5 + 10 * index,
        "duration": 8.0,
    }


def report(*benchmarks, labels=None, **data):
    source = {"kind": "synthetic_text", "prompt_tokens": 256, "output_tokens": 64, "turns": 1} | data
    return {
        "metadata": {"guidellm_version": "0.8.1"},
        "config": {"metadata": {"labels": labels or {}}, "spec": {"data": [source]}},
        "benchmarks": list(benchmarks),
    }
