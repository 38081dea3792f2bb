"""What ends a wait for results. All logs are made up."""

import os
import time
from datetime import UTC, datetime

import pytest

from benchtrail.ingest.arrivals import Arrivals
from benchtrail.readers.registry import default_readers
from benchtrail.scratch import Scratch
from tests.samples.trtllm import Bench
from tests.support import write


@pytest.fixture
def begin(scratch, store):
    def waiting(quiet_seconds=0):
        since = datetime.now(UTC)
        time.sleep(0.05)  # A file's clock is coarse.
        return Arrivals(Scratch(scratch), store, default_readers(), since, quiet_seconds)

    return waiting


def test_older_files_notes_and_a_log_under_way_do_not_but_its_end_does(begin, scratch, scan):
    stored = write(scratch / "stored.log", Bench(seconds=1).log())
    scan()
    write(scratch / "older.log", Bench(seconds=2).log())
    arrivals = begin()
    stored.touch()
    write(scratch / "notes.txt", "started the sweep")
    write(scratch / "new.log", Bench(seconds=3).log() + Bench(seconds=4).start())
    assert arrivals.first() is None
    write(scratch / "new.log", Bench(seconds=3).log() + Bench(seconds=4).log())
    assert arrivals.first() == "new.log"


@pytest.mark.parametrize("text", [Bench().log(), Bench().crash()], ids=["complete", "failed"])
def test_a_run_does_though_an_ingest_took_it_first(begin, scratch, scan, text):
    arrivals = begin()
    write(scratch / "a.log", text)
    assert scan().added == 1
    assert arrivals.first() == "a.log"


def test_a_file_must_be_quiet_and_may_be_a_copy_with_an_old_time(begin, scratch):
    arrivals = begin(quiet_seconds=60)
    log = write(scratch / "a.log", Bench().log())
    assert arrivals.first() is None
    os.utime(log, (1e9, 1e9))
    assert arrivals.first() == "a.log"
