import os
import subprocess
import sys
import time

import pytest

from benchtrail import BenchtrailError
from benchtrail.ingest import workers
from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from benchtrail.store import Store
from tests.samples.trtllm import Bench
from tests.support import write

LOG = Bench().log()


def test_every_file_is_accounted_for(tmp_path, scratch, scan):
    write(scratch / "good.log", LOG)
    write(scratch / "torn.json", Bench().report_json()[:300])
    write(scratch / ".good.log.rsync", LOG[:200])
    write(scratch / "notes.txt", "hello\n")
    write(scratch / "empty.log", "")
    for name in ("rank0.engine", "weights"):
        os.truncate(write(scratch / name, b""), 50 << 30)
    os.mkfifo(scratch / "pipe")
    (scratch / "loop").symlink_to("loop")
    (scratch / "latest").symlink_to(".")
    (scratch / "outside.log").symlink_to(write(tmp_path / "secret.log", Bench(seconds=9).log()))
    for tally in (scan(), scan()):
        assert (tally.files, tally.read + tally.unchanged, list(tally.problems)) == (11, 1, ["torn.json"])
        assert tally.skipped_by_reason == {
            "binary file": 2,
            "broken link or link loop": 1,
            "empty file": 1,
            "hidden file or folder": 1,
            "link out of the scratch directory": 1,
            "link to something that is scanned under its own name": 1,
            "no benchmark result in this text": 1,
            "not a regular file": 1,
        }


def test_file_that_vanishes_between_listing_and_reading(scratch, store):
    class Vanishing(Scratch):
        def entries(self):
            listed = super().entries()
            (scratch / "a.log").unlink()
            return listed

    write(scratch / "a.log", LOG)
    assert ingest(Vanishing(scratch), store).skipped_by_reason == {"vanished during the scan": 1}


def test_overwrite_that_keeps_size_and_time_is_seen(scratch, scan):
    for seconds in (51, 52):
        os.utime(write(scratch / "a.log", Bench(seconds=seconds).log()), (1e9, 1e9))
        assert scan().added == 1


def test_missing_root_is_named_and_leaves_no_store(tmp_path, store):
    with pytest.raises(BenchtrailError, match="nowhere: it does not exist"):
        ingest(Scratch(tmp_path / "nowhere"), store)
    assert not store.path.exists()


def test_empty_root_says_so_and_leaves_an_empty_history(scan, store):
    assert scan().lines() == ["No files found."]
    assert list(store.records()) == []


def test_store_and_output_inside_scratch_are_never_scanned(scratch):
    write(scratch / "out/copy.log", LOG)
    store = Store(scratch / "store")
    for _ in range(2):
        assert ingest(Scratch(scratch, never_scan=[scratch / "out"]), store).read == 0
    with pytest.raises(BenchtrailError, match="benchtrail writes to"):
        Scratch(scratch, "out", never_scan=[scratch / "out"])


@pytest.mark.parametrize("part", ["..", "a/../..", "/etc", "out", "s3://bucket"])
def test_sub_folder_cannot_leave_the_root(tmp_path, scratch, part):
    (scratch / "out").symlink_to(tmp_path)
    with pytest.raises(BenchtrailError, match=r"sub-folder|out of"):
        Scratch(scratch, part)


def test_part_of_a_scan_keeps_names_and_the_state_of_the_rest(scratch, store, scan):
    write(scratch / "a/x.log", LOG)
    write(scratch / "b/x.log", Bench(seconds=9).log())
    write(scratch / "b/x.txt", Bench(seconds=8).log())
    assert ingest(Scratch.at(scratch / "b", root=scratch, pattern="*.log"), store).added == 1
    assert [record.dimensions["name"] for record in store.records()] == ["b/x"]
    scan(part="a")
    assert (scan().unchanged, scan().unchanged) == (2, 3)


def test_file_names_of_any_bytes(scratch, store, scan):
    write(scratch / os.fsdecode(b"caf\xe9 '*\n.log"), Bench().start())
    scan()
    write(scratch / os.fsdecode(b"caf\xe9 '*\n.log"), LOG)
    assert (scan().added, scan().unchanged) == (1, 1)
    assert [record.source.path for record in store.records()] == ["caf\\xe9 '*\n.log"]


def test_processes_share_the_work_keep_its_order_and_name_a_file_that_kills_them(scratch):
    for number in range(600):
        write(scratch / f"{number:03}.log", "x")

    def read(work):
        return list(workers.map_batches(work, lambda entry: [f"killed by {entry.path}"], entries, True, processes=3))

    entries = Scratch(scratch).entries()
    results = read(lambda batch: (os.getpid(), batch[0].path))
    assert [path for _, path in results] == ["000.log", "256.log", "512.log"]
    assert len({pid for pid, _ in results} - {os.getpid()}) == 3
    results = read(lambda batch: [os._exit(9) if entry.path == "300.log" else entry.path for entry in batch])
    expected = [f"{number:03}.log" if number != 300 else "killed by 300.log" for number in range(600)]
    assert [path for batch in results for path in batch] == expected


@pytest.mark.parametrize("processes", [{}, {"processes": 2}])
def test_the_library_forks_only_if_asked_and_also_where_children_are_ignored(scratch, store, processes):
    for number in range(600):
        write(scratch / f"{number:03}.log", Bench(seconds=number + 1).layout_b())
    code = f"""import os, signal, benchtrail
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
os.register_at_fork(before=lambda: print("fork", flush=True))
print(benchtrail.Benchmarks({str(store.path)!r}).ingest({str(scratch)!r}, **{processes}).added)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["fork"] * 2 * len(processes) + [
        "600"
    ]


@pytest.mark.parametrize("mtime", [2**33, 2**40, -(2**31)])
def test_an_absurd_modification_time_gives_way_to_that_of_the_ingest(scratch, store, scan, mtime):
    os.utime(write(scratch / "a.log", Bench().layout_b()), (0, mtime))
    assert scan().added == 1
    (record,) = store.records()
    assert record.dated_by == "ingest"
    assert abs(record.time.timestamp() - time.time()) < 600
