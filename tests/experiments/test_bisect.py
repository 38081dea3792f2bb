import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

import benchtrail
from benchtrail import Benchmarks, BenchtrailError, Store
from benchtrail.gate.render import as_document
from benchtrail.web.offline import write_report
from tests.servers import wait_for
from tests.support import make_record, write

REVISIONS = [f"r{at}" for at in range(8)]


def plan(*steps):
    return dict(zip(REVISIONS, steps, strict=True))


@pytest.mark.full
def test_it_finds_a_commit_without_touching_the_checkout(cli, made_up, git):
    good = git.commit("Start", plan="10")
    before = git.commit("Reword")
    git("checkout", "-q", "-b", "side")
    git.commit("Slow down", plan="12")
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-ff", "-m", "Merge the side", "side")
    culprit = git("rev-parse", "HEAD")
    git.commit("Reword again")
    write(git.path / "plan", "work in progress")
    state = git("status", "--porcelain"), git("reflog"), git("worktree", "list")
    done = cli("bisect", "--git", git.path, "--good", good, "--bad", "main", "--", *made_up("checkout"))
    assert done.stdout.startswith(f"Found {culprit} (Merge the side): ")
    assert f"{before}  last good" in done.stdout
    assert "Run 1 (comparing the ends)" in done.stderr
    assert state == (git("status", "--porcelain"), git("reflog"), git("worktree", "list"))


def test_it_finds_a_crash_behind_a_revision_that_does_not_build(made_up):
    outcome = benchtrail.bisect(made_up(plan(10, 10, 10, "unbuildable", *["crash"] * 4)), revisions=REVISIONS)
    assert (outcome.verdict, outcome.last_good, outcome.first_bad, outcome.untested) == ("found", "r2", "r4", ["r3"])
    assert "RuntimeError: made-up trouble" in outcome.sentence()


@pytest.mark.full
def test_of_two_steps_it_names_one_and_says_that_more_remains(made_up):
    outcome = benchtrail.bisect(made_up(plan(10, 10, 11, 11, 11, 11, 13, 13)), revisions=REVISIONS)
    assert outcome.size == pytest.approx({"r2": 10 / 11, "r6": 11 / 13}[outcome.first_bad] - 1, abs=0.01)
    assert "more remains" in outcome.sentence()


def test_ends_that_do_not_differ_blame_nothing(made_up):
    outcome = benchtrail.bisect(made_up({"*": 10}), revisions=REVISIONS)
    assert (outcome.verdict, outcome.first_bad, set(made_up.calls)) == ("not reproduced", None, {"r0", "r7"})


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        ({"r0": 10, "r7": 12, "*": "unbuildable"}, {"revisions": ["r0", "r1", "r2", "r7"]}, "none of the 2 revisions"),
        ({"*": "unbuildable"}, {}, "the good revision r0 cannot be built"),
        pytest.param({"*": "hang"}, {"time_limit": "0.2s"}, "in 2 runs: .* limit of 0.2s", marks=pytest.mark.full),
        ({"*": 10}, {"metric": "ttft_p99_ms"}, "the command measures no ttft_p99_ms"),
        ({}, {"revisions": ["r0", "--upload-pack=x"]}, "is no revision"),
        ({}, {"revisions": ["r0", "r1; true"]}, "is no revision"),
        ({}, {"revisions": ["r0"]}, "two or more"),
    ],
)
def test_bad_input_is_named(made_up, steps, options, message):
    with pytest.raises(BenchtrailError, match=message):
        benchtrail.bisect(made_up(steps), **{"revisions": REVISIONS} | options)


def test_a_bad_range_is_refused_before_anything_runs(git):
    first, second = git.commit("One"), git.commit("Two")
    for good, bad, message in ((first, "v9", "has no revision 'v9'"), (second, first, "not among the first parents")):
        with pytest.raises(BenchtrailError, match=message):
            benchtrail.bisect(["false"], git=git.path, good=good, bad=bad)


