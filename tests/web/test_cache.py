import shutil
import threading

import pytest

from benchtrail import Benchmarks
from benchtrail.gate import check as gate
from benchtrail.store import Selection, Store
from benchtrail.web import cache
from tests.support import write
from tests.web.made_up import crash, id_of, night, nights, text_of

EVERYTHING = Selection()


def judged_anew(store, monkeypatch):
    """Build an index, check it against the gate, and return the names of the series that had to be read."""
    names, judge = [], gate.judge
    with monkeypatch.context() as patch:
        patch.setattr(
            gate, "judge", lambda one, *rest: names.append(one.timeline.dimensions["name"]) or judge(one, *rest)
        )
        index = cache.index_of(store, EVERYTHING)
    assert index.catalog.check == gate.check(store)
    return sorted(names)


def finish_builds():
    for thread in threading.enumerate():
        if thread.name == "benchtrail-index":
            thread.join()


def test_an_index_reads_again_only_the_series_that_have_changed(store, monkeypatch):
    store.add(nights())
    benchmarks, why = Benchmarks(store), {"reason": "a test", "user": "tester"}
    assert [judged_anew(store, monkeypatch) for _ in range(2)] == [["chat", "steady"], []]
    for change, names in (
        (lambda: store.add([night("new", 19, 100)]), ["new"]),
        (lambda: store.add([crash("steady", 19.5)]), ["steady"]),
        (lambda: benchmarks.accept(where="name=chat", **why), ["chat"]),
        (lambda: benchmarks.exclude([night("chat", 3, 1).id], **why), ["chat"]),
        (lambda: benchmarks.relabel(where="name=new", labels="driver=570", **why), ["new"]),
        (lambda: benchmarks.undo([store.decisions()[0].id], **why), ["chat"]),
    ):
        change()
        assert judged_anew(store, monkeypatch) == names
    assert len(list((store.path / "index").rglob("*.json"))) == 1


def test_a_damaged_index_is_built_again(store, monkeypatch):
    store.add(nights())
    judged_anew(store, monkeypatch)
    (file,) = (store.path / "index").rglob("*.json")
    file.write_bytes(file.read_bytes().replace(b"regressed", b"improved"))
    assert judged_anew(store, monkeypatch) == ["chat", "steady"]


def test_page_works_where_it_cannot_write_an_index(page, store):
    write(store.path / "index", "a file in the place of the folder")
    assert "1 open incident" in text_of(page.get("/"))


def test_page_works_on_object_storage(serve, tmp_path, monkeypatch):
    store = Store(f"memory://{tmp_path.name}/store")
    store.add(nights())
    assert "Regression since 2026-06-15" in text_of(serve(store).get("/series", params={"id": id_of("chat")}))
    assert judged_anew(store, monkeypatch) == []


def test_older_figures_are_marked_while_a_new_index_is_built(serve, store, monkeypatch):
    turns = threading.Semaphore(0)
    index_of = cache.index_of
    monkeypatch.setattr(cache, "index_of", lambda *arguments: turns.acquire() and index_of(*arguments))
    store.add(nights())
    page = serve(store, patience=0)

    def once_current():
        turns.release()
        finish_builds()
        return page.get("/")

    answer = page.get("/")
    assert answer.status_code == 202 and "Reading the history" in text_of(answer)
    assert once_current().status_code == 200
    store.add([night("newcomer", 0, 100)])
    answer = page.get("/")
    assert answer.status_code == 202 and "Out of date" in text_of(answer) and "newcomer" not in answer.text
    assert page.get("/download?format=csv").status_code == 409
    answer = once_current()
    assert answer.status_code == 200 and "Out of date" not in text_of(answer) and "newcomer" in answer.text


def test_an_empty_store_says_what_to_do(serve, store):
    assert "trigger benchtrail_ingest" in text_of(serve(store).get("/"))
    assert not store.path.exists()


def test_a_broken_store_is_named_and_the_page_recovers(page, store):
    assert page.get("/").status_code == 200
    broken = write(store.path / "records" / "zz.jsonl", '{"schema": 2}\n')
    for _ in range(2):
        answer = page.get("/")
        assert answer.status_code == 503 and "zz.jsonl, line 1, has schema 2" in text_of(answer)
    broken.unlink()
    shutil.rmtree(store.path / "index")
    assert "1 open incident" in text_of(page.get("/"))


def test_the_cause_of_a_slow_failure_is_shown_after_a_reload_too(serve, store):
    write(store.path / "records" / "zz.jsonl", "{cut")
    page = serve(store, patience=0)
    page.get("/")
    finish_builds()
    assert [page.get("/").status_code for _ in range(2)] == [503, 503]


@pytest.mark.full
def test_runs_with_many_figures_are_indexed_within_the_memory_limit(store):
    names = [f"raw_figure_with_a_long_name_{number}" for number in range(100)]
    for number in range(30):
        runs = (night(f"s{one}", number, 1, metrics=dict.fromkeys(names, one + number / 64)) for one in range(1000))
        store.add(runs)
    assert sum(len(run.metrics) for run in cache.index_of(store, EVERYTHING).benchmarks.records()) == 3_000_000
