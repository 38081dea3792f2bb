import os
import random
import shutil
from datetime import UTC, datetime, timedelta, timezone
from itertools import permutations

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtrail import Benchmarks
from benchtrail.errors import BenchtrailError, StoreError
from benchtrail.model.labels import place
from benchtrail.model.record import Source
from benchtrail.store import Selection, Store, snapshot
from benchtrail.store.lines import Observation, to_line
from tests.support import make_record

TOKYO = timezone(timedelta(hours=9))
texts = st.text(max_size=8)


def ids(store, *where, **times):
    return sorted(record.id for record in store.records(Selection.parse(where, **times)))


@given(
    st.dictionaries(texts, texts, max_size=3),
    st.dictionaries(texts, st.floats(allow_nan=False, allow_infinity=False), max_size=3),
    st.datetimes(datetime(1970, 1, 1), datetime(2026, 1, 1), timezones=st.sampled_from([UTC, TOKYO])),
    texts,
)
@settings(max_examples=15, deadline=None)
def test_a_record_comes_back_as_it_went_in(tmp_path_factory, labels, metrics, time, text):
    store = Store(tmp_path_factory.mktemp("it's [a] store*"))
    record = make_record(
        dimensions=place(labels)[0], context=labels, metrics=metrics, time=time, error=text, source=Source(text, 7)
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


def test_numbers_commits_and_typos_in_a_selection(store):
    commits = {"2": "0123abcdef99", "4": "0123ab", "16": "0123ac0"}
    store.add(make_record(id=tp, dimensions={"tp": tp}, context={"git_sha": sha}) for tp, sha in commits.items())
    assert ids(store, "tp>=4") == ids(store, "tp>2, tp<=16") == ["16", "4"]
    assert ids(store, "git_sha=0123abc") == ids(store, "git_sha!=0123ac") == ["2", "4"]
    assert ids(store, "git_sha=0123abd") == ["4"]
    with pytest.raises(BenchtrailError, match=r"no run has a dimension or context 'pt': choose from .*git_sha.*tp"):
        ids(store, "pt!=2")
    with pytest.raises(BenchtrailError, match="tp is 2, 4, 16"):
        Benchmarks(store).check("tp=8")
    with pytest.raises(BenchtrailError, match="compares numbers"):
        ids(store, "tp>four")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a=1, b!=2\n\nc>=3,\r\n", ["a=1", "b!=2", "c>=3"]),
        (["sizes=1,8,32", "b=x y"], ["sizes=1,8,32", "b=x y"]),
        ("shapes='a=1x3,b=2', c=\"d\"", ["shapes=a=1x3,b=2", "c=d"]),
        ("a=, since=30d", ["a="]),
    ],
)
def test_one_grammar_for_lists_lines_and_commas(typed, meant):
    assert list(map(str, Selection.parse(typed).where)) == meant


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
    return store.path / "snapshot" / "v2"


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


@pytest.mark.parametrize("suffix", ["parquet", "json"])
def test_no_flipped_bit_in_a_snapshot_changes_the_history(store, snapshotted, suffix):
    whole = list(store.records())
    for share in (0.1, 0.3, 0.5, 0.7, 0.9):
        for file in snapshotted.glob(f"*.{suffix}"):
            content = bytearray(file.read_bytes())
            content[int(len(content) * share)] ^= 4
            file.write_bytes(content)
        assert list(store.records()) == whole


