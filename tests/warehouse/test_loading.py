"""Real SQLite and PostgreSQL. All logs are made up."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from benchtrail import Benchmarks, BenchtrailError
from benchtrail.model.flat import FIGURES
from benchtrail.warehouse.tables import Tables
from tests.samples.trtllm import Bench
from tests.servers import free_port, postgres, wait_for
from tests.support import REPOSITORY, make_record, write
from tests.web.made_up import id_of, night, nights

TABLES = Tables.named("benchtrail_")
in_postgres = pytest.param("postgres", marks=pytest.mark.full)


@pytest.fixture(scope="module")
def server():
    with postgres("made-up") as port:
        yield f"postgresql+psycopg://airflow:made-up@127.0.0.1:{port}/airflow?options=-ctimezone=Asia/Tokyo"


@pytest.fixture(params=["sqlite", in_postgres])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'warehouse.db'}"
    with connected(url := request.getfixturevalue("server")) as connection:
        TABLES.runs.metadata.drop_all(connection)
    return url


@contextmanager
def connected(url):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


def rows_of(url, table):
    with connected(url) as connection:
        return [row._asdict() for row in connection.execute(table.select().order_by(*table.columns))]


def held(url):
    """Return the runs as `export` writes them."""
    runs = {}
    for row in rows_of(url, TABLES.runs):
        time = row["time"] if row["time"].tzinfo else row["time"].replace(tzinfo=UTC)
        runs[row["id"]] = {key: row[key] for key in ("benchmark", "status", "error", "path", "line")}
        runs[row["id"]] |= {key: json.loads(row[key]) for key in ("dimensions", "context")}
        runs[row["id"]] |= {"time": time, "metrics": [], "columns": {name: row[name] for name in FIGURES}}
    for row in rows_of(url, TABLES.metrics):
        runs[row["run_id"]]["metrics"].append((row["metric"], row["value"]))
    return {id_: run | {"metrics": sorted(run["metrics"])} for id_, run in runs.items()}


def exported(benchmarks, path):
    benchmarks.export(path)
    return {
        run["id"]: {key: run.get(key) for key in ("benchmark", "status", "error", "dimensions", "context")}
        | {"path": run["source"]["path"], "line": run["source"]["line"], "time": datetime.fromisoformat(run["time"])}
        | {"metrics": sorted(run["metrics"].items()), "columns": {name: run["metrics"].get(name) for name in FIGURES}}
        for run in map(json.loads, path.read_text().splitlines())
    }


def kill_a_load_before_it_commits(url, store, tmp_path):
    with ExitStack() as stack:
        blocker = stack.enter_context(connected(url))
        if url.startswith("sqlite"):  # A reader holds up the commit, and the journal shows that rows are written.
            blocker.exec_driver_sql("BEGIN")
            blocker.execute(TABLES.runs.select()).all()
            is_writing = (tmp_path / "warehouse.db-journal").exists
        else:  # Incidents are written last.
            blocker.exec_driver_sql("LOCK benchtrail_incidents IN SHARE MODE")
            is_writing = lambda: blocker.exec_driver_sql("SELECT 1 FROM pg_locks WHERE NOT granted").all()  # noqa: E731
        load = stack.enter_context(
            subprocess.Popen([sys.executable, "-m", "benchtrail.cli", "warehouse", url, "--store", store.path])
        )
        wait_for(lambda: load.poll() is not None or is_writing(), pause=0.02)
        load.kill()
        assert load.wait() == -9


def test_ten_nights_with_one_load_killed_equal_the_export(url, scratch, store, tmp_path):
    benchmarks, tallies = Benchmarks(store), []
    for number in range(10):
        ended = datetime(2026, 6, 1) + timedelta(days=number)
        chat, long = Bench(50 + number / 100, ended=ended), Bench(80 + number / 100, isl=2048, ended=ended)
        write(scratch / f"{ended:%F}/chat.log", chat.crash() if number == 2 else chat.log())
        write(scratch / f"{ended:%F}/long.log", long.start() if number == 3 else long.log())
        if number == 4:  # Last night's log has grown, so a finished run replaces the unfinished one.
            write(scratch / "2026-06-04/long.log", Bench(80.03, isl=2048, ended=ended - timedelta(days=1)).log())
        benchmarks.ingest(scratch)
        if number == 6:
            benchmarks.exclude(where="until=2026-06-01", reason="warming up")
        if number == 7:
            benchmarks.relabel(where="name=chat, status=complete", labels={"site": "eu"}, reason="named")
        if number == 8:
            benchmarks.undo([benchmarks.decisions()[0].id])
        if number == 5:
            before = held(url)
            kill_a_load_before_it_commits(url, store, tmp_path)
            assert held(url) == before != exported(benchmarks, tmp_path / "export")
            continue
        tallies.append((loaded := benchmarks.load_warehouse(url)).removed)
        assert held(url) == exported(benchmarks, tmp_path / "export"), number
    assert tallies == [0, 0, 0, 0, 1, 2, 0, 0, 0]
    assert (loaded.added, loaded.updated, loaded.unchanged) == (2, 0, 18)


def test_series_and_incidents(url, store):
    store.add(nights())
    (benchmarks := Benchmarks(store)).load_warehouse(url)
    assert {row["series_id"] for row in rows_of(url, TABLES.runs)} == {id_of("chat"), id_of("steady")}  # a crash too
    (incident,) = benchmarks.check().incidents
    (row,) = rows_of(url, TABLES.incidents)
    assert (row["id"], row["title"], row["size"], row["is_open"]) == (incident.id, incident.title, incident.size, True)
    assert rows_of(url, TABLES.incident_series) == [{"incident_id": incident.id, "series_id": id_of("chat")}]
    benchmarks.accept([incident.id], reason="known")
    benchmarks.load_warehouse(url)
    assert [(row["is_open"], bool(row["closed"])) for row in rows_of(url, TABLES.incidents)] == [(False, True)]
    benchmarks.undo([benchmarks.decisions()[0].id])
    benchmarks.load_warehouse(url)
    assert rows_of(url, TABLES.incidents) == [row]


def test_text_stays_text_and_settings_are_numbers(url, store):
    name = 'x\'); DROP TABLE benchtrail_runs; --\n\\.\n"é",%s'
    dimensions = {"name": name, "tp": "4", "pp": "2", "request_rate": "inf", "batch_size": "auto", "backend": ""}
    store.add([make_record(dimensions=dimensions, status="failed", error="a\0b", metrics={"raw_tiny": 1e-300})])
    Benchmarks(store).load_warehouse(url)
    (row,) = rows_of(url, TABLES.runs)
    wanted = ("name", "tp", "gpu_count", "request_rate", "batch_size", "backend", "model", "error")
    assert [row[key] for key in wanted] == [name, 4, 8, None, None, "", None, "a b"]
    assert json.loads(row["dimensions"]) == dimensions and rows_of(url, TABLES.metrics)[0]["value"] == 1e-300


@pytest.mark.parametrize("url", [in_postgres], indirect=True)
def test_the_grafana_queries_of_the_manual(url, store):
    store.add(nights())
    Benchmarks(store).load_warehouse(url)
    queries = re.findall(r"```sql\n(.*?)```", (REPOSITORY / "docs/guides/load-a-warehouse.md").read_text(), re.DOTALL)
    counts = []
    with connected(url) as connection:
        for query in queries:  # with what Grafana puts in the place of its macros
            query = re.sub(r"\$__timeFilter\((.+?)\)", r"\1 > '2026-06-01'", query)
            query = query.replace("${series:sqlstring}", f"'{id_of('chat')}'")
            counts.append(len(connection.exec_driver_sql(query.replace("${metric:sqlstring}", "'tpot_mean_ms'")).all()))
    assert counts == [2, 2, 19, 1]


def test_refusals(store, tmp_path):
    store.add([night("chat", 0, 100)])
    benchmarks, url = Benchmarks(store), f"sqlite:///{tmp_path / 'warehouse.db'}"
    benchmarks.load_warehouse(url)
    for arguments, cause in (
        ({"database": url, "where": "name=caht"}, "name is chat"),
        ({"database": url, "prefix": "a; b"}, "cannot start a table's name"),
        ({"database": "warehouse.db"}, "no SQLAlchemy URL"),
    ):
        with pytest.raises(BenchtrailError, match=cause):
            benchmarks.load_warehouse(**arguments)
    assert len(rows_of(url, TABLES.runs)) == 1


@pytest.mark.full
def test_a_server_that_is_down_may_be_retried(cli, store):
    store.add([night("chat", 0, 100)])
    url = f"postgresql+psycopg://me:madeUpSecret@127.0.0.1:{free_port()}/none"
    with pytest.raises(OSError, match="the warehouse was not loaded"):
        Benchmarks(store).load_warehouse(url)
    assert "madeUpSecret" not in cli("warehouse", url, "--store", store.path, code=2).stderr


def test_a_history_with_nothing_to_judge_is_loaded_too(store, url):
    store.add([make_record(benchmark="tuning-merge", metrics={"entries": 3.0})])
    assert Benchmarks(store).load_warehouse(url).added == 1
