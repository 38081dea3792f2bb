"""One incident for each cause. All runs are made up."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from benchtrail import Benchmarks, BenchtrailError
from benchtrail.gate.reported import claim_new
from tests.support import make_record

START = datetime(2025, 3, 1, 22, tzinfo=UTC)
STEADY = [100] * 12


@pytest.fixture
def sweep(store):
    """Store a model's nightly sweep. Its jobs run 40 minutes apart, and so cross midnight."""

    def add(model, levels, loads=range(1, 7), context=lambda night: {"commit": f"c{night}"}, first=0):
        store.add(
            make_record(
                time=START + timedelta(days=night, minutes=40 * load),
                dimensions={"name": "nightly", "model": model, "concurrency": str(load)},
                context=context(night),
                metrics={"output_tokens_per_s": level * (1 + 0.002 * ((night + load) * 7 % 5 - 2))} if level else {},
                **{} if level else {"status": "failed", "error": "torch.OutOfMemoryError: CUDA out of memory"},
            )
            for night, level in enumerate(levels, first)
            for load in loads
        )

    return add


def incidents(store, night=None):
    until = f"until={START + timedelta(days=night, hours=12):%FT%H:%M}" if night else None
    return Benchmarks(store).check(until).incidents


def test_series_that_fall_together_open_one_incident_on_the_first_night(store, sweep):
    sweep("llama-mtp", [*STEADY, 60], loads=range(1, 4))
    sweep("llama-mtp", [*STEADY, 40], loads=[4, 5])
    sweep("llama-mtp", [*STEADY, 100], loads=[6])
    for model in ("llama", "qwen"):
        sweep(model, [*STEADY, 100])
    (incident,) = incidents(store)
    assert incident.title == (
        "llama-mtp, 5 of 6 series: output tokens a second -40 to -60%, since commit c11..c12;"
        " llama and qwen did not move"
    )
    assert incident.size == pytest.approx(-0.6, abs=0.01)
    assert {member.series.verdict for member in incident.members} == {"regressed"}


def test_a_spike_in_two_series_of_many_waits(store, sweep):
    sweep("llama", [*STEADY, 60], loads=[1, 2])
    sweep("llama", [*STEADY, 100], loads=range(3, 12))
    assert not incidents(store)


def test_the_id_stays_as_series_join_and_recover_and_a_relapse_is_new(store, sweep):
    sweep("late", [*STEADY, *[96] * 12], loads=[1])
    sweep("llama", [*STEADY, *[50] * 4, *[100] * 5, *[50] * 3], loads=range(4, 9))
    (first,), (joined,), (left,), both = (incidents(store, night) for night in (12, 15, 20, 23))
    assert [len(one.members) for one in (first, joined, left)] == [5, 6, 1]
    assert first.id == joined.id == left.id == both[1].id != both[0].id


def test_regressions_a_week_apart_or_a_night_apart_are_two(store, sweep):
    for model, night in (("a", 12), ("b", 13), ("c", 19)):
        sweep(model, [100] * night + [80] * (24 - night))
    assert sorted((one.since - START).days for one in incidents(store)) == [12, 13, 19]


@pytest.mark.parametrize(
    "contexts",
    [
        [
            lambda night: {"version": "1.1" if night > 11 else "1.0"},
            lambda night: {"driver": "570" if night > 11 else "550"},
        ],
        [lambda night: {"commit": f"a{night}"}, lambda night: {"commit": f"b{night}"}],
    ],
    ids=["version and driver", "two repositories"],
)
def test_different_changes_in_one_night_are_two(store, sweep, contexts):
    for model, context in zip("ab", contexts, strict=True):
        sweep(model, [*STEADY, 80, 80, 80], context=context)
    one, other = incidents(store)
    assert one.id != other.id
    assert [{member.series.dimensions["model"] for member in own.members} for own in (one, other)] in (
        [{"a"}, {"b"}],
        [{"b"}, {"a"}],
    )


def test_the_range_is_the_narrowest_that_fits_all(store, sweep):
    sweep("nightly", [*STEADY, 80, 80, 80])
    sweep("skipped", STEADY[:10])
    sweep("skipped", [80] * 3, first=13)
    (incident,) = incidents(store)
    assert [(change.before, change.after) for change in incident.context] == [("c11", "c12")]


def test_a_pause_of_everything_is_one_incident_and_so_is_one_crash_in_many_series(store, sweep):
    sweep("a", [*STEADY, *STEADY])
    sweep("b", STEADY)
    sweep("c", STEADY[:11])
    sweep("d", [*STEADY, *STEADY[:11], None])
    assert [(one.kind, len(one.members)) for one in incidents(store)] == [("failing", 6), ("stale", 6), ("stale", 6)]
    store.decide(
        "exclude",
        [run.id for run in store.records("since=2025-03-13T12:00, until=2025-03-20")],
        reason="a pause",
        user="test",
    )
    assert [(one.kind, len(one.members)) for one in incidents(store, 17)] == [("stale", 24)]


def test_accepting_an_incident_is_one_decision_and_leaves_the_others(cli, store, sweep):
    sweep("llama", [*STEADY, *[90] * 6, 45])
    worse, earlier = incidents(store)
    at = ("--store", store.path)
    (decision,) = cli("accept", worse.id[:6], *at, "--reason", "known").stdout.split()
    assert [one["id"] for one in json.loads(cli("check", *at, "--json", code=1).stdout)["incidents"]] == [earlier.id]
    with pytest.raises(BenchtrailError, match=f"there are {earlier.id}"):
        Benchmarks(store).incident(worse.id)
    cli("undo", decision, *at)
    lines = cli("check", *at, code=1).stdout.splitlines()
    assert lines[0].startswith(f"regression [{worse.id}]: ") and max(map(len, lines)) <= 110


def test_an_incident_is_reported_once_unless_it_gets_far_worse(store, sweep):
    sweep("small", [*STEADY, *[96] * 6], loads=[1])
    sweep("like", [*STEADY, *[95] * 6], loads=[2])
    sweep("rare", STEADY)
    sweep("rare", [30], first=16)

    def told(night):
        result = Benchmarks(store).check(f"until={START + timedelta(days=night, hours=12):%FT%H:%M}")
        return [len(one.members) for one in claim_new(store, result, "gate", str(night)) if one.kind == "regression"]

    assert [told(night) for night in (14, 15, 16, 17)] == [[2], [], [8], []]


def test_the_acceptance_of_a_fall_that_passes_covers_no_other_step(store, sweep):
    sweep("llama", [*STEADY, *[90] * 6, 45])
    worse, earlier = incidents(store)
    Benchmarks(store).accept([worse.id], reason="known", user="tester")
    sweep("llama", [90] * 3, first=19)
    assert [one.id for one in incidents(store)] == [earlier.id]
