"""Whose failure a crash is, when a hang is one, and which series carries another on."""

from datetime import UTC, datetime, timedelta

import pytest

from benchtrail import Benchmarks
from tests.support import make_record

STEADY = [100] * 12


def verdicts(store, where=None, key="tp"):
    return {one.dimensions.get(key): one.verdict for one in Benchmarks(store).check(where).series}


def tp(size, **more):
    return {"dimensions": {"name": "nightly", "tp": str(size)} | more}


def test_a_crash_counts_only_toward_the_series_that_missed_its_turn(store, nights):
    nights([*STEADY, 100], **tp(1))
    nights(STEADY, **tp(2))
    nights(STEADY[:5], **tp(4))
    nights([None], first=12.01)
    assert verdicts(store) == {"1": "stable", "2": "failing", "4": "stale"}
    assert verdicts(store, "tp=1") == {"1": "stable"}


def test_a_crash_beside_series_that_all_ran_stands_alone_until_a_clean_night(store, nights):
    for size in (1, 2):
        nights(STEADY, **tp(size))
    nights([None], first=11.01)
    assert verdicts(store) == {"1": "stable", "2": "stable", None: "failing"}
    nights([100], first=12, **tp(1))
    assert verdicts(store)[None] == "retired"


@pytest.mark.parametrize(
    ("tail", "verdict"),
    [
        ([None, 100, None, 100], "stable"),
        ([None, 100, None, 100, 100, None, 100], "failing"),
        ([None, 100] * 3 + [100] * 3, "failing"),
        ([None, 100] * 3 + [100] * 4, "stable"),
        ([None] * 4 + [100], "stable"),
    ],
)
def test_failing_often(store, nights, tail, verdict):
    nights(STEADY + tail)
    assert verdicts(store) == {None: verdict}


@pytest.mark.parametrize(
    ("begun", "duration_s", "verdict"),
    [([1], 60, "stable"), ([9], 60, "failing"), ([9], 6 * 3600, "stable"), ([5, 1], 60, "failing")],
)
def test_an_unfinished_run_has_failed_once_it_is_overdue_or_a_later_one_has_begun(
    store, nights, begun, duration_s, verdict
):
    now = datetime.now(UTC)
    nights(STEADY, first=-12, start=now, metrics={"output_tokens_per_s": 100, "duration_s": duration_s})
    store.add(make_record(status="incomplete", time=now - timedelta(hours=hours), metrics={}) for hours in begun)
    assert verdicts(store) == {None: verdict}


def test_an_accepted_loss_of_a_few_requests_reopens_as_a_crash(store, nights):
    nights(STEADY)
    nights([100], first=12, status="partial", metrics={"requests": 98, "failed_requests": 2})
    (benchmarks := Benchmarks(store)).accept(where="name=nightly", reason="known", user="tester")
    nights([100], first=13, status="partial", metrics={"requests": 97, "failed_requests": 3})
    assert not list(benchmarks.check().open_findings())
    nights([None], first=14)
    assert [finding.kind for _, finding in benchmarks.check().open_findings()] == ["failing"]


@pytest.mark.parametrize(("level", "still_open"), [(78, 0), (40, 1)])
def test_an_accepted_limit_reopens_when_it_gets_far_worse(store, nights, level, still_open):
    nights([*STEADY, 80])
    limits, benchmarks = "output_tokens_per_s>=90", Benchmarks(store)
    benchmarks.accept(where="name=nightly", limits=limits, reason="known", user="tester")
    nights([level], first=13)
    assert sum(found.kind == "limit" for _, found in benchmarks.check(limits=limits).open_findings()) == still_open


def test_each_point_of_a_sweep_is_compared_across_an_upgrade_that_changes_two_settings(store, nights):
    for load, after in (("8", 100), ("64", 90)):
        nights(STEADY, **tp(1, concurrency=load, dtype="fp8"))
        nights([after] * 3, first=12, **tp(1, concurrency=load, dtype="bf16", backend="torch"))
    result = Benchmarks(store).check()
    assert [one.verdict for one in result.series] == ["regressed", "stable", "retired", "retired"]
    ((series, finding),) = result.open_findings()
    assert series.dimensions["concurrency"] == "64"
    assert finding.events[0].text.endswith("with dtype fp8 to bf16, backend unset to torch")


