import shutil
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from benchtrail.errors import BenchtrailError
from benchtrail.gate.check import check
from benchtrail.gate.decisions import accept, undo
from benchtrail.gate.findings import Check
from benchtrail.gate.render import notification
from benchtrail.gate.reported import claim_new
from benchtrail.gate.verdicts import Rules
from benchtrail.model.record import Source
from benchtrail.store import Selection
from benchtrail.store.columns import SelectedSeries
from tests.support import make_record

SLOWER = [100] * 12 + [90] * 6


def verdicts(store, *where, **times):
    result = check(store, Selection.parse(where, **times))
    return {" ".join(series.dimensions.values()): series.verdict for series in result.series}


def open_starts(store):
    findings = check(store).open_findings()
    return [event.first.id for _, finding in findings for event in finding.events if not event.accepted]


def accept_all(store):
    return accept(store, list(check(store).open_findings()), reason="known", user="tester")


def test_a_check_survives_json(store, nights):
    nights([*SLOWER, None])
    accept_all(store)
    result = check(store)
    assert msgspec.json.decode(msgspec.json.encode(result), type=Check) == result


def test_series_come_whole_and_in_order(store):
    store.add(
        make_record(
            dimensions={"name": str(number % 3)},
            time=datetime(2025, 1, 1 + number // 100, tzinfo=UTC),
            source=Source("odd\nnamé.log", number),
            metrics={"ttft_p50_ms": number, "raw_other": 1},
        )
        for number in reversed(range(1500))
    )
    with store.history() as history:
        selected = SelectedSeries(history, Selection())
        loaded = {int(one.timeline.dimensions["name"]): one for one in selected.read(selected.members, Rules().uses)}
    for name in range(3):
        assert {k: v.tolist() for k, v in loaded[name].metrics.items()} == {"ttft_p50_ms": [*range(name, 1500, 3)]}
        assert loaded[name].timeline.newest[1:] == ("odd\nnamé.log", 1497 + name)


def test_a_crash_counts_toward_every_series_that_includes_its_dimensions(store, nights):
    for name, model in ("ax", "ay", "bx"):
        nights([100] * 8, dimensions={"name": name, "model": model})
    nights([None], first=8, dimensions={"name": "a"})
    nights([None], first=8, dimensions={"name": "c"})
    assert verdicts(store) == {"x a": "failing", "y a": "failing", "c": "failing", "x b": "stable"}
    assert verdicts(store, "model=x") == {"x a": "failing", "x b": "stable"}
    nights([100], first=9, dimensions={"name": "a", "model": "x"})
    assert verdicts(store, "name=a") == {"x a": "stable", "y a": "failing"}


@pytest.mark.parametrize(("status", "verdict"), [("partial", "failing"), ("incomplete", "failing")])
def test_only_complete_runs_are_measured(store, nights, status, verdict):
    nights([100] * 8)
    nights([10] * 3, first=8, status=status)
    (series,) = check(store).series
    assert (series.verdict, series.runs) == (verdict, 8)


def test_tuning_records_are_never_gated(store, nights):
    nights([*SLOWER, None], benchmark="tuning-merge")
    with pytest.raises(BenchtrailError, match="nothing to check"):
        check(store)


def test_a_gate_that_could_not_fail_is_refused(store, nights):
    with pytest.raises(BenchtrailError, match="there is no store"):
        check(store)
    nights(SLOWER)
    with pytest.raises(BenchtrailError, match="matches the selection"):
        verdicts(store, "name=typo")
    with pytest.raises(BenchtrailError, match="no selected series measures ttft_p99_ms"):
        check(store, rules=Rules.parse(["ttft_p99_ms<=1"], "1%"))


def test_an_archive_is_held_against_its_own_end(store, nights):
    nights([100] * 20, dimensions={"name": "goes on"})
    nights([100] * 10, dimensions={"name": "stops"})
    nights([100], start=datetime.now(UTC), dimensions={"name": "copied today"})
    nights([100] * 6, first=-5, start=datetime.now(UTC), benchmark="onnx-bench", dimensions={"name": "live"})
    assert verdicts(store) == {"goes on": "stable", "stops": "stale", "copied today": "too few runs", "live": "stable"}
    assert verdicts(store, "name=stops") == {"stops": "stale"}
    assert verdicts(store, "name=stops", until="2025-03-11") == {"stops": "stable"}


def test_a_history_that_was_fed_live_is_held_against_the_clock(store, nights):
    *_, last = nights([100] * 10, start=datetime.now(UTC) - timedelta(days=15))
    assert verdicts(store) == {"nightly": "stable"}
    (file,) = store.record_files.path.iterdir()
    file.rename(file.with_name(f"{last.time + timedelta(hours=1):%Y%m%dT%H%M%S}-stored-then.jsonl"))
    shutil.rmtree(store.ledger.path)
    assert verdicts(store) == {"nightly": "stale"}


def test_an_accepted_regression_stays_closed_until_a_further_step(store, nights):
    runs = nights(SLOWER)
    assert open_starts(store) == [runs[12].id]
    (decision,) = accept_all(store)
    nights([90] * 6, first=18)
    assert (open_starts(store), verdicts(store)) == ([], {"nightly": "stable"})
    further = nights([80] * 3, first=24)
    assert open_starts(store) == [further[0].id]
    undo(store, [decision.id], reason="wrong", user="tester")
    assert open_starts(store) == [runs[12].id, further[0].id]


def test_accepting_does_not_cover_a_step_that_was_not_yet_confirmed(store, nights):
    runs = nights([*SLOWER, 84, 84])
    accept_all(store)
    nights([84], first=20)
    assert open_starts(store) == [runs[18].id]


def test_an_acceptance_outlives_excluded_and_relabelled_runs(store, nights):
    runs = nights(SLOWER)
    accept_all(store)
    store.decide("exclude", [runs[12].id, runs[-1].id], reason="odd", user="tester")
    store.decide("relabel", [run.id for run in runs], labels={"gpu": "H100"}, reason="mend", user="tester")
    (series,) = check(store).series
    assert [(finding.kind, finding.open) for finding in series.findings] == [("regression", False)]


def test_an_accepted_creep_reopens_when_it_goes_on(store, nights):
    nights([100] * 10 + [100 - night / 4 for night in range(40)])
    accept_all(store)
    assert not open_starts(store)
    nights([90 - night / 4 for night in range(20)], first=50)
    assert open_starts(store)


def test_an_accepted_crash_closes_one_series_and_one_streak(store, nights):
    for model in "xy":
        nights([100] * 8, dimensions={"name": "nightly", "model": model})
    nights([None], first=8)
    accept(store, [next(check(store).open_findings())], reason="known", user="tester")
    nights([None], first=9)
    assert [series.dimensions["model"] for series, _ in check(store).open_findings()] == ["y"]
    nights([100, None], first=10, dimensions={"name": "nightly", "model": "x"})
    assert len(open_starts(store)) == 2


def test_each_finding_is_new_to_one_reporter(store, nights):
    def claimed(reporter, gate="dag/task"):
        return [one.members[0].event.first.id for one in claim_new(store, check(store), gate, reporter)]

    first = nights(SLOWER)[12].id
    assert claimed("monday") == [first]
    nights([90], first=18)
    assert (claimed("tuesday"), claimed("monday"), claimed("tuesday", "other/task")) == ([], [first], [first])
    second = nights([80] * 3, first=19)[0].id
    assert (claimed("friday"), claimed("monday"), claimed("saturday")) == ([second], [first], [])
    accept_all(store)
    assert claimed("monday") == []


def test_a_notification_is_short_and_holds_no_markup(store):
    error = "<!channel> <script>@everyone\n" * 99
    times = [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=3 * number) for number in range(40)]
    store.add(make_record(status="failed", error=error, dimensions={"name": f"{time:%j}"}, time=time) for time in times)
    result = check(store)
    message = notification(result, result.incidents)
    assert message.startswith(f"failing [{result.incidents[0].id}]: 118: failing (")
    assert message.endswith("more: see the task's log\n40 open incidents in 40 series: 40 failing")
    assert max(map(len, message.splitlines())) <= 110
    assert len(message) < 2600
    assert not set("<>@") & set(message)
