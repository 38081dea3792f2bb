"""Mappings and other packages' readers, tried with the examples in docs/readers.md."""

import json
import re

import pytest

import benchtrail
from benchtrail import BenchtrailError
from benchtrail.readers import Run, TableReader
from benchtrail.readers.registry import Readers, load_readers
from tests.support import REPOSITORY, reading_of, write

PAGE = (REPOSITORY / "docs" / "readers.md").read_text()
TABLE, MAPPING, PLUGIN, _ = re.findall(r"(?s)```(?:csv|toml|python)\n(.*?)```", PAGE)
ROW = {"started": "2026-06-02T03:54:40", "model_name": "llm-8b", "users": 8, "build": "1.20", "p99": 1.25, "rpm": 1200}


@pytest.fixture
def mapping(tmp_path):
    return write(tmp_path / "load_test.toml", MAPPING)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace("1.25", "1,25").replace("1.20", "v"),
        json.dumps(ROW | {"api_key": "made-up"}),
        json.dumps([ROW | {"p99": "1.25", "users": 8.0, "started": 1780372480}]),
    ],
)
def test_a_mapping_converts_names_and_units(text, mapping, scratch):
    (record,) = benchtrail.parse(write(scratch / "a", text), mappings=[mapping])
    assert (record.benchmark, str(record.time)) == ("load-test", "2026-06-02 03:54:40+00:00")
    assert record.dimensions == {"name": "a", "model": "llm-8b", "concurrency": "8"}
    assert record.context in ({"version": "1.20"}, {"version": "v"})
    assert record.metrics == {"latency_p99_ms": 1250, "requests_per_s": 20}


def test_rows_that_went_wrong(mapping):
    readers = load_readers([mapping])
    rows = [ROW | {"failure": "timeout"}, ROW | {"p99": None, "rpm": None}, ROW | {"p99": "slow"}, ROW]
    reading = reading_of("\n".join(map(json.dumps, rows)), readers)
    assert [run.status for run in reading.runs] == ["failed", "incomplete", "complete"]
    assert reading.problem == "line 3: p99 is 'slow', which is not a number"
    assert "set time_format" in reading_of(json.dumps(ROW | {"started": "1/2/2026"}), readers).problem


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("latency_p99_ms", "latency_p99", "use latency_p99_ms, or"),
        (', unit = "s"', "", "'p99' needs its unit, one of ns, us, ms, s"),
        ('unit = "s"', 'unit = "GB"', "'p99' needs its unit"),
        ("[context]", "[contxt]", "unknown field `contxt`"),
        ("build =", "api_key =", "looks like a secret"),
        ("[metrics]", "[metrics", "line"),
    ],
)
def test_a_mistake_in_a_mapping_is_named(old, new, cause, mapping):
    with pytest.raises(BenchtrailError, match=re.escape(cause)):
        load_readers([write(mapping, MAPPING.replace(old, new))])


def test_ingest_reads_a_skipped_file_once_it_has_a_mapping(cli, mapping, scratch, store):
    write(scratch / "results.csv", TABLE)
    command = ("ingest", scratch, "--store", store.path, "--json")
    assert json.loads(cli(*command).stdout)["skipped"] == 1
    cli(*command, "--mapping", mapping)
    assert [record.benchmark for record in store.records()] == ["load-test"]
    assert "cannot be read" in cli("parse", scratch, "--mapping", scratch / "none.toml", code=2).stderr


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The page's reader, as pip would have installed it."""
    write(tmp_path / "site/acme-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    write(tmp_path / "site/acme-1.dist-info/entry_points.txt", "[benchtrail.readers]\nacme = acme_reader:READERS\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return write(tmp_path / "site/acme_reader.py", PLUGIN)


def test_another_package_adds_a_reader(cli, package, scratch):
    write(scratch / "a.log", "warming up\nACME RESULT model=net p99=12.5ms\n")
    record = json.loads(cli("parse", scratch).stdout)
    assert (record["benchmark"], record["metrics"]) == ("acme", {"latency_p99_ms": 12.5})


def test_runs_of_a_reader_that_sets_no_text_stay_apart():
    reader = TableReader("p99", lambda table: (Run("acme", {"x": row.cells["x"]}) for row in table.records()))
    first, second = reading_of("x,p99\na,1\nb,2\n", Readers([reader])).runs
    assert first.text != second.text


def test_a_broken_reader_is_named(cli, package, scratch):
    write(scratch / "a.log", "ACME RESULT model=net p99=1.2.3ms\n")
    assert "a reader failed on this file (ValueError)" in cli("parse", scratch, code=2).stderr
    write(package, "import missing_library")
    assert "the reader acme (acme_reader:READERS) cannot be loaded" in cli("parse", scratch, code=2).stderr
