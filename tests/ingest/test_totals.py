import json
from datetime import UTC, datetime

from benchtrail.ingest.tally import Tally
from benchtrail.ingest.totals import merge_totals, tally_states


def states(source, started, ended, **counts):
    bounds = (datetime(2026, 6, 1, second=second, tzinfo=UTC) for second in (started, ended))
    return json.loads(json.dumps(tally_states(Tally(**counts), source, *bounds), allow_nan=False))


def test_tasks_that_overlap_share_the_wall_clock_and_count_once():
    one = states("a", 0, 8, read=30, skipped=10, added=30, added_by_status={"complete": 29, "failed": 1})
    other = states("b", 2, 10, read=60, added=20, added_by_status={"complete": 20}, bytes_read=5000)
    totals = merge_totals([one, other, None, one])
    assert (totals["files"], totals["added"], totals["added_by_status"]) == (100, 50, {"complete": 49, "failed": 1})
    assert [totals[key] for key in ("seconds", "files_per_s", "added_per_s", "bytes_per_s")] == [10, 10, 5, 500]


def test_a_later_try_replaces_all_of_an_earlier_one():
    first, second = states("a", 0, 1, added=3, added_by_status={"failed": 3}), states("a", 5, 6, unchanged=3)
    assert merge_totals([second, first]) == merge_totals([first, second]) == merge_totals([second])


def test_nothing_to_merge_is_zeros_and_no_rates():
    totals = merge_totals([None])
    assert (totals["files"], totals["seconds"], totals["files_per_s"]) == (0, 0, None)
