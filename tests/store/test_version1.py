"""`version1/` is a store of made-up runs, as schema 1 wrote it. Every release must open it: never edit it."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from benchtrail import Store
from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from benchtrail.store import Selection
from benchtrail.store.verify import verify

FIXTURE = Path(__file__).with_name("version1")


@pytest.fixture
def old_store(tmp_path):
    return Store(shutil.copytree(FIXTURE / "store", tmp_path / "store"))


def history(store):
    records = json.loads(msgspec.json.encode(list(store.records(Selection(with_excluded=True)))))
    return [{key: value for key, value in record.items() if key != "dated_by"} for record in records]  # a later field


def test_opens_whole(old_store):
    expected = [json.loads(line) for line in (FIXTURE / "history.jsonl").read_text().splitlines()]
    assert history(old_store) == expected
    assert [decision.action for decision in old_store.decisions()] == ["exclude", "relabel", "accept"]
    assert verify(old_store).damage == []


def test_the_files_that_it_came_from_still_get_the_same_ids(old_store):
    tally = ingest(Scratch(FIXTURE / "scratch"), old_store)
    assert (tally.added, tally.unreadable) == (0, 0)
    assert tally.known == tally.read


def test_a_reread_doubles_nothing_and_keeps_the_decisions(old_store):
    before = [(run["id"], run.get("excluded")) for run in history(old_store)]
    assert ingest(Scratch(FIXTURE / "scratch"), old_store, reread=True).added == 0
    assert sorted(before, key=str) == sorted(((run["id"], run.get("excluded")) for run in history(old_store)), key=str)
