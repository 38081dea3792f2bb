"""Made-up output of ONNX Runtime's BenchmarkRecord and of `onnxruntime_perf_test`."""

import pandas

COMMAND = "+ onnxruntime_perf_test -e cuda -r 100 encoder.onnx\n"


def benchmark_record(latency=25.5, date="2026-01-15 10:00:00", **config):
    settings = {"backend": "onnxruntime", "batch_size": 2, "precision": "fp16", "measured_runs": 100}
    return {
        "config": settings | {"model_info": {"full_name": "example/encoder"}} | config,
        "metadata": {"device": "cuda", "package_name": "onnxruntime", "package_version": "1.20.0"},
        "metrics": {"latency_ms_mean": latency, "throughput_qps": 2000 / latency, "max_memory_usage_GB": 1.25},
        "trigger_date": date,
    }


def benchmark_csv(records, **options):
    return pandas.json_normalize(records).to_csv(index=False, **options)


def perf_test(mean=0.0125017):
    spread = {"Min": 0.9, "Max": 1.5, "P50": 0.99, "P90": 1.1, "P95": 1.2, "P99": 1.3, "P999": 1.4}
    return f"""\
Session creation time cost: 0.286847 s
First inference time cost: 31 ms
Total inference time cost: {100 * mean:g} s
Total inference requests: 100
Average inference time cost total: {1000 * mean:g} ms
Total inference run time: {101 * mean:g} s
Number of inferences per second: {100 / 101 / mean:g}
Avg CPU usage: 44 %
Peak working set size: 838090752 bytes
Avg CPU usage:44
Peak working set size:838090752
Runs:100
""" + "".join(f"{stat} Latency: {mean * factor:g} s\n" for stat, factor in spread.items())
