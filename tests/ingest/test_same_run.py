"""Which runs are the same run."""

import gzip
import json
import os
import shutil
from datetime import UTC, datetime

import pytest

from benchtrail.ingest import pipeline
from benchtrail.ingest.pipeline import ingest
from benchtrail.model.naming import Naming
from benchtrail.readers.formats import trtllm_bench_labels
from benchtrail.scratch import Scratch
from benchtrail.store import Selection
from tests.samples.trtllm import USAGE_ERROR, Bench, manager_csv, manager_log, session_line
from tests.support import write

MONDAY = Bench(seconds=50.123456789)
TUESDAY = Bench(seconds=51.987654321, ended=datetime(2026, 6, 3, 3, 54, 40))


def statuses(store):
    return [record.status for record in store.records()]


@pytest.mark.parametrize("forget_scans", [False, True])
def test_scanned_again(scratch, store, scan, forget_scans):
    write(scratch / "a.log", MONDAY.log() + MONDAY.crash())
    assert scan().added == 2
    files = store.record_files.names()
    if forget_scans:
        shutil.rmtree(store.path / "scans")
    again = scan()
    assert (again.added, again.unchanged) == (0, 0 if forget_scans else 1)
    assert store.record_files.names() == files


def test_copied_moved_or_gzipped_report_keeps_its_first_name(scratch, store, scan):
    original = write(scratch / "m.log", MONDAY.log())
    scan()
    shutil.copy(original, scratch / "a-copy.log")
    write(scratch / "old" / "m.log.gz", gzip.compress(original.read_bytes()))
    original.rename(scratch / "moved.log")
    assert (scan().known, [record.dimensions["name"] for record in store.records()]) == (3, ["m"])


def test_crash_gzipped_in_place(scratch, store, scan):
    log = write(scratch / "a.log", MONDAY.crash())
    scan()
    write(scratch / "a.log.gz", gzip.compress(log.read_bytes()))
    log.unlink()
    scan()
    assert statuses(store) == ["failed"]


@pytest.mark.parametrize("keeps_old_text", [False, True], ids=["overwritten", "appended"])
@pytest.mark.parametrize("first", [MONDAY.log(), MONDAY.layout_c(), MONDAY.crash(), MONDAY.start()], ids=range(4))
def test_next_nights_run_in_the_same_file(scratch, store, scan, first, keeps_old_text):
    write(scratch / "a.log", first)
    scan()
    write(scratch / "a.log", first * keeps_old_text + TUESDAY.log())
    scan()
    assert len(statuses(store)) == 2


def test_overwritten_excerpt_is_not_taken_for_one_that_grew(scratch, store, scan):
    for night in (MONDAY, TUESDAY):
        write(scratch / "a.log", "\n".join(night.overview()) + "\n")
        scan()
    assert statuses(store) == ["complete", "complete"]


@pytest.mark.parametrize("forget_scans", [False, True])
def test_log_read_while_it_grows(scratch, store, scan, forget_scans):
    text = MONDAY.log().encode()
    seen = []
    for cut in (200, text.index(b"Total Output") + 53, text.index(b"[Latency] P95") + 19, len(text)):
        write(scratch / "a.log", text[:cut])
        if forget_scans:
            shutil.rmtree(store.path / "scans", ignore_errors=True)
        scan()
        (record,) = store.records()
        seen.append(record)
    assert [record.status for record in seen] == ["incomplete", "incomplete", "complete", "complete"]
    assert all(record.metrics.items() <= seen[-1].metrics.items() for record in seen)
    assert seen[-2].id in seen[-1].replaces


def test_start_that_turns_into_a_crash(scratch, store, scan):
    for text in (MONDAY.start(), MONDAY.crash()[:-60], MONDAY.crash(), MONDAY.crash() + "more\n"):
        write(scratch / "a.log", text)
        scan()
    assert [record.error[-9:] for record in store.records()] == ["2.00 GiB."]


def test_start_that_turns_into_a_signal(scratch, store, scan):
    text = MONDAY.start()
    for more in ("", "[gpu-3:9] *** Process received signal ***\n", "[gpu-3:9] Signal: Aborted (6)\n"):
        write(scratch / "a.log", text := text + more)
        scan()
    (record,) = store.records()
    assert (record.status, record.error, record.context["host"]) == ("failed", "Signal: Aborted (6)", "gpu-3")


