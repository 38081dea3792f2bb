import json

import pytest

import benchtrail
from benchtrail import BenchtrailError


def test_an_equal_candidate_passes_in_alternating_order(made_up):
    result = benchtrail.ab("old", "new", made_up({"*": 10}))
    assert (result.verdict, made_up.calls) == ("pass", ["old", "new", "new", "old"])


def test_one_slow_series_among_several_fails_with_the_markdown_of_compare(cli, made_up):
    command = made_up({"old": {"8": 10, "16": 10}, "new": {"8": 10, "16": 12}})
    opening, reason, *rest = cli("ab", "old", "new", "--markdown", "--", *command, code=1).stdout.splitlines()
    assert opening == "**Fail**"
    assert reason.startswith("- output_tokens_per_s is 1") and "out/c16" in reason
    assert "The sides differ in: revision old vs new" in rest


@pytest.mark.full
def test_a_change_at_the_threshold_is_not_called_either_way(cli, made_up):
    command = made_up({"old": 10, "new": 10 / 0.97})
    result = json.loads(cli("ab", "old", "new", "--max-runs", "5", "--json", "--", *command, code=3).stdout)
    assert (result["verdict"], result["runs"]) == ("inconclusive", 4)


@pytest.mark.parametrize("step", ["nothing", {"8": 10}, {"8": 10, "16": 10, "32": "die"}])
def test_a_candidate_that_dies_or_leaves_a_series_out_fails(made_up, step):
    assert benchtrail.ab("old", "new", made_up({"old": {"8": 10, "16": 10}, "new": step})).verdict == "fail"


@pytest.mark.parametrize(
    ("plan", "options", "message"),
    [
        ({"*": "nothing"}, {}, "baseline old gave no result in 2 runs: the command wrote no result .*last words"),
        ({"old": 10, "new": "unbuildable"}, {}, "the candidate new cannot be built"),
        ({"*": 10}, {"metrics": ["output_tokens_per_s", "ttft_p99_ms"]}, "no pair measured ttft_p99_ms"),
        ({"*": 10}, {"metrics": ["duration_s"]}, "no better direction"),
        ({"*": 10}, {"time_limit": "soon"}, "no time limit"),
    ],
)
def test_a_comparison_that_could_not_fail_is_refused(made_up, plan, options, message):
    with pytest.raises(BenchtrailError, match=message):
        benchtrail.ab("old", "new", made_up(plan), **options)


@pytest.mark.full
def test_a_finished_experiment_is_never_reused(made_up, store):
    assert benchtrail.ab("main", "HEAD", made_up({"*": 10}), store=store).verdict == "pass"
    assert benchtrail.ab("main", "HEAD", made_up({"main": 10, "HEAD": 13}), store=store).verdict == "fail"


def test_a_threshold_for_one_metric_leaves_the_others_judged(made_up):
    result = benchtrail.ab("old", "new", made_up({"old": 10, "new": 12}), threshold="requests_per_s=50%")
    assert result.verdict == "fail" and result.reasons[0].startswith("output_tokens_per_s is 1")


def test_commits_without_a_repository_are_not_taken_to_be_checked_out(made_up, git, monkeypatch):
    commits, said = [git.commit("One"), git.commit("Two")], []
    monkeypatch.chdir(git.path)
    benchtrail.ab(*commits, made_up({"*": 10}), progress=said.append)
    assert said[0].startswith("Nothing is checked out without --git")
