import io
import json
import runpy

import pytest

from benchtrail import parse
from benchtrail.exports import export
from tests.samples.trtllm import Bench
from tests.support import CORPUS, write

RUN = Bench(seconds=50, isl=512.5)


def xlml(path, **options):
    export(parse(path, **options), "xlml", file := io.BytesIO())
    return [json.loads(line) for line in file.getvalue().splitlines()]


def test_two_maps_under_the_console_labels(scratch):
    assert xlml(write(scratch / "a.txt", RUN.layout_b())) == [
        {
            "dimensions": {
                "Model": "made-up/Example-8B",
                "Engine Directory": "/engines/example",
                "TensorRT-LLM Version": "0.20.0",
                "Dtype": "bfloat16",
                "KV Cache Dtype": "None",
                "Quantization": "FP8",
                "Scheduling Policy": "Guaranteed No Evict",
            },
            "metrics": {
                "Max Input Length": 1024,
                "Max Sequence Length": 4096,
                "TP Size": 2,
                "PP Size": 1,
                "Max Runtime Batch Size": 256,
                "Max Runtime Tokens": 8192,
                "KV Memory Percentage": 90,
                "Number of requests": 1000,
                "Average Input Length (tokens)": 512.5,
                "Average Output Length (tokens)": 128,
                "Token Throughput (tokens/sec)": 2560,
                "Request Throughput (req/sec)": 20,
                "Total Latency (ms)": 50000,
            },
        }
    ]


def test_token_throughput_stays_output_only_in_the_newest_layout(scratch):
    metrics = xlml(write(scratch / "a.txt", RUN.layout_c()))[0]["metrics"]
    assert metrics["Token Throughput (tokens/sec)"] == 2560
    assert metrics["Total Token Throughput (tokens/sec)"] == 20 * (512.5 + 128)


def test_status_and_labels_travel_as_dimensions(scratch):
    (row,) = xlml(write(scratch / "a.txt", RUN.crash("boom")), labels={"gpu": "H100"})
    assert (row["dimensions"]["Status"], row["dimensions"]["gpu"], row["metrics"]) == ("failed", "H100", {})


@pytest.mark.full
@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
@pytest.mark.parametrize("name", ["bench_0.16_tp8_raw.txt", "bench_0.16_tp8_ucx_noise_raw.txt"])
def test_equal_to_the_converter_where_it_is_right(tmp_path, name):
    converter = runpy.run_path(CORPUS.parent / "baseline" / "trtllm_bench_jsonl_converter.py")
    converter["convert_to_jsonl"](CORPUS / "tensorrt-llm" / name, tmp_path / "theirs.jsonl")
    theirs = json.loads((tmp_path / "theirs.jsonl").read_text())
    del theirs["metrics"]["Issue Rate (req/sec)"]
    assert xlml(CORPUS / "tensorrt-llm" / name) == [theirs]
