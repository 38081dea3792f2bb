"""`run`, and what an ingest makes of a sidecar."""

import json
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

import benchtrail
from benchtrail import Benchmarks, BenchtrailError
from benchtrail.model.naming import SIDECAR
from tests.samples.trtllm import Bench
from tests.support import write


def red(store, scratch, **options):
    (benchmarks := Benchmarks(store)).ingest(scratch, **options)
    return [finding.events[-1].error for _, finding in benchmarks.check().open_findings()]


def sidecar(folder, **fields):
    write(folder / SIDECAR, json.dumps(fields, default=str))


def test_labels_and_the_machine_reach_the_record_and_nothing_else_does(cli, made_up, scratch, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "4711")
    monkeypatch.setenv("MY_SETTING", "made-up-private")
    labels = ["--label", "tp=2", "--label", "git_sha=abc1234", "--label", "hf_token=made-up-private"]
    done = cli("run", "--out", scratch / "chat", *labels, "--context", "rack=7", "--", *made_up({"*": 10}))
    (record,) = benchtrail.parse(scratch, labels={"site": "eu"})
    assert record.dimensions.items() >= {"name": "chat/out/c8", "tp": "2", "site": "eu"}.items()
    assert record.context.items() >= {"git_sha": "abc1234", "rack": "7", "job": "4711"}.items()
    assert record.context["host"] == socket.gethostname()
    assert "made-up-private" not in Path(done.stdout.strip(), SIDECAR).read_text()


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("nothing", "the command wrote no result"),
        ("crash", "the command exited with 1: RuntimeError: made-up trouble"),
        ({"8": 10, "16": "die"}, "the command exited with 9"),
    ],
)
def test_a_broken_run_is_red_on_the_first_night_and_until_it_is_mended(made_up, scratch, store, step, cause):
    benchtrail.run(made_up({"*": 10}), scratch / "other")
    assert benchtrail.run(made_up({"*": step}), scratch / "chat").error.startswith(cause)
    assert red(store, scratch, pattern="c*.json") == [cause]
    assert benchtrail.run(made_up({"*": 10}), scratch / "chat").error is None
    assert red(store, scratch) == []


def test_a_night_without_a_result_counts_against_the_series_of_its_folder_alone(scratch, store):
    for night in range(1, 5):
        for name in ("chat", "chatter"):
            folder = scratch / name / f"2026-06-0{night}"
            sidecar(folder, exit_status=0, started=f"2026-06-0{night}T02:00:00Z")
            if (name, night) != ("chat", 4):
                write(folder / "bench.log", Bench(seconds=50 + night / 100 + len(name)).log())
    (benchmarks := Benchmarks(store)).ingest(scratch)
    ((series, finding),) = benchmarks.check().open_findings()
    assert (series.benchmark, series.dimensions["name"], finding.kind) == ("trtllm-bench", "chat/bench", "failing")


def test_a_crash_in_the_log_is_one_failure_with_the_logs_cause(scratch):
    sidecar(scratch, exit_status=1)
    write(scratch / "chat.log", Bench(seconds=50).crash())
    assert [(run.benchmark, run.status) for run in benchtrail.parse(scratch)] == [("trtllm-bench", "failed")]


def test_a_running_command_is_left_alone_and_one_that_never_ended_has_failed(scratch, store):
    now = datetime.now(UTC)
    write(scratch / "chat.log", Bench(seconds=50).log())
    sidecar(scratch, started=now - timedelta(hours=2), deadline=now + timedelta(hours=1))
    assert Benchmarks(store).ingest(scratch).skipped_by_reason == {"its command is still running": 2}
    sidecar(scratch, started=now - timedelta(hours=2), deadline=now - timedelta(hours=1))
    assert red(store, scratch) == ["the command never finished"]


def test_a_sidecar_with_a_typo_holds_its_results_back_until_it_is_mended(scratch, store):
    write(scratch / "a/b/chat.log", Bench(seconds=50).log())
    sidecar(scratch / "a", lables={"site": "eu"})
    assert "unknown field `lables`" in Benchmarks(store).ingest(scratch).problems["a/b/chat.log"]
    sidecar(scratch / "a", labels={"site": "eu", "slots": 4}, machine={"version": "1", "gpu": "other"})
    Benchmarks(store).ingest(scratch / "a/b", root=scratch, labels={"gpu": "mine"})
    (record,) = store.records()
    assert record.dimensions.items() >= {"site": "eu", "slots": "4", "gpu": "mine"}.items()
    assert record.context["version"] != "1"


@pytest.mark.full
def test_a_hang_is_ended_with_its_children(made_up, scratch):
    ran = benchtrail.run(made_up({"*": "hang"}), scratch, time_limit="1s")
    assert (ran.exit_status, ran.error) == (124, "the command was ended at its time limit of 1s")
    assert made_up.pids
    assert all(not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie" for pid in made_up.pids)


def test_a_missing_command_is_refused_and_is_a_failed_run(scratch, store):
    with pytest.raises(BenchtrailError, match="cannot run 'no-such-benchmark'"):
        benchtrail.run(["no-such-benchmark"], scratch)
    assert red(store, scratch) == ["cannot run 'no-such-benchmark': No such file or directory"]


def test_a_sidecar_may_have_a_bom_and_a_number_in_quotes(scratch):
    write(scratch / "benchtrail-run.json", '\ufeff{"labels": {"site": "007"}, "exit_status": "137"}')
    (record,) = benchtrail.parse(scratch)
    assert (record.status, record.dimensions["site"], record.error) == ("failed", "007", "the command exited with 137")