def test_slow_writer_that_saw_the_log_unfinished(scratch, store, scan, monkeypatch):
    write(scratch / "a.log", MONDAY.start())
    publish = pipeline.Reconciler.publish

    def overtaken(self, found):
        monkeypatch.undo()
        write(scratch / "a.log", MONDAY.log())
        scan()
        publish(self, found)

    monkeypatch.setattr(pipeline.Reconciler, "publish", overtaken)
    scan()
    scan()
    assert statuses(store) == ["complete"]


@pytest.mark.parametrize("text", [session_line(), USAGE_ERROR, MONDAY.crash()], ids=["line", "usage", "crash"])
def test_separate_runs_that_print_equal_text(scratch, store, scan, text):
    write(scratch / "a.log", text * 2)
    write(scratch / "b.log", text)
    assert scan().added == len(statuses(store)) == 3


def test_equal_reports_on_two_nights_are_two_runs(scratch, store, scan):
    write(scratch / "a.log", MONDAY.log() + TUESDAY.log(MONDAY.layout_c()))
    assert scan().added == 2


@pytest.mark.parametrize("order", [["log", "json"], ["json", "log"], ["both"]])
def test_console_and_json_are_one_run(scratch, store, scan, order):
    files = {
        "log": ("night/c64.log", MONDAY.log()),
        "json": ("night/reports/r.json", Bench(MONDAY.seconds, gpu="G").report_json()),
    }
    added = 0
    for step in order:
        for path, text in files.values() if step == "both" else [files[step]]:
            write(scratch / path, text)
        added += scan(ingest_id=step).added
    (record,) = store.records()
    assert (added, record.dimensions["name"], record.context["gpu"]) == (1, "night/c64", "G")
    assert (record.time, record.source.ingest) == (MONDAY.ended.replace(tzinfo=UTC), order[0])


def test_manager_text_and_csv_are_one_run(scratch, store, scan):
    write(scratch / "a.log", manager_log())
    write(scratch / "a.csv", manager_csv())
    assert scan().added == len(statuses(store)) == 1


def test_twins_in_doubt_are_both_kept(scratch, store, scan):
    write(scratch / "far/away/r.json", TUESDAY.report_json())
    write(scratch / "elsewhere/a.log", TUESDAY.log())
    write(scratch / "two/a.log", MONDAY.log() + TUESDAY.log(MONDAY.layout_c()))
    write(scratch / "two/r.json", MONDAY.report_json())
    assert scan().added == len(statuses(store)) == 5


def test_scratch_purged(scratch, store, scan):
    write(scratch / "a.log", MONDAY.log())
    scan()
    before = list(store.records())
    (scratch / "a.log").unlink()
    assert scan().files == 0
    assert list(store.records()) == before


def test_reread_after_an_upgrade(scratch, store, scan, monkeypatch):
    write(scratch / "h100/a.log", MONDAY.log())
    with monkeypatch.context() as older_release:
        older_release.setitem(trtllm_bench_labels.FIGURES, "Number of concurrent requests", "misread")
        trtllm_bench_labels.meaning.cache_clear()
        scan(labels={"team": "x", "site": "eu"}, patterns=["{gpu}/{name}.log"], ingest_id="first")
    trtllm_bench_labels.meaning.cache_clear()
    (old,) = store.records()
    write(scratch / "a-copy.log", MONDAY.log())

    assert scan(reread=True).revised == 1
    (new,) = store.records()
    assert ("misread" in new.metrics, new.metrics["concurrency_mean"]) == (False, 63.4)
    assert (new.id, new.dimensions, new.source) == (old.id, old.dimensions, old.source)
    assert scan(reread=True).revised == 0

    scan(reread=True, labels={"team": "y"})
    assert next(store.records()).dimensions == old.dimensions | {"team": "y"}


def test_exclusion_follows_a_run_that_grows(scratch, store, scan):
    write(scratch / "a.log", MONDAY.start())
    scan()
    store.decide("exclude", [next(store.records()).id], reason="bad node", user="test")
    write(scratch / "a.log", MONDAY.log())
    scan()
    assert statuses(store) == []
    assert [run.excluded for run in store.records(Selection(with_excluded=True))] == ["bad node"]


