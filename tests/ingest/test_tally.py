from datetime import datetime

import msgspec

from benchtrail.ingest.tally import Tally
from tests.samples.trtllm import Bench
from tests.support import write


def test_tasks_that_overlap_share_the_wall_clock():
    one = Tally(read=30, skipped=10, added=30, added_by_status={"complete": 29, "failed": 1}, started=100, seconds=8)
    other = Tally(read=60, added=20, added_by_status={"complete": 20}, bytes_read=5000, started=102, seconds=8)
    totals = Tally.sum(msgspec.convert(tally.brief(), Tally) for tally in (one, other)).totals()
    assert (totals["files"], totals["added"], totals["added_by_status"]) == (100, 50, {"complete": 49, "failed": 1})
    assert [totals[key] for key in ("seconds", "files_per_s", "added_per_s", "bytes_per_s")] == [10, 10, 5, 500]


def test_nothing_to_merge_is_zeros_and_no_rates():
    totals = Tally.sum([]).totals()
    assert (totals["files"], totals["seconds"], totals["files_per_s"]) == (0, 0, None)


def test_skipped_files_are_named_and_a_mapping_is_suggested_for_data(scratch, scan):
    for number in range(5):
        write(scratch / f"notes{number}.txt", "hello\n")
    assert not scan().hints
    write(scratch / "own.json", '{"p99": 3}')
    tally = scan()
    assert tally.skipped_files["no benchmark result in this text"] == [f"notes{number}.txt" for number in range(5)]
    assert "('notes0.txt', 'notes1.txt', 'notes2.txt', ...)" in "".join(tally.lines())
    assert tally.hints == ["If 'own.json' holds results of your own, describe them in a file for --mapping."]


def test_a_reread_is_suggested_only_where_labels_met_no_new_run(scratch, scan):
    write(scratch / "a.log", Bench().log())
    assert not scan(labels={"gpu": "H100"}).hints
    assert "--reread" in scan(labels={"gpu": "H200"}).hints[0]
    write(scratch / "b.log", Bench(seconds=9).log())
    assert not scan(labels={"gpu": "H200"}).hints


def test_a_name_whose_runs_each_start_a_series_is_pointed_out(scratch, scan):
    hints = []
    for day in range(1, 6):
        write(scratch / f"2026-06-0{day}/chat.log", Bench(seconds=50 + day, ended=datetime(2026, 6, day)).log())
        hints.append(scan(labels={"codename": "abcde"[day - 1]}).hints)
    assert hints[:3] == [[], [], []]
    assert "Most runs of chat each start a new series, as they differ in codename" in hints[-1][0]
