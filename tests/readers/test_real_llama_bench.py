"""The real programs, on a model of random weights that is small enough to be written here."""

import json
import re
import subprocess

import gguf
import numpy as np
import pytest

from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from tests.support import write

pytestmark = pytest.mark.full

WIDTH, VOCABULARY = 64, 128
LAST_ROW = re.compile(r'\| +2 \| +24 \||"n_kv": 24')
RATES = {("16", "0"): "input_tokens_per_s", ("0", "8"): "output_tokens_per_s", ("8", "4"): "total_tokens_per_s"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "random.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")  # Both benchmarks feed random token ids.
    square = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {f"blk.0.{name}": (WIDTH, WIDTH) for name in square} | {"token_embd": (VOCABULARY, WIDTH)}
    shapes |= dict.fromkeys(("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"), (WIDTH,))
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.standard_normal(shape, np.float32) / WIDTH)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def run(program, model, options, **streams):
    command = [program, "-m", model, "-t", "1", *options.split()]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, **streams)


def stored(scratch, store, text):
    write(scratch / "bench.out", text)
    ingest(Scratch.at(scratch), store)
    return list(store.records())


@pytest.mark.parametrize("form", ["json", "jsonl", "csv", "md"])
def test_each_form_gives_the_rates_that_were_measured(model, scratch, store, form):
    options = f"-p 16 -n 8 -pg 8,4 -r 2 -o {form} -oe jsonl"
    done = run("llama-bench", model, options, stderr=subprocess.PIPE, check=True)
    results = [json.loads(line) for line in done.stderr.splitlines() if line.startswith("{")]
    measured = {(str(one["n_prompt"]), str(one["n_gen"])): one["avg_ts"] for one in results}
    records = stored(scratch, store, done.stdout)
    assert [(one.benchmark, one.status) for one in records] == [("llama-bench", "complete")] * 3
    metrics = {(one.dimensions["input_length"], one.dimensions["output_length"]): one.metrics for one in records}
    assert {load: metrics[load][rate] for load, rate in RATES.items()} == pytest.approx(measured, abs=0.0051)


@pytest.mark.parametrize("form", ["json", "jsonl", "md"])
def test_a_missing_second_model_costs_only_its_own_test(model, scratch, store, form):
    options = f"-m missing.gguf -p 16 -n 0 -r 1 --progress -o {form}"
    records = stored(scratch, store, run("llama-bench", model, options, stderr=subprocess.STDOUT).stdout)
    assert sorted(one.status for one in records) == ["complete", "failed"]


@pytest.mark.parametrize("form", ["md", "jsonl"])
def test_batches(model, scratch, store, form):
    options = f"-c 256 -npp 8 -ntg 4 -npl 1,2 --output-format {form}"
    # Now and then it exits before its logging thread has written the last rows.
    tries = (run("llama-batched-bench", model, options, stderr=subprocess.STDOUT, check=True) for _ in range(10))
    records = stored(scratch, store, next(done.stdout for done in tries if LAST_ROW.search(done.stdout)))
    assert sorted((one.dimensions["batch_size"], one.status) for one in records) == [
        ("1", "complete"),
        ("2", "complete"),
    ]
