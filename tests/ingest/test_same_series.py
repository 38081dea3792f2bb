"""Which runs are the same series, and when they ran."""

import json
import os
from datetime import UTC, datetime

import pytest

from benchtrail import BenchtrailError, parse
from benchtrail.model.naming import Naming
from tests.samples.trtllm import Bench
from tests.support import CORPUS, write


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("2026-04-07/qwen/c8.log", "qwen/c8"),
        ("2026/04/07/qwen/c8.log.gz", "qwen/c8"),
        ("qwen_20260407_031500_c8.txt", "qwen_c8"),
        ("qwen_20260407_0315.txt", "qwen"),
        ("20260407_2048_128.txt", "2048_128"),
        ("qwen-25-04-2026.out", "qwen"),
        ("manual__2026-04-07T03:15:00.123456+00:00_Ab3dE6gH/qwen.log", "qwen"),
        ("1775531700/qwen.log", "qwen"),
        ("0b9f6c1e-7d2a-4c55-9e10-3f8a2b6d4c77/qwen.log", "qwen"),
        ("trtllm-1.1.0rc2/qwen.log", "trtllm/qwen"),
        ("9fceb02/qwen.log", "qwen"),
        ("qwen/slurm-7310442.out", "qwen"),
        ("qwen_trial3/attempt=2.log", "qwen"),
        ("slurm-7310442.out", "(root)"),
        ("qwen_c131072_200000.log", "qwen_c131072_200000"),
        ("qwen_isl30002_qps2.0.log", "qwen_isl30002_qps2.0"),
        ("qwen_mem_0.912345", "qwen_mem_0.912345"),
        ("deadbeef/prerun3/qwen-v0.2.log", "deadbeef/prerun3/qwen-v0.2"),
        ("sglang_1227_200_512_128.jsonl", "sglang_200_512_128"),
        (
            "h100/sglang-oai-chat_0104_1000_generated-shared-prefix.jsonl",
            "h100/sglang-oai-chat_1000_generated-shared-prefix",
        ),
        ("vllm_0601_50_512_128_2imgs_1080p.jsonl", "vllm_50_512_128_2imgs_1080p"),
        ("jobs/chat/builds/400/archive/c8.json", "jobs/chat/builds/archive/c8"),
        ("builds/7/c8.json", "builds/c8"),
        ("runs/412/c8.json", "runs/c8"),
        ("pipelines/412/jobs/9731/128/c8.json", "pipelines/jobs/128/c8"),
        ("runs/15873420911/attempts/2/c8.json", "runs/attempts/c8"),
        ("pipeline-412/run_id=17/build#3/c8.json", "c8"),
        ("qwen.o73104", "qwen"),
        ("slurm-7310442_3.out", "3"),
        ("wandb/run-20260407_031500-x7k2p9qz/files/output.log", "wandb/files/output"),
        ("wandb/offline-run-20260407_031500-x7k2p9qz/files/output.log", "wandb/files/output"),
        ("run-20260407_031500-llama70b/c8.log", "llama70b/c8"),
        ("mlruns/731044209815524417/0b9f6c1e7d2a4c559e103f8a2b6d4c77/c8.log", "mlruns/731044209815524417/c8"),
        ("multirun/2026-04-07/03-15-00/1/c8.log", "multirun/1/c8"),
        ("01JR7Z3K8QW5N2XH4T6B9CDMVE/c8.log", "c8"),
        ("vllm-0.11.1rc2.dev200+g1a2b3c4d5/c8.json", "vllm/c8"),
        ("vllm-0.11.1rc2.dev200+g123456789.d20260601/c8.json", "vllm/c8"),
        ("vllm-0.11.1.dev7+g1a2b3c4d5.d20260601.cu128/c8.json", "vllm.cu128/c8"),
        ("vllm-0.1.dev9+g1a2b3c4/c8.json", "vllm/c8"),
        ("torch-2.9.0a0+git1a2b3c4/c8.json", "torch/c8"),
        ("v1.2.0-rc.1-45-g1a2b3c4-dirty/c8.json", "c8"),
        ("v1.2-45-g1a2b3c4_c8.json", "c8"),
        ("b4567/c8.json", "c8"),
        ("llama-b10231-bin/b4096-3-g1a2b3c4/c8.json", "llama-bin/c8"),
        ("Sat_Dec_26/c8.log", "c8"),
        ("Sat Dec  5 03:15:00 UTC 2026/c8.log", "c8"),
        ("Saturday, 26 December 2026/c8.log", "c8"),
        ("26-Dec-2026/c8.log", "c8"),
        ("2026/dec/26/c8.log", "c8"),
        ("qwen_16_Dec26_8.log", "qwen_16_8"),
        ("Dec-26/c8.log", "c8"),
        ("Dec26_03-15-00_sun/c8.log", "sun/c8"),
        ("Sat_2026-12-26/c8_2026-12-26_Sat.log", "c8"),
        ("sun_2026-12-27/c8.log", "sun/c8"),
        ("2026-W52/c8.log", "c8"),
        ("2026-12/2026-12-26/c8.log", "c8"),
        ("year=2026/month=12/day=26/c8.log", "c8"),
    ],
)
def test_name_is_the_path_without_its_occasion(path, name):
    assert Naming().facts(path).dimensions == {"name": name}


