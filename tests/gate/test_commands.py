import json

import pytest

from benchtrail import Benchmarks
from benchtrail.errors import BenchtrailError
from benchtrail.gate.decisions import label_changes, undo
from tests.support import copy_of_examples, make_record


def test_the_examples_show_one_regression_until_it_is_accepted(cli, store, tmp_path):
    at = ("--store", store.path)
    cli("ingest", copy_of_examples(tmp_path / "examples"), *at)
    result = json.loads(cli("check", *at, "--json", code=1).stdout)
    (regression,) = result["regressions"]
    assert (result["series"], result["open"], result["findings"]) == (len(result["verdicts"]), 1, [regression])
    assert regression["context"] == [{"key": "version", "before": "0.20.0", "after": "0.21.0"}]
    assert regression["first_bad"]["path"] == "nightly/2026-06-15/chat.txt"

    assert "say which findings" in cli("accept", *at, "--reason", "all", code=2).stderr
    decision = cli("accept", regression["series_id"], *at, "--reason", "the price of a fix").stdout.strip()
    assert cli("check", *at).stdout == ""
    assert "the price of a fix" in cli("decisions", *at).stdout
    cli("undo", decision, *at)
    assert "with version 0.20.0 to 0.21.0" in cli("check", *at, code=1).stdout


def test_exclude_and_relabel_change_the_history_until_taken_back(cli, store, nights):
    def names():
        return [run.dimensions for run in store.records()]

    at = ("--store", store.path, "--reason", "mend")
    (old,) = nights([100], dimensions={"name": "old", "typo": "1"})
    nights([100], first=1)
    before = names()
    assert "old" in cli("exclude", old.id[:8], *at, "--dry-run").stdout
    excluded = cli("exclude", old.id[:8], *at).stdout.strip()
    assert names() == [{"name": "nightly"}]
    relabelled = cli("relabel", "--where", "name=old", "--label", "name=nightly", "--remove", "typo", *at).stdout
    cli("undo", excluded, *at)
    assert names() == [{"name": "nightly"}] * 2
    cli("undo", relabelled.strip(), *at)
    assert names() == before


@pytest.mark.parametrize(
    ("ids", "where", "message"),
    [
        ([], [], "say which runs"),
        (["abc"], [], "at least its first 6"),
        (["******"], [], "is no run id"),
        (["abcdef"], [], "2 runs have an id"),
        (["abcdef1", "ffffff"], [], "no selected run has an id that starts with ffffff"),
        ([], ["name=typo"], "no run matches"),
    ],
)
def test_unclear_runs_are_refused(store, ids, where, message):
    store.add(make_record(id=f"abcdef{number}") for number in (1, 2))
    with pytest.raises(BenchtrailError, match=message):
        Benchmarks(store).exclude(ids, where, reason="odd")


@pytest.mark.parametrize(
    ("labels", "removed", "message"),
    [
        ({}, [], "say what to change"),
        ({"api_key": "x"}, [], "looks like a secret"),
        ({"gpu": "a"}, ["gpu"], "both set and removed"),
    ],
)
def test_bad_labels_are_refused(labels, removed, message):
    with pytest.raises(BenchtrailError, match=message):
        label_changes(labels, removed)


def test_one_unknown_decision_stops_the_whole_undo(store, nights):
    decision = store.decide("exclude", [nights([100])[0].id], reason="odd", user="tester")
    with pytest.raises(BenchtrailError, match="no decision in force has the id typo"):
        undo(store, [decision.id, "typo"], reason="wrong", user="tester")
    assert store.decisions() == [decision]
