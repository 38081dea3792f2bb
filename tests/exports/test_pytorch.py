import io
import json
import math

import pytest

from benchtrail.exports import export
from tests.support import make_record


def exported(*records):
    export(records, "pytorch", file := io.BytesIO())
    return json.loads(file.getvalue(), parse_constant=pytest.fail)


def values(rows):
    return {row["metric"]["name"]: row["metric"]["benchmark_values"] for row in rows}


def test_one_record_a_metric_with_what_the_dashboard_reads():
    run = make_record(
        id="a1",
        benchmark="vllm-serve",
        dimensions={"model": "m", "tp": "4", "request_rate": "inf", "input_length": "200", "gpu": "NVIDIA H100"},
        context={"version": "0.11.0", "head_sha": "0c351dd"},
        metrics={"ttft_p50_ms": 21.5, "itl_p99_9_ms": 9, "tpot_std_ms": 0.5, "output_tokens_per_s": 1200.25},
    )
    rows = exported(run)
    assert values(rows) == {
        "median_ttft_ms": [21.5],
        "p99.9_itl_ms": [9],
        "std_tpot_ms": [0.5],
        "output_tokens_per_s": [1200.25],
    }
    assert rows[0] == {
        "schema_version": "v3",
        "timestamp": 1780272000,
        "head_sha": "0c351dd",
        "benchmark": {
            "name": "vLLM benchmark",
            "mode": "inference",
            "dtype": "",
            "extra_info": {
                "args": {
                    "model": "m",
                    "tensor_parallel_size": "4",
                    "request_rate": "inf",
                    "input_len": "200",
                    "gpu": "NVIDIA H100",
                },
                "device": "cuda",
                "arch": "NVIDIA H100",
                "tool": "vllm-serve",
                "record_id": "a1",
                "version": "0.11.0",
                "head_sha": "0c351dd",
            },
        },
        "model": {"name": "m", "backend": ""},
        "runners": [{"name": "cuda", "type": "NVIDIA H100"}],
        "metric": {"name": "median_ttft_ms", "benchmark_values": [21.5], "extra_info": {"unit": "ms"}},
    }


def test_vllms_other_commands_keep_its_names_and_units():
    rows = exported(
        make_record(benchmark="vllm-latency", metrics={"latency_mean_ms": 1500}),
        make_record(benchmark="vllm-throughput", metrics={"requests_per_s": 4, "total_tokens_per_s": 900}),
    )
    assert values(rows) == {"latency": [1.5], "requests_per_second": [4], "tokens_per_second": [900]}


def test_unknown_hardware_is_left_to_the_uploader():
    (row,) = exported(make_record(benchmark="sglang-serve"))
    assert "runners" not in row
    assert row["benchmark"]["extra_info"]["device"] == "unknown"


def test_the_file_is_strict_json_whatever_the_runs_hold():
    odd = {"a": math.nan, "b": -math.inf, "c": 1e39, 'd%b"': 2}
    runs = [make_record(metrics={}), make_record(metrics=odd, dimensions={"name": '"%s\n'}), make_record(metrics={})]
    assert values(exported(*runs)) == {'d%b"': [2]}
    assert exported() == []
