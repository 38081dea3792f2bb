import json

from tests.samples.sglang_one_batch import ON_MODEL, ON_SERVER
from tests.support import only_run


def test_a_batch_on_the_model():
    run = only_run(json.dumps(ON_MODEL))
    assert run.dimensions == {"batch_size": "4", "input_length": "200", "output_length": "50"}
    assert run.metrics == {
        "ttft_mean_ms": 20,
        "itl_p50_ms": 20,
        "latency_mean_ms": 1000,
        "prefill_tokens_per_s": 40000,
        "generation_tokens_per_s": 200,
        "total_tokens_per_s": 1000,
    }


def test_a_batch_on_a_server():
    assert only_run(json.dumps(ON_SERVER)).metrics == {
        "ttft_max_ms": 250,
        "latency_mean_ms": 1250,
        "prefill_tokens_per_s": 3200,
        "session_generation_tokens_per_s": 200,
        "total_tokens_per_s": 800,
    }


def test_a_single_token_has_no_decode_rate():
    assert "session_generation_tokens_per_s" not in only_run(json.dumps(ON_SERVER | {"output_len": 1})).metrics


def test_a_runs_name_makes_a_series():
    assert only_run(json.dumps(ON_MODEL | {"run_name": "eager"})).dimensions["label"] == "eager"
