import json

import pytest

from benchtrail.errors import BenchtrailError
from benchtrail.gate.decisions import label_changes
from benchtrail.ingest.pipeline import ingest
from benchtrail.model.redaction import is_secret_key, redact
from benchtrail.scratch import Scratch
from benchtrail.store.lines import to_line
from tests.samples import llama_cpp, ort
from tests.samples.trtllm import Bench
from tests.samples.vllm import Serve
from tests.support import make_record, write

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
        ("https://aws:" + "{0}" * 40 + "@h/simple", "https://***@h/simple"),
        ("proxy=ann:{}@proxy.invalid:3128", "proxy=***@proxy.invalid:3128"),
        ("https://h/m?X-Amz-Expires=60&X-Amz-Signature={}&n=1", "https://h/m?X-Amz-Expires=60&X-Amz-Signature=***&n=1"),
        ("'https://h/m?sv=1&sig=a%2Bb%3D' gave 403", "'https://h/m?sv=1&sig=***' gave 403"),
        ("https://h/api/run?code={}", "https://h/api/run?code=***"),
        ("SignedHeaders=host, Signature={}", "SignedHeaders=host, Signature=***"),
        ("curl -u ann:tulip https://h", "curl -u *** https://h"),
        ("curl -sSu ann:tulip", "curl -sSu ***"),
        ("curl -uann:tulip", "curl -u***"),
        ("curl --user='ann@h.invalid:red tulip' -f", "curl --user='***' -f"),
        ("['curl', '-u', 'ann:tulip', '-f']", "['curl', '-u', '***', '-f']"),
        ("docker login -u ann -p tulip h.invalid", "docker login -u ann -p *** h.invalid"),
        ("sshpass -p tulip ssh -p 22 h", "sshpass -p *** ssh -p 22 h"),
        ("mysql -h db -ptulip runs", "mysql -h db -p*** runs"),
        ("wandb login {}", "wandb login ***"),
        ("DB_PASS=tulip NEXUS_PASS=rose db_pw=iris TP=2", "DB_PASS=*** NEXUS_PASS=*** db_pw=*** TP=2"),
        ("user=ann pass={}", "user=ann pass=***"),
        ("Authorization: Basic YW5uOnR1bGlw", "Authorization: Basic ***"),
        ("header b'Basic YW5uOnJvc2U=' refused", "header b'Basic ***' refused"),
        ("[('x-api-key', '{}')]", "[('x-api-key', '***')]"),
        ("404 for https://hooks.slack.com/services/T01/B02/{}", "404 for https://hooks.slack.com/***"),
        ("with url: /services/T01/B02/{} (Caused by", "with url: /services/*** (Caused by"),
        ("https://chat.invalid/api/webhooks/12/{}", "https://chat.invalid/api/webhooks/***"),
        ("https://team.webhook.office.com/webhookb2/a@b/{}", "https://team.webhook.office.com/***"),
        ("https://api.telegram.org/bot12:{}/send", "https://api.telegram.org/bot***"),
        ("SLACK_WEBHOOK_URL=https://h/{}", "SLACK_WEBHOOK_URL=***"),
        ("bad -----BEGIN RSA PRIVATE KEY-----\n{}", "bad -----BEGIN RSA PRIVATE KEY-----***"),
    ],
)
def test_secrets_in_text_are_masked(text, masked):
    assert redact(text.format(SECRET)) == masked
    assert redact(masked) == masked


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
        "python -u run.py; docker run -u 1000:1000 -p 80:80; genai-perf -u localhost:8001 -u http://h/v1",
        "--gpu cuda:all --cpu x86:avx2 -gpu a100:large",
        "forward_pass=2, ENABLE_FUSION_PASS=1, first pass: ok, PASS: 3",
        "Basic usage of the Basic Authentication failed",
        "TypeError: wrong signature: forward(x), exit code=137",
        "/site-packages/accelerate/hooks/align.py and https://h/m?revision=0123456789abcdef",
        "llama3:8b@main and image:1.0@sha256:12ab",
        "tokens_file=/data/0123456789abcdef/x.json",
    ],
)
def test_ordinary_text_survives(text):
    assert redact(text) == text