def test_a_rollback_ends_the_series_of_the_upgrade(store, nights):
    nights(STEADY, **tp(1))
    nights([50] * 4, first=12, **tp(2))
    assert verdicts(store) == {"1": "retired", "2": "regressed"}
    nights([100] * 6, first=16, **tp(1))
    assert verdicts(store) == {"1": "stable", "2": "retired"}


def test_series_that_ran_side_by_side_or_under_another_load_do_not_carry_each_other_on(store, nights):
    nights([100] * 20, **tp(1, concurrency="8"))
    nights([200] * 12, **tp(2, concurrency="8"))
    nights([50] * 8, first=12, **tp(2, concurrency="1"))
    assert sorted(one.verdict for one in Benchmarks(store).check().series) == ["stable", "stable", "stale"]


@pytest.mark.parametrize(("clean_nights", "verdict"), [(2, "failing"), (3, "retired")])
@pytest.mark.parametrize("status", ["failed", "partial"])
def test_settings_that_never_worked_are_retired_once_their_name_runs_on(store, nights, status, clean_nights, verdict):
    nights([None], status=status, **tp(1))
    nights(STEADY[:clean_nights], first=1, **tp(2))
    assert verdicts(store)["1"] == verdict


@pytest.mark.parametrize(("name", "verdict"), [("a/stderr", "retired"), ("b/stderr", "failing"), ("a/new", "failing")])
def test_a_file_of_errors_stands_for_the_benchmarks_of_its_folder(store, nights, name, verdict):
    nights([None], dimensions={"name": name})
    nights(STEADY, first=1, dimensions={"name": "a/bench"})
    assert verdicts(store, key="name")[name] == verdict


def test_a_point_of_a_sweep_that_fails_every_night_is_not_retired(store, nights):
    nights([None] * 12, **tp(1))
    nights(STEADY, first=0.01, **tp(2))
    assert verdicts(store)["1"] == "failing"


def test_a_pass_on_one_host_is_no_recovery_on_the_other(store, nights):
    nights([*STEADY, None], context={"host": "b"})
    nights([*STEADY, 100], first=0.02, context={"host": "a"})
    (incident,) = Benchmarks(store).check().incidents
    assert incident.members[0].event.text.startswith("the newest run with host=b failed: CUDA out of memory")
    nights([100], first=13, context={"host": "b"})
    assert verdicts(store) == {None: "stable"}


def test_where_the_scheduler_picks_a_host_any_pass_is_a_recovery(store, nights):
    for night, level in enumerate([*STEADY, None, 100]):
        nights([level], first=night, context={"host": "ab"[night % 2]})
    assert verdicts(store) == {None: "stable"}


@pytest.mark.parametrize(
    ("rate", "tail", "note"),
    [(100, 190, None), (40, 190, "output_tokens_per_s went from 100 to 40"), (100, 201, "<=200 does not hold")],
)
def test_accepted_lost_requests_do_not_hide_a_slowdown(store, nights, rate, tail, note):
    def partial(rate, tail):
        metrics = {"output_tokens_per_s": rate, "ttft_p99_ms": tail, "requests": 197, "failed_requests": 3}
        return {"status": "partial", "metrics": metrics}

    benchmarks, limits = Benchmarks(store), "ttft_p99_ms<=200"
    nights(STEADY, metrics={"output_tokens_per_s": 100, "ttft_p99_ms": 190})
    nights([1, 1], first=12, **partial(100, 190))
    benchmarks.accept(where="name=nightly", reason="a known timeout", limits=limits)
    nights([1, 1], first=14, **partial(rate, tail))
    texts = [one.members[0].event.text for one in benchmarks.check(limits=limits).incidents]
    assert [note in text for text in texts] == ([True] if note else [])
    if note:
        benchmarks.accept(where="name=nightly", reason="that too", limits=limits)
        nights([1], first=16, **partial(rate, tail))
        assert benchmarks.check(limits=limits).incidents == []
