"""A failure is an event: none is lost, and none comes back. All logs are made up."""

import json
import os
import shutil
from datetime import datetime

import pytest

from benchtrail import Benchmarks
from tests.samples.trtllm import Bench
from tests.samples.vllm import Serve
from tests.support import write

UNDATED = Serve().arguments() + "Traceback (most recent call last):\nValueError: Initial test run failed\n"
IMPORT_ERROR = "Traceback (most recent call last):\nImportError: libmadeup.so: cannot open shared object file\n"
NIGHT = 86400


def put(path, text, night=0):
    os.utime(write(path, text), (1.7e9 + night * NIGHT,) * 2)
    return path


def statuses(store):
    return [run.status for run in store.records()]


@pytest.fixture
def rescan(scan, store):
    """Scan twice, the second time without the state of the first, which must change nothing."""

    def run():
        scan()
        shutil.rmtree(store.path / "scans")
        assert scan().added == 0

    return run


def test_the_same_text_on_later_nights(scratch, store, rescan):
    for night in range(3):
        put(scratch / "a.log", UNDATED, night)
        rescan()
    assert statuses(store) == ["failed"] * 3


def test_the_same_text_soon_after_other_content(scratch, store, rescan):
    for minute, text in enumerate((UNDATED, Serve().log(), UNDATED)):
        put(scratch / "a.log", text, minute / 1440)
        rescan()
    assert statuses(store) == ["failed", "complete", "failed"]


def test_a_crash_that_grew_and_is_then_written_again(scratch, store, rescan):
    for night, text in ((0, UNDATED), (0.1, UNDATED + "bye\n"), (1, UNDATED + "bye\n")):
        put(scratch / "a.log", text, night)
        rescan()
    assert statuses(store) == ["failed"] * 2


@pytest.mark.parametrize(
    ("path", "text"), [("a.log", Bench().crash()), ("2026-06-02/a.log", UNDATED)], ids=["text", "path"]
)
def test_a_dated_crash_that_is_copied_in_again_is_the_same(scratch, store, rescan, path, text):
    for night in range(2):
        put(scratch / path, text, 1000 + night)
        rescan()
    assert statuses(store) == ["failed"]


@pytest.mark.parametrize("text", [UNDATED, Bench().crash(), Bench().start()], ids=["undated", "dated", "hung"])
def test_moved_renamed_and_rotated(scratch, store, rescan, text):
    log = put(scratch / "a.log", text)
    for name in ("a.log.1", "old/a.log.2", "old/first-try.txt", "a.log"):
        rescan()
        (scratch / "old").mkdir(exist_ok=True)
        log = log.rename(scratch / name)
    rescan()
    assert len(statuses(store)) == 1


def test_rotated_by_copying_and_truncating(scratch, store, rescan):
    put(scratch / "a.log", UNDATED)
    rescan()
    put(scratch / "a.log.1", UNDATED, 0.9)
    put(scratch / "a.log", UNDATED, 1)
    rescan()
    assert statuses(store) == ["failed"] * 2


def test_copied_into_an_archive(scratch, store, rescan):
    put(scratch / "2023-11-14/a.log", UNDATED)
    rescan()
    put(scratch / "archive/2023-11-14/a.log", UNDATED, 30)
    rescan()
    assert statuses(store) == ["failed"]


def test_a_log_that_is_moved_while_it_runs_is_still_followed(scratch, store, rescan):
    put(scratch / "a.log", Bench().start())
    rescan()
    (scratch / "a.log").rename(scratch / "b.log")
    rescan()
    put(scratch / "b.log", Bench().log())
    rescan()
    assert statuses(store) == ["complete"]


@pytest.mark.parametrize(
    ("labels", "runs"), [(["site=a", "site=b"], 2), (["host=a", "host=b"], 2), (["site=a"] * 2, 1)]
)
def test_another_root_is_another_source_only_under_other_labels(tmp_path, store, labels, runs):
    for _ in range(2):
        for root, label in zip("xy", labels, strict=True):
            Benchmarks(store).ingest(put(tmp_path / root / "a.log", UNDATED).parent, labels=label)
    assert len(statuses(store)) == runs