@pytest.mark.parametrize("folder", ["records", "decisions"])
def test_a_lost_file_is_refused_until_the_loss_is_accepted(store, cli, folder):
    for name in "ab":
        store.add([make_record(id=name)])
    store.decide("exclude", ["a"], reason="odd", user="test")
    (newest := max((store.path / folder).iterdir())).unlink()
    at = ("--store", store.path)
    assert f"{newest.name} is missing" in cli("check", *at, code=2).stderr
    assert f"{newest.name} is missing" in cli("verify", *at, code=1).stderr
    cli("verify", *at, "--accept-loss")
    assert ids(store) == ([] if folder == "records" else ["a", "b"])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"metrics": {"ttft_p50_ms": float("nan")}}, "ttft_p50_ms is nan"),
        ({"metrics": {"ttft_p50_ms": "3"}}, "ttft_p50_ms is '3'"),
        ({"time": datetime(2026, 6, 1)}, "no zone"),
        ({"dimensions": {"tp": 2}}, "Expected `str`"),
        ({"status": "ok"}, "status"),
        ({"id": ""}, "an id"),
    ],
)
def test_add_refuses_all_if_one_record_is_not_valid(store, fields, cause):
    with pytest.raises(BenchtrailError, match=cause):
        store.add([make_record(), make_record(**fields)])
    assert not store.record_files.names()


def test_lines_that_an_earlier_add_let_through_are_read(store, cli):
    line = to_line(make_record(time=datetime(2026, 6, 1, 12, tzinfo=TOKYO), metrics={"a": float("nan"), "b": 1.0}))
    store.record_files.publish(line)
    (record,) = store.records()
    assert (record.time, record.metrics) == (datetime(2026, 6, 1, 3, tzinfo=UTC), {"b": 1.0})
    cli("verify", "--store", store.path)


def test_a_stored_run_is_never_later_than_its_storing(store):
    store.add([make_record(time=datetime.now(UTC) + timedelta(days=400))])
    (record,) = store.records()
    assert (record.time <= datetime.now(UTC), record.dated_by) == (True, "ingest")


def test_stored_labels_follow_the_rule_when_they_are_read(store):
    store.add(make_record(dimensions={"name": "chat", "git_sha": sha}) for sha in ("abc", "def"))
    assert sorted((str(run.dimensions), run.context["git_sha"]) for run in store.records()) == [
        ("{'name': 'chat'}", sha) for sha in ("abc", "def")
    ]


def test_equal_times_are_ordered_by_job_number_and_line(store):
    places = [("job-9.log", 9), ("job-9.log", 10), ("job-10.log", 1), ("job-100.log", 1)]
    store.add(make_record(source=Source(*place)) for place in reversed(places))
    assert [(run.source.path, run.source.line) for run in store.records()] == places


def test_a_bracket_in_a_remote_path_is_no_pattern(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "MAX_LOOSE_FILES", 1)
    store = Store(f"memory://{tmp_path.name}/team[a]/store")
    for name in "abc":
        store.add([make_record(id=name)])
    store.decide("exclude", ["a"], reason="odd", user="test")
    assert ids(store) == ids(store) == ["b", "c"]


@pytest.mark.full
def test_one_relabel_of_200_000_runs_is_read_in_the_default_memory(store):
    store.add(make_record(id=f"{number:032}", dimensions={"name": str(number % 500)}) for number in range(200_000))
    Benchmarks(store).relabel(where="name=*", labels={"gpu": "H100"}, reason="mend", user="test")
    assert sum(run.dimensions["gpu"] == "H100" for run in store.records()) == 200_000


@pytest.mark.full
def test_a_history_of_wide_runs_that_is_larger_than_the_memory_is_sorted_and_merged(store, monkeypatch):
    figures = {f"a_figure_under_a_long_label_{number}": 1.0 for number in range(75)}
    for count in (350_000, 1):  # a large segment, and a small file beside it
        store.add(make_record(metrics=figures) for _ in range(count))
        total = sum(1 for _ in store.records())
    assert total == 350_001
    monkeypatch.setattr(snapshot, "MAX_LOOSE_FILES", 0)
    monkeypatch.setattr(snapshot, "MAX_LOOSE_BYTES", 1 << 40)
    with store.history():
        assert len(list((store.path / "snapshot").rglob("*.parquet"))) == 2


def test_old_segments_outlast_their_readers_and_no_longer(store, snapshotted, monkeypatch):
    with store.history() as reader:
        for _ in range(2):
            store.add([make_record()])
        assert len(ids(store)) == 7
        assert len(list(reader.records())) == 5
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