def test_docker_json_file_overwritten_by_the_next_night(scratch, store, scan):
    for text in (MONDAY.start(), TUESDAY.log()):
        write(scratch / "a.log", "".join('{"log":' + json.dumps(f"{line}\n") + "}\n" for line in text.splitlines()))
        scan()
    assert statuses(store) == ["incomplete", "complete"]


def test_the_same_crash_written_anew_is_another_run(scratch, store, scan):
    for ending, runs in (("ended Monday\n", 1), ("ended Tuesday\n", 2), ("ended Tuesday\nand grew\n", 2)):
        write(scratch / "a.log", MONDAY.crash() + "\n" * 5000 + ending)
        scan()
        shutil.rmtree(store.path / "scans")
        assert (scan().added, statuses(store)) == (0, ["failed"] * runs)


@pytest.mark.parametrize("cut", [200, MONDAY.log().index("[Latency] P95")])
@pytest.mark.parametrize("first_path", ["done/a.log.tmp", "running/a.log"])
def test_log_finished_and_then_renamed(scratch, store, scan, first_path, cut):
    write(scratch / first_path, MONDAY.log()[:cut])
    scan()
    (scratch / first_path).unlink()
    write(scratch / "done/a.log", MONDAY.log())
    scan()
    assert [record.source.path for record in store.records()] == ["done/a.log"]


def test_purged_crash_is_not_taken_for_tonights_equal_one(scratch, store, scan):
    for night in ("2026-06-01", "2026-06-02"):
        shutil.rmtree(scratch / "2026-06-01", ignore_errors=True)
        write(scratch / night / "a.log", MONDAY.crash())
        scan()
    assert statuses(store) == ["failed", "failed"]


def test_table_read_while_it_grows(scratch, store, scan):
    table = write(scratch / "a.csv", manager_csv()[:-2])
    assert ("no line end" in scan().problems["a.csv"], statuses(store)) == (True, [])
    os.utime(table, (1e9, 1e9))  # Long untouched, it is a file that was saved without a last line end.
    assert scan().added == 1
    write(table, manager_csv())
    scan()
    assert [record.metrics["tpot_mean_ms"] for record in store.records()] == [9.14]


def test_twins_whose_headline_repeats_go_by_their_names(scratch, store, scan):
    for day, concurrency in ((2, 63), (3, 64)):
        run = Bench(concurrency=concurrency, ended=datetime(2026, 6, day))
        write(scratch / f"chat_2026-06-0{day}.log", run.log())
        write(scratch / f"chat_2026-06-0{day}.report.json", run.report_json())
    assert scan().added == len(statuses(store)) == 2


def test_equal_headlines_weeks_apart_are_no_twins(scratch, store, scan):
    write(scratch / "chat_2026-06-02.log", MONDAY.log())
    write(scratch / "chat_2026-06-20.json", MONDAY.report_json())
    assert scan().added == len(statuses(store)) == 2


def test_copy_of_one_twin_elsewhere(scratch, store, scan):
    write(scratch / "nightly/a.log", MONDAY.log())
    for folder in ("best", "nightly"):
        write(scratch / folder / "a.json", MONDAY.report_json())
    assert scan().added == len(statuses(store)) == 1


def test_reread_mends_a_pattern_and_a_zone_and_keeps_the_rest(scratch, store, scan):
    write(scratch / "h100/2026-06-01T10:00/llama.log", MONDAY.layout_c())
    scan(patterns=["{gpuu}/{date}/{model}.log"], labels={"team": "x"})
    (old,) = store.records()
    assert (scan(reread=True).revised, old.context["reported_model"]) == (0, MONDAY.model)
    ingest(Scratch(scratch), store, Naming(["{gpu}/{date}/{model}.log"], timezone="Asia/Tokyo"), reread=True)
    (new,) = store.records()
    assert (new.dimensions.keys() ^ old.dimensions.keys(), new.time.hour) == ({"gpu", "gpuu"}, 1)


def test_copies_that_fall_into_different_files_of_one_ingest(scratch, store, scan, monkeypatch):
    monkeypatch.setattr(pipeline, "RUNS_PER_FILE", 1)
    monkeypatch.setattr("benchtrail.ingest.workers._BATCH_FILES", 1)
    for name, night in (("a", MONDAY), ("b", TUESDAY), ("c", MONDAY)):
        write(scratch / f"{name}.log", night.log())
    tally = scan()
    assert (tally.added, tally.known, len(store.record_files.names())) == (2, 1, 2)
