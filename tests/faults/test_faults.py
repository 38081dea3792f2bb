"""After any fault and a retry, the history equals a clean run's: no run lost, none doubled."""

import errno
import os
import random
import subprocess
import sys
import time
from datetime import datetime, timedelta

import pytest

from benchtrail import Store
from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from benchtrail.store.verify import verify
from tests.samples.trtllm import Bench, session_line
from tests.support import write

pytestmark = pytest.mark.full

# Small files and an eager snapshot put many more moments of writing in the way of a kill.
WRITER = """
import sys
from benchtrail.ingest import pipeline, workers
from benchtrail.scratch import Scratch
from benchtrail.store import Store, lookup, snapshot
pipeline.RUNS_PER_FILE, workers._BATCH_FILES, snapshot.MAX_LOOSE_FILES = 40, 20, 1
scratch, store = Scratch(sys.argv[1], pattern=sys.argv[3]), Store(sys.argv[2])
print(flush=True)
pipeline.ingest(scratch, store, ingest_id="test")
list(store.records())
"""


def start_writer(scratch, store, pattern="*"):
    process = subprocess.Popen([sys.executable, "-c", WRITER, scratch, store.path, pattern], stdout=subprocess.PIPE)
    with process.stdout:
        process.stdout.readline()
    return process


@pytest.fixture
def clean(tmp_path, scratch):
    for number in range(120):
        run = Bench(seconds=10 + number / 7, ended=datetime(2026, 1, 1) + timedelta(hours=number))
        write(scratch / f"{number}/run.log", run.log() if number % 5 else run.crash())
        write(
            scratch / f"{number}/run.{'json' if number % 2 else 'txt'}",
            run.report_json() if number % 2 else session_line(),
        )
    ingest(Scratch(scratch), store := Store(tmp_path / "clean"), ingest_id="test")
    return list(store.records())


def test_200_kills(tmp_path, scratch, clean):
    chance = random.Random(1)
    writer, began = start_writer(scratch, Store(tmp_path / "timed")), time.monotonic()
    writer.wait()
    duration, kills, stores, partly_written = time.monotonic() - began, 0, 0, 0
    while kills < 200:
        store = Store(tmp_path / str(stores := stores + 1))
        for _ in range(4):
            writer = start_writer(scratch, store)
            time.sleep(chance.uniform(0, duration))
            writer.kill()
            if writer.wait() == 0:
                break
            kills += 1
            partly_written += bool(store.record_files.names()) and not (store.path / "scans").exists()
        ingest(Scratch(scratch), store, ingest_id="test")
        assert list(store.records()) == clean
        assert verify(store).damage == []
    assert partly_written > 50


def test_eight_writers_on_overlapping_files(scratch, store, clean):
    patterns = ["*", "*", "*.log", "*.json", "*.txt", "1*/*", "*0/*", "*.[jl]*"]
    command = [sys.executable, "-c", WRITER, scratch, store.path]
    writers = [subprocess.Popen([*command, pattern], stdout=subprocess.DEVNULL) for pattern in patterns]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert list(store.records()) == clean
    assert ingest(Scratch(scratch), store).added == 0


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("free_kb", [0, 64, 160])
def test_full_disk(scratch, small_disk, clean, monkeypatch, cli, free_kb):
    monkeypatch.setattr("benchtrail.ingest.pipeline.RUNS_PER_FILE", 40)
    monkeypatch.setattr("benchtrail.ingest.workers._BATCH_FILES", 20)
    monkeypatch.setattr("benchtrail.store.snapshot.MAX_LOOSE_FILES", 1)
    ballast, store = write(small_disk / "ballast", bytes((1024 - free_kb) << 10)), Store(small_disk / "store")
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        ingest(Scratch(scratch), store, ingest_id="test")
    assert os.strerror(errno.ENOSPC) in cli("ingest", scratch, "--store", store.path, code=2).stderr
    assert not list(store.path.rglob("*.draft"))
    ballast.unlink()
    ingest(Scratch(scratch), store, ingest_id="test")
    assert list(store.records()) == clean
