import os
import random
import shutil
from datetime import UTC, datetime, timedelta
from itertools import permutations

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtrail.errors import BenchtrailError, StoreError
from benchtrail.model.record import Source
from benchtrail.store import Selection, Store, snapshot
from benchtrail.store.observation import Observation, to_line
from tests.support import make_record

texts = st.text(max_size=8)


def ids(store, *where, **times):
    return sorted(record.id for record in store.records(Selection.parse(where, **times)))


@given(
    st.dictionaries(texts, texts, max_size=3),
    st.dictionaries(texts, st.floats(allow_nan=False, allow_infinity=False), max_size=3),
    st.datetimes(datetime(1970, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
    texts,
)
@settings(max_examples=15, deadline=None)
def test_a_record_comes_back_as_it_went_in(tmp_path_factory, labels, metrics, time, text):
    store = Store(tmp_path_factory.mktemp("it's [a] store*"))
    record = make_record(
        dimensions=labels, context=labels, metrics=metrics, time=time, error=text, source=Source(text, 7)
    )
    store.add([record])
    assert list(store.records()) == [record]


def test_history_is_the_same_whatever_order_writers_came_in(tmp_path):
    def reading(id, **fields):
        return Observation(**msgspec.structs.asdict(make_record(id=id)) | fields)

    readings = [
        reading("early", status="incomplete"),
        reading("done", replaces=("early",), fingerprint="f"),
        reading("done", replaces=("early",), fingerprint="f", revision=1, metrics={"a": 2.0}),
        reading("json", form="json", fingerprint="f", metrics={"a": 2.004, "b": 3.0}),
    ]
    for number, order in enumerate(list(permutations(readings))[::3]):
        store = Store(tmp_path / str(number))
        for observation in order:
            store.add([observation])
        (record,) = store.records()
        assert (record.id, record.metrics, record.replaces) == ("done", {"a": 2.0, "b": 3.0}, ("early", "json"))


def test_selection(store):
    store.add(
        [
            make_record(id="a", dimensions={"gpu": "H100", "a/b": "50%"}, time=datetime(2026, 6, 1, 23, tzinfo=UTC)),
            make_record(
                id="b", dimensions={"gpu": "H200"}, context={"version": "1"}, time=datetime(2026, 6, 2, tzinfo=UTC)
            ),
            make_record(id="c", status="failed", time=datetime(2026, 6, 3, tzinfo=UTC)),
        ]
    )
    assert ids(store, "gpu=H*") == ids(store, "gpu=H100", "gpu=H200") == ids(store, "status!=failed") == ["a", "b"]
    assert ids(store, "gpu=") == ids(store, since="2026-06-03") == ["c"]
    assert ids(store, "a/b=50%") == ids(store, until="2026-06-01") == ids(store, "gpu=H*", "version!=1") == ["a"]
    assert ids(store, "gpu=H_00") == ids(store, "gpu=' OR 1=1 --") == []
    for text in ("01/02/2026", "0001-01-01T00:00+05:00"):
        with pytest.raises(BenchtrailError, match="no time"):
            Selection.parse(since=text)


def test_decisions_apply_in_order_and_can_be_undone(store):
    store.add([make_record(id="a", dimensions={"name": "x", "z": "1"}), make_record(id="b")])
    store.decide("relabel", ["a"], labels={"gpu": "A100", "z": None}, reason="it's wrong", user="test")
    second = store.decide("relabel", ["a"], labels={"gpu": "H100"}, reason="still wrong", user="test")
    store.decide("exclude", ["b"], reason="noisy node", user="test")
    assert [list(record.dimensions.items()) for record in store.records()] == [[("gpu", "H100"), ("name", "x")]]
    store.decide("undo", undoes=second.id, reason="right after all", user="test")
    assert next(store.records()).dimensions["gpu"] == "A100"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"schema":1', b'"schema":2', "has schema 2, and this release reads schema 1"),
        (b"}}\n", b"", "line 1, is damaged"),
        (b"1000.0", b"9000.0", "has changed since it was written"),
    ],
)
def test_damage_is_named_by_readers_and_by_verify(store, cli, old, new, message):
    store.add([make_record()])
    (file,) = store.record_files.path.iterdir()
    file.write_bytes(file.read_bytes().replace(old, new))
    with pytest.raises(StoreError, match=f"{file.name}.*{message}"):
        list(store.records())
    assert message in cli("verify", "--store", store.path, code=1).stderr


def test_newer_schema_is_refused_in_a_file_that_is_whole(store):
    store.record_files.publish(to_line(make_record(schema=2)))
    with pytest.raises(StoreError, match="schema 2"):
        list(store.records())


@pytest.fixture
def snapshotted(store, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_LOOSE_FILES", 1)
    for number in range(5):
        store.add([make_record(id=str(number))])
        assert len(ids(store)) == number + 1
    return store.path / "snapshot" / "v1"


@pytest.mark.parametrize("harm", ["delete", "cut segment", "cut manifest", "read only"])
def test_snapshot_is_only_derived(store, snapshotted, harm):
    assert list(snapshotted.glob("*.parquet"))
    if harm.startswith("cut"):
        for file in snapshotted.glob("*.parquet" if harm == "cut segment" else "*.json"):
            file.write_bytes(file.read_bytes()[:20])
    else:
        shutil.rmtree(snapshotted)
        if harm == "read only":
            snapshotted.touch()
    assert ids(store) == list("01234")


def test_verify_rebuilds_a_snapshot_and_misses_a_deleted_file(store, snapshotted, cli):
    for file in snapshotted.glob("*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))
    assert "benchtrail verify" in cli("export", "--store", store.path, code=2).stderr
    cli("verify", "--store", store.path)
    assert ids(store) == list("01234")
    (first := min(store.record_files.path.iterdir())).unlink()
    assert f"{first.name} is missing" in cli("verify", "--store", store.path, code=1).stderr


def test_old_segments_outlast_their_readers_and_no_longer(store, snapshotted, monkeypatch):
    with store.history() as reader:
        for _ in range(2):
            store.add([make_record()])
        assert len(ids(store)) == 7
        assert reader.sql.execute("SELECT count(metrics) FROM history").fetchone() == (5,)
    monkeypatch.setattr(snapshot, "GRACE", timedelta(seconds=-5))
    for _ in range(2):
        store.add([make_record()])
    assert (len(ids(store)), len(list(snapshotted.iterdir()))) == (9, 2)


@pytest.mark.full
def test_runs_with_hundreds_of_figures(store, cli):
    names = [f"a_figure_under_a_long_label_{number}" for number in range(400)]
    for _ in range(3):
        store.add(
            make_record(metrics={name: random.random() for name in names} | {"requests_per_s": 1.0})
            for _ in range(5000)
        )
    for command in ("check", "summary"):
        cli(command, "--store", store.path)
    for command in ("export", "report"):
        cli(command, "--store", store.path, "-o", os.devnull)
