"""A reread with labels. All logs are made up."""

import pytest

from benchtrail import Benchmarks
from tests.samples.trtllm import Bench
from tests.support import write


@pytest.fixture
def benchmarks(scratch, store):
    write(scratch / "a.log", Bench().log())
    write(scratch / "b.log", Bench(seconds=9).crash())
    (found := Benchmarks(store)).ingest(scratch, labels={"site": "eu"})
    return found


def stated(benchmarks, key):
    return [run.dimensions.get(key) for run in benchmarks.records()]


def test_its_labels_are_one_decision_that_can_be_taken_back(benchmarks, scratch):
    before = list(benchmarks.records())
    for _ in range(2):
        benchmarks.ingest(scratch, reread=True, labels={"site": "us", "tp": "8"})
    assert (stated(benchmarks, "site"), stated(benchmarks, "tp")) == (["us", "us"], ["8", "8"])
    (made,) = benchmarks.decisions()
    benchmarks.undo([made.id])
    assert list(benchmarks.records()) == before


def test_a_later_reread_overrules_an_earlier_one_but_not_a_relabel_by_hand(benchmarks, scratch):
    for site in ("us", "eu", "us", "eu"):
        benchmarks.ingest(scratch, reread=True, labels={"site": site})
        assert stated(benchmarks, "site") == [site, site]
    benchmarks.relabel(where="site=eu", labels={"site": "uk"}, reason="mislabelled")
    benchmarks.ingest(scratch, reread=True, labels={"site": "eu"})
    assert stated(benchmarks, "site") == ["uk", "uk"]


def test_it_can_make_a_dimension_context(benchmarks, scratch):
    assert "benchtrail undo" in benchmarks.ingest(scratch, reread=True, context={"site": "eu"}).hints[0]
    assert [("site" in run.dimensions, run.context["site"]) for run in benchmarks.records()] == [(False, "eu")] * 2
    benchmarks.undo([made.id for made in benchmarks.decisions()])
    assert stated(benchmarks, "site") == ["eu", "eu"]