@pytest.mark.full
def test_after_kill_9_nothing_runs_on_and_a_rerun_repeats_no_finished_trial(cli, made_up, store, tmp_path):
    listed = write(tmp_path / "revisions", "\n".join(REVISIONS))
    words = ["bisect", "--revisions", listed, "--store", store.path, "--json", "--"]
    words += made_up(plan(*[10] * 5, *[12] * 3))
    program, environment = Path(sys.executable).with_name("benchtrail"), {"HANG_AT": "4", "TMPDIR": str(tmp_path)}
    with subprocess.Popen([program, *words], env=os.environ | environment) as first:
        pids = wait_for(lambda: made_up.pids, 60, pause=0.05)
        first.send_signal(signal.SIGKILL)
    wait_for(lambda: not any(psutil.pid_exists(p) and psutil.Process(p).status() != "zombie" for p in pids), 10, 0.05)
    outcome = json.loads(cli(*words).stdout)
    tried = [trial["revision"] for trial in outcome["trials"]]
    assert (outcome["first_bad"], made_up.calls) == ("r5", tried[:4] + tried[3:])
    assert len(list(Store(store.path / "experiments" / outcome["experiment"]).records())) == len(tried)


@pytest.mark.full
def test_an_incident_gives_the_range_and_series_gets_the_outcome_and_keeps_its_verdicts(made_up, git, store, tmp_path):
    commits = [git.commit(f"Change <b>{at}", plan=json.dumps({"8": 10, "16": 10 + (at > 2)})) for at in range(5)]
    now = datetime.now(UTC)
    store.add(
        make_record(
            benchmark="vllm-serve",
            time=now - timedelta(days=20 - night),
            dimensions={"name": "chat", "model": "/models/Example-8B", "concurrency": "16"},
            context={"commit": commits[0 if night < 14 else -1][:9]},
            metrics={"output_tokens_per_s": (100 if night < 14 else 91) + night % 3 / 5},
        )
        for night in range(20)
    )
    benchmarks = Benchmarks(store)
    before, records = as_document(benchmarks.check()), list(store.records())
    id_ = before["incidents"][0]["id"]

    outcome = benchtrail.bisect(made_up("checkout"), incident=id_[:6], git=git.path, store=store)
    assert (outcome.first_bad, made_up.environment["BENCHTRAIL_DIMENSION_CONCURRENCY"]) == (commits[3], "16")
    after = as_document(benchmarks.check())
    assert after["incidents"][0]["outcome"] == benchmarks.incident(id_).outcome == outcome
    after["incidents"][0]["outcome"] = None
    assert (after, list(store.records()), benchmarks.verify().damage) == (before, records, [])
    write_report(store, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count(f"found {commits[3]} (Change &lt;b&gt;3)") == 2  # card, view

    with pytest.raises(BenchtrailError, match="must measure the incident's series"):
        benchtrail.bisect(made_up({"*": {"8": 10}}), incident=id_, store=store)


def test_an_incident_is_not_searched_under_another_load_or_backwards(made_up, store):
    now = datetime.now(UTC)
    store.add(
        make_record(
            time=now - timedelta(days=12 - night),
            context={"version": "2" if night > 7 else "1"},
            metrics={"output_tokens_per_s": (80 if night > 7 else 100) + night % 2 / 10, "input_tokens_mean": 512},
        )
        for night in range(12)
    )
    options = {"incident": benchtrail.Benchmarks(store).check().incidents[0].id, "store": store}
    with pytest.raises(BenchtrailError, match="the incident's load: input_length was 512 there, and is 50"):
        benchtrail.bisect(made_up({"*": 10}), **options)
    with pytest.raises(BenchtrailError, match="2 comes before 1 in the list"):
        benchtrail.bisect(made_up({"*": 10}), revisions=["2", "1"], **options)