@pytest.mark.parametrize(
    "name",
    [
        *("concurrency/128/chat", "concurrency/412/chat", "bs_1024", "llama_405b", "sun/may/chat", "Sunday/chat"),
        *("runs/3/chat", "runs/24/chat", "runs/128/chat", "jobs/250/chat", "runs/513/chat", "max_jobs/412/chat"),
        *("pipeline_4/chat", "pipeline-512/chat", "pr-412/chat", "runs/412_128/chat", "builds/8b/chat"),
        *("b2048/chat", "qwen_b1500", "qwen_b2049", "b200/chat", "b580/chat", "c-64-g1a2b3c4", "Qwen3-4B-2507"),
        *("vllm_1024_200_512_128", "vllm_0128_0128_0064_0008", "qwen_1227_200_512_128", "sglang_1216_128_64"),
        *("enc512_dec16", "Enc512_Dec16", "dec_16/chat", "Dec8/chat", "qwen_may_16", "Jan_16_chat", "May/16/chat"),
        *("sun_may_16", "marlin_16_2024", "decode_16_2024", "isl_2024_w16", "2024_12/chat", "qwen.i128.o16384"),
    ],
)
def test_what_may_be_a_setting_stays_in_the_name(name):
    facts = Naming().facts(f"{name}.json")
    assert (facts.dimensions, facts.context) == ({"name": name}, {})


@pytest.mark.parametrize(
    ("path", "context", "time"),
    [
        ("v0.2.1.dev7+g1a2b3c4/a.log", {"version": "0.2.1.dev7+g1a2b3c4", "commit": "1a2b3c4"}, None),
        ("b4567/builds/412/a.log", {"version": "b4567", "occasion": "412"}, None),
        ("0b9f6c1e7d2a4c559e103f8a2b6d4c77/a.log", {"occasion": "0b9f6c1e7d2a4c559e103f8a2b6d4c77"}, None),
        ("Dec26/a.log", {"occasion": "Dec26"}, None),
        ("26dec2026/a.log", {"occasion": "26dec2026"}, datetime(2026, 12, 26)),
        ("May_5_2026_031500/a.log", {"occasion": "May_5_2026_031500"}, datetime(2026, 5, 5, 3, 15)),
        ("31-Feb-2026/a.log", {"occasion": "31-Feb-2026"}, None),
        ("year=2026/month=12/day=26/a.log", {"occasion": "year=2026/month=12/day=26"}, datetime(2026, 12, 26)),
    ],
)
def test_a_token_says_only_what_it_can(path, context, time):
    facts = Naming().facts(path)
    assert (facts.context, facts.time) == (context, time)


@pytest.mark.full
@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
def test_corpus_of_names():
    for case in json.loads((CORPUS / "series-names.json").read_text()):
        assert (Naming().facts(case["a"]).dimensions == Naming().facts(case["b"]).dimensions) == case["same"], case


def test_what_leaves_the_name_goes_to_context():
    context = Naming().facts("v1.2.0/9fceb02/job_77/a.log").context
    assert context == {"version": "1.2.0", "commit": "9fceb02", "occasion": "job_77"}


@pytest.mark.parametrize(
    ("path", "text", "zone", "time"),
    [
        ("2026-01-05/a.log", Bench().log(), "UTC", "2026-06-02T03:54:40"),
        ("a.log", Bench().log(), "Europe/Berlin", "2026-06-02T01:54:40"),
        ("2026-01-05/a.log", Bench().layout_c(), "UTC", "2026-01-05T00:00:00"),
        ("a_20260105T101500Z.log", Bench().layout_c(), "Asia/Tokyo", "2026-01-05T10:15:00"),
        ("2026-01-05/a.log", Bench().log().replace("/2026-", "/0001-"), "Asia/Tokyo", "2026-01-04T15:00:00"),
        ("01-02-2026/a.log", Bench().layout_c(), "UTC", "2023-11-14T22:13:20"),
    ],
    ids=["stated", "zoned", "path", "path with zone", "unset clock", "ambiguous date"],
)
def test_time_comes_from_the_file_then_the_path_then_the_clock(scratch, path, text, zone, time):
    os.utime(write(scratch / path, text), (0, 1_700_000_000))
    assert parse(scratch, timezone=zone)[0].time == datetime.fromisoformat(time).replace(tzinfo=UTC)


