import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from benchtrail import Benchmarks
from tests.samples.trtllm import Bench
from tests.support import REPOSITORY, write


def exported(tasks, task="export"):
    return [json.loads(line) for line in Path(tasks[task][1]["path"]).read_text().splitlines()]


def test_form_chooses_a_sub_folder_and_labels_its_runs(airflow, scratch):
    write(scratch / "2026/a.log", Bench().log())
    write(scratch / "2026/a.txt", Bench(seconds=9).log())
    write(scratch / "other/b.log", Bench(seconds=8).log())
    write(scratch / "2026/old.log", Bench(seconds=7).log())
    Benchmarks(airflow.store).ingest(scratch, pattern="old.log", labels={"note": "earlier"})
    labels = ["note={{ 1 + 1 }}", "token=x", ""]
    tasks = airflow.run("benchtrail_ingest", subfolder="2026", pattern="*.log", labels=labels, reread=True)
    assert [run.source.path for run in Benchmarks(airflow.store).records("note=earlier")] == ["2026/old.log"]
    assert {state for state, _ in tasks.values()} == {"success"}
    (record,) = exported(tasks)
    assert record["dimensions"].items() >= {"name": "2026/a", "note": "{{ 1 + 1 }}"}.items()
    assert "token" not in record["dimensions"]
    with closing(sqlite3.connect(airflow.home / "airflow.db")) as database:
        ((extra,),) = database.execute("SELECT extra FROM asset_event")
    assert json.loads(extra)["added_by_status"] == {"complete": 1}


@pytest.mark.full
def test_large_scan_is_split_and_each_run_is_exported_once(airflow, scratch):
    airflow.environment["AIRFLOW__BENCHTRAIL__FILES_PER_TASK"] = "2"
    for number in range(5):
        write(scratch / f"{number}.log", Bench(seconds=number + 1).log())
    first = airflow.run("benchtrail_ingest")
    assert (len(first["plan"][1]), first["totals"][1]["added"], len(exported(first))) == (3, 5, 5)
    assert first["totals"][1]["files_per_s"] > 0
    write(scratch / "5.log", Bench(seconds=6).log())
    second = airflow.run("benchtrail_ingest")
    assert (len(second["plan"][1]), [record["source"]["path"] for record in exported(second)]) == (1, ["5.log"])


@pytest.mark.full
@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"subfolder": "../store"}, "is not a sub-folder"),
        ({"subfolder": "typo"}, "does not exist"),
        ({"labels": ["H100"]}, "the label 'H100' is not KEY=VALUE"),
    ],
)
def test_bad_input_fails_at_once_with_its_cause_and_exports_nothing(airflow, scratch, form, cause):
    write(scratch / "a.log", Bench().log())
    Benchmarks(airflow.store).ingest(scratch)
    tasks = airflow.run("benchtrail_ingest", **form)
    assert (tasks["plan"][0], tasks["export"][0], airflow.output.exists()) == ("failed", "upstream_failed", False)
    assert cause in airflow.failure


@pytest.mark.full
def test_minimal_dag_does_the_converters_job(airflow, scratch, store):
    write(scratch / "a.txt", Bench(seconds=50).log())
    (row,) = exported(airflow.run("trtllm_bench_to_jsonl"), "convert")
    assert row["metrics"]["Token Throughput (tokens/sec)"] == 2560
    assert not store.path.exists()


def test_every_operator_is_in_an_example_dag():
    names = (REPOSITORY / "plugins/benchtrail/airflow/operators/__init__.py").read_text().partition("__all__ = ")[2]
    dags = "".join(path.read_text() for path in (REPOSITORY / "dags").glob("*.py"))
    assert [name for name in names.split('"')[1::2] if f"{name}(" not in dags and f"{name}.partial(" not in dags] == []


def test_no_command_loads_airflow_or_pandas_to_start():
    code = """import sys, benchtrail.cli
for module in benchtrail.cli.COMMANDS.values():
    __import__(f"benchtrail.cli.{module}")
print(sorted({'airflow', 'pandas'} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
