"""Made-up results in the layouts of SGLang's one-batch tools."""

_LOAD = {"run_name": "default", "batch_size": 4, "input_len": 200, "output_len": 50}
ON_MODEL = _LOAD | {
    "prefill_latency": 0.02,
    "prefill_throughput": 40000.0,
    "median_decode_latency": 0.02,
    "median_decode_throughput": 200.0,
    "total_latency": 1.0,
    "overall_throughput": 1000.0,
}
ON_SERVER = _LOAD | {
    "latency": 1.25,
    "input_throughput": 3200.0,
    "output_throughput": 200.0,
    "overall_throughput": 800.0,
    "last_ttft": 0.25,
    "last_gen_throughput": 210.0,
    "acc_length": -1,
    "cache_hit_rate": None,
}