def test_a_traceback_counts_only_in_the_place_of_a_known_benchmark(scratch, store, rescan):
    put(scratch / "2026-06-02/chat.log", Bench().log())
    for path in ("2026-06-02/chat.err", "2026-06-03/chat.log", "2026-06-03/plot.log"):
        put(scratch / path, IMPORT_ERROR)
    rescan()
    _, crash = store.records()
    assert (crash.benchmark, crash.source.path, crash.error[:11]) == (
        "trtllm-bench",
        "2026-06-03/chat.log",
        "ImportError",
    )


def test_files_that_were_copied_together_are_ordered_by_job_number(scratch, store, scan):
    for second, job in enumerate((100, 101, 98, 99)):
        put(scratch / f"job-{job}.log", Bench(seconds=job).layout_b(), second / NIGHT)
    scan()
    assert [(run.context["occasion"], run.dated_by) for run in store.records()] == [
        (f"job-{job}", "mtime") for job in range(98, 102)
    ]


def test_a_failure_and_its_archived_copy_in_one_scan_are_one_run(scratch, store, rescan):
    for folder in ("2023-11-14", "archive/2023-11-14"):
        put(scratch / folder / "a.log", UNDATED)
    rescan()
    assert [run.source.path for run in store.records()] == ["2023-11-14/a.log"]


def test_an_old_crash_that_is_copied_for_a_bug_report_fails_no_gate(scratch, store, scan):
    put(scratch / "2026-06-02/chat.log", Bench().crash())
    put(scratch / "2026-06-03/chat.log", Bench(ended=datetime(2026, 6, 3)).log())
    put(scratch / "bugs/oom.log", Bench().crash())
    scan()
    assert not Benchmarks(store).check().incidents


def test_a_missing_benchmark_command_is_a_failure_and_a_missing_tool_is_none(scratch, store, scan):
    put(scratch / "2026-06-02/chat.log", Bench().log())
    put(scratch / "2026-06-03/chat.log", "bash: trtllm-bench: command not found\n")
    put(scratch / "2026-06-04/chat.log", "bash: nvtop: command not found\n")
    scan()
    assert [run.error for run in store.records()] == [None, "bash: trtllm-bench: command not found"]


def test_a_job_with_no_possible_time_ran_before_the_next_job(scratch, store, scan):
    for job, night in ((1, 0), (2, 99_999), (3, 2)):
        put(scratch / f"job-{job}.log", Bench(seconds=job).layout_b(), night)
    scan()
    assert [run.dated_by for run in store.records()] == ["mtime", "ingest", "mtime"]


@pytest.mark.parametrize(("text", "cause"), [("", "is empty"), ('{"backend": "vllm", "date": "20', "cannot be read")])
@pytest.mark.parametrize("path", ["2023-11-1{}/chat.json", "chat_2023-11-1{}.json", "chat.json"])
def test_a_blank_file_in_the_place_of_a_result_is_a_failure(scratch, store, rescan, path, text, cause):
    for night, content in enumerate((json.dumps(Serve(date="20231114-221320").result()), text, text)):
        put(scratch / path.format(4 + night), content, night)
        rescan()
    assert statuses(store) == ["complete", "failed", "failed"]
    (incident,) = Benchmarks(store).check().incidents
    assert cause in incident.members[0].event.text


def test_a_blank_file_waits_while_its_benchmark_may_be_running(scratch, store, scan, monkeypatch):
    put(scratch / "2023-11-14/chat.log", Serve().log())
    write(scratch / "2023-11-15/chat.log", "")
    assert scan().added == 1
    monkeypatch.setattr("benchtrail.ingest.observe.hung_after", lambda _: 0)
    assert scan().added == 1
    write(scratch / "2023-11-15/chat.log", Serve(41).arguments() + Serve(41).log())
    scan()
    assert Benchmarks(store).check().incidents == []


def test_other_blank_files_are_no_failures(scratch, store, rescan):
    put(scratch / "chat/2023-11-14/stdout.log", Serve().log())
    put(scratch / "slurm-1001.out", Serve(41).log())
    for path in ("chat/2023-11-14/stderr.log", "chat/2023-11-14/stdout.done", "slurm-1002.out", "other/stdout.log"):
        put(scratch / path, "", 1)
    rescan()
    assert statuses(store) == ["complete", "complete"]