@pytest.mark.parametrize("key", ["wandbKey", "WANDBKEY", "token_hf", "HFToken", "ciToken", "x-api-key", "hf_token_2"])
def test_secret_keys(key):
    assert is_secret_key(key)


@pytest.mark.parametrize(
    "key",
    [
        "max_tokens",
        "tokenizer",
        "time_per_token",
        "timeToFirstToken",
        "token_budget",
        "author",
        "cache_key",
        "fusion_pass",
    ],
)
def test_harmless_keys(key):
    assert not is_secret_key(key)


def stored(**fields):
    return json.loads(to_line(make_record(**fields)))


def test_a_stored_record_keeps_no_secret():
    harmless = {"max_tokens": "8", "time_per_token": "3", "token_budget": "4096"}
    labels = harmless | {"repo": f"https://glpat-{SECRET}@h/x", "wandbKey": "x", "DB_PASS": "x", "token_ours": SECRET}
    record = stored(dimensions=labels, context=labels)
    assert record["dimensions"] == record["context"] == harmless | {"repo": "https://***@h/x"}


def test_a_long_error_is_masked_before_it_is_cut():
    start = "x" * 475
    assert stored(error=f"{start} https://ann:{SECRET}@h/{'y' * 99}")["error"] == f"{start} https://***@h/{'y' * 10}"


LOGIN = f"https://ann:{SECRET}@h.invalid/m"
CRASH = Bench().start() + "Traceback (most recent call last):\nRuntimeError: "


@pytest.mark.parametrize(
    "content",
    [
        Bench().log().replace("made-up/Example-8B", LOGIN),
        CRASH + f"no weights at {LOGIN}\n",
        CRASH + f"{'x' * 260} {LOGIN}\nslurmstepd: error: *** JOB 5 CANCELLED AT noon ***\n",
        json.dumps(Serve(metadata={"repo": LOGIN, "hf_token": SECRET, "password": 12345678901234}).result()),
        json.dumps(ort.benchmark_record()).replace('"config": {', f'"config": {{"repo": "{LOGIN}", '),
        json.dumps(llama_cpp.result(model_filename=LOGIN)),
    ],
    ids=["setting", "cause", "shortened cause", "metadata", "customised field", "model file"],
)
def test_no_file_of_a_store_holds_a_secret_or_its_start(scratch, store, content):
    write(scratch / "run.txt", content)
    ingest(Scratch.at(scratch), store)
    written = b"".join(path.read_bytes() for path in scratch.parent.rglob("*.jsonl"))
    assert b"https://***@h.invalid" in written
    assert SECRET[:6].encode() not in written and b"12345678901234" not in written


def test_relabel_masks_values_as_ingest_does(store):
    made = store.decide(
        "relabel", ["a"], labels={"url": f"https://u:{SECRET}@h"}, reason=f"--api-key {SECRET}", user="me"
    )
    assert (made.labels, made.reason) == ({"url": "https://***@h"}, "--api-key ***")
    with pytest.raises(BenchtrailError, match="looks like a secret"):
        label_changes({"token_ours": SECRET}, [])


@pytest.mark.parametrize(
    "piece",
    [
        *("a", "A", "1", "-", " ", "secret", "token=", "token=[", "--key ", "--key a ", "://a:", "sk-", "eyJ-", "per_"),
        *("-u a", " -u 'a", " a:b", "mysql ", "://a/", "://a.", "?sig", "basic ", "/services/T", "A_", "pass=", "@a"),
    ],
)
def test_long_text_is_got_through(piece):
    """In quadratic time, each would take minutes."""
    text = piece * (100_000 // len(piece))
    assert SECRET not in redact(f"key {text} token={SECRET}")
    assert is_secret_key(f"{text}_password")
