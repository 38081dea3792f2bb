import json

import pytest

from benchtrail.errors import BenchtrailError
from benchtrail.gate.runs import label_changes
from benchtrail.model.redaction import is_secret_key, redact
from tests.samples.vllm import Serve
from tests.support import only_run

SECRET = "madeup0123456789abcdefXYZ"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Incorrect API key provided: {}", "Incorrect API key provided: ***"),
        ("The token '{}' has expired", "The token '***' has expired"),
        ("Invalid token: {}.", "Invalid token: ***."),
        ("401 for url: https://h/v1?token={}&n=1", "401 for url: https://h/v1?token=***&n=1"),
        ("token='{}', tp=2", "token=***, tp=2"),
        ("token='{}", "token=***"),
        ('{{"wandbKey": "{}", "tp": 2}}', '{"wandbKey": ***, "tp": 2}'),
        ("Authorization: Token {} refused", "Authorization: Token *** refused"),
        ("{{'Authorization': 'Bearer {}'}}", "{'Authorization': ***}"),
        ("sent Bearer {}", "sent Bearer ***"),
        ("Cookie: a=1; b={}", "Cookie: ***"),
        ("password=a@b,c&{}", "password=***"),
        ("api_key=['one', '{}'], tp=2", "api_key=***, tp=2"),
        ("--api-key one {} --port 1", "--api-key *** --port 1"),
        ("['--api-key', 'one', '{}', '--port']", "['--api-key', ***, '--port']"),
        ("--hf-token {} org/model", "--hf-token *** org/model"),
        ("https://github_pat_{}@h/x", "https://***@h/x"),
        ("https://{}@h/x", "https://***@h/x"),
        ("https://{}:x-oauth-basic@h/x", "https://***@h/x"),
        ("s3://id:a/b@{}@bucket/x", "s3://***@bucket/x"),
        ("got glpat-{0}, hf_{0} and sk-proj-{0}", "got ***, *** and ***"),
    ],
)
def test_secrets_in_text_are_masked(text, masked):
    assert redact(text.format(SECRET)) == masked


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'model.layers.0.weight'",
        "Unexpected key: lm_head.weight",
        "Unexpected token: <",
        "NoCredentialsError: Unable to locate credentials",
        "--api-key is required",
        "max_tokens=8, eos_token='</s>', time_per_token: 3.5, --max-num-batched-tokens 8192",
        "no token for Meta-Llama-3-8B-Instruct",
        "/models/hf_llama3_8b_instruct_fp8/snapshots/0123456789abcdef0123456789abcdef01234567",
        "sk-made-up/sk-example-bert-base-v1",
        "abfss://models@account/llama and docker://image:1.0@sha256:ab12",
        "http://localhost:8000/v1/models/llama@main",
    ],
)
def test_ordinary_text_survives(text):
    assert redact(text) == text


@pytest.mark.parametrize("key", ["wandbKey", "WANDBKEY", "token_hf", "HFToken", "ciToken", "x-api-key", "hf_token_2"])
def test_secret_keys(key):
    assert is_secret_key(key)


@pytest.mark.parametrize(
    "key", ["max_tokens", "tokenizer", "time_per_token", "timeToFirstToken", "token_budget", "author", "cache_key"]
)
def test_harmless_keys(key):
    assert not is_secret_key(key)


def test_metadata_keeps_no_secret():
    harmless = {"max_tokens": "8", "time_per_token": "3", "token_budget": "4096"}
    secrets = {"repo": f"https://glpat-{SECRET}@h/x", "wandbKey": SECRET, "token_hf": SECRET, "token_ours": SECRET}
    run = only_run(json.dumps(Serve(metadata=harmless | secrets).result()))
    assert SECRET not in repr((run.dimensions, run.context))
    assert run.dimensions.items() >= (harmless | {"repo": "https://***@h/x"}).items()


def test_relabel_masks_values_as_ingest_does():
    assert label_changes({"url": f"https://u:{SECRET}@h"}, []) == {"url": "https://***@h"}
    with pytest.raises(BenchtrailError, match="looks like a secret"):
        label_changes({"token_ours": SECRET}, [])


@pytest.mark.parametrize(
    "piece",
    ["a", "A", "1", "-", " ", "secret", "token=", "token=[", "--key ", "--key a ", "://a:", "sk-", "eyJ-", "per_"],
)
def test_long_text_is_got_through(piece):
    """In quadratic time, each would take minutes."""
    text = piece * (100_000 // len(piece))
    assert SECRET not in redact(f"key {text} token={SECRET}")
    assert is_secret_key(f"{text}_password")
