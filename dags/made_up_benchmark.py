"""Stands in for a benchmark in the example sweep and investigation, so that they need no GPU. It measures nothing.

Its figures are made up: output throughput grows with concurrency, and falls by 11% from version 0.20.6 on.
"""

import json
import os
import random
from pathlib import Path

if __name__ == "__main__":
    version = os.environ.get("BENCHTRAIL_REVISION", "0.21.0")
    concurrency = int(os.environ.get("CONCURRENCY", "64"))
    is_slow = [int(part) for part in version.split(".")] >= [0, 20, 6]
    seconds = 128 * (6 + 0.29 * concurrency) / concurrency * (1.12 if is_slow else 1) * random.gauss(1, 0.006)
    result = {
        "backend": "vllm",
        "model_id": "made-up/Example-8B",
        "num_prompts": 1000,
        "max_concurrency": concurrency,
        "duration": seconds,
        "completed": 1000,
        "failed": 0,
        "total_input_tokens": 512_000,
        "total_output_tokens": 128_000,
        "request_throughput": 1000 / seconds,
        "output_throughput": 128_000 / seconds,
        "median_ttft_ms": seconds * concurrency / 10,
        "median_tpot_ms": seconds * concurrency / 135,
        "median_e2el_ms": seconds * concurrency,
    }
    Path(os.environ["BENCHTRAIL_OUT"], "result.json").write_text(json.dumps(result))