def test_nightly_benchmark_is_one_series_across_upgrades(scratch):
    write(scratch / "2026-06-01/0.14.0/chat.log", Bench(version="0.14.0").layout_a())
    write(scratch / "2026-06-02/0.17.0/chat.log.txt", Bench(version="0.17.0").layout_b())
    first, second = parse(scratch)
    assert first.dimensions == second.dimensions


def test_sweep_in_one_file_is_a_series_a_point_even_when_read_midway(scratch, store, scan):
    text = ""
    for number, concurrency in enumerate((7.9, 63.4, 62.9)):
        text += Bench(seconds=10 + number, concurrency=concurrency).log()
        write(scratch / "sweep.log", text)
        scan()
    assert [record.dimensions["sweep_concurrency"] for record in store.records()] == ["~8", "~64", "~64"]


def test_lengths_sweep_too_and_repeats_do_not(scratch):
    write(scratch / "a.log", Bench(isl=128).log() + Bench(isl=2048, concurrency=60).log())
    sweep = [{key: value for key, value in run.dimensions.items() if "sweep" in key} for run in parse(scratch)]
    assert sweep == [{"sweep_input_tokens": "~128"}, {"sweep_input_tokens": "~2048"}]


def test_path_pattern_replaces_the_guess(scratch):
    write(scratch / "h100/2026-06-01/llama_8b_c64.log", Bench().layout_c())
    write(scratch / "other.log", Bench().layout_b())
    matched, other = parse(
        scratch, path_patterns=["{gpu}/{date}/{model}_c{concurrency}.log"], labels={"site": "eu", "commit": "c1"}
    )
    assert matched.dimensions.items() >= {"gpu": "h100", "model": "llama_8b", "concurrency": "64", "site": "eu"}.items()
    assert (
        matched.context.items()
        >= {"date": "2026-06-01", "commit": "c1", "reported_model": "made-up/Example-8B"}.items()
    )
    assert ("name" in matched.dimensions, other.dimensions["name"]) == (False, "other")


def test_a_path_pattern_that_fits_no_path_is_named():
    naming = Naming(["{gpu}/{name}.log", "{name}.log"])
    (hint,) = naming.unmatched(["h100/chat.log.gz"])
    assert "'{name}.log' matches no file" in hint
    assert not naming.unmatched([])


def test_labels_that_look_like_secrets_are_dropped():
    labels = {
        "token_ours": "a1b2c3d4e5f6g7h8",
        "api_key": "x",
        "HF_TOKEN": "x",
        "db-password": "x",
        "max_tokens": "8",
        "tokenizer": "t",
    }
    assert Naming(labels=labels).facts("a").dimensions == {"name": "a", "max_tokens": "8", "tokenizer": "t"}


@pytest.mark.parametrize("settings", [{"path_patterns": ["{a b}"]}, {"path_patterns": ["{1}"]}, {"timezone": "Mars"}])
def test_bad_settings_are_named(settings):
    with pytest.raises(BenchtrailError, match=r"pattern|zone"):
        Naming(**settings)


@pytest.mark.parametrize("nightly", [False, True])
def test_sweep_point_on_the_border_between_two_names_keeps_its_first(scratch, store, scan, nightly):
    for day, concurrency in ((1, 53.5), (2, 54.2)):
        text = Bench(seconds=day, concurrency=7.9).log() + Bench(seconds=day, concurrency=concurrency).log()
        write(scratch / f"2026-06-0{day}/a.log", text)
        if nightly or day == 2:
            scan()
    assert [record.dimensions["sweep_concurrency"] for record in store.records()] == ["~8", "~48"] * 2


def test_a_file_written_on_the_day_that_its_path_names_has_its_hour(scratch):
    written = datetime(2026, 6, 9, 15, tzinfo=UTC)
    os.utime(write(scratch / "2026-06-09/a.log", Bench().layout_c()), (0, written.timestamp()))
    assert parse(scratch)[0].time == written
