"""The same jobs through Python, the command line and Airflow's operators: python -m benchmarks.interfaces

An operator's time is its task's duration under `airflow dags test`, which leaves out Airflow's own start-up.
"""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.ingest import write_logs
from benchmarks.measure import BENCHTRAIL, cost_of
from benchtrail import Store
from benchtrail.airflow.local.workspace import Workspace
from benchtrail.exports import export
from benchtrail.gate.check import check
from benchtrail.ingest.pipeline import ingest
from benchtrail.scratch import Scratch
from benchtrail.web.offline import write_report


def seconds_of(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def compare(folder: Path, logs: int) -> None:
    write_logs(scratch := folder / "scratch", logs, None)
    store, output = Store(folder / "python"), folder / "output.file"
    in_python = {
        "ingest": lambda: ingest(Scratch(scratch), store),
        "export": lambda: export(store.records(), "jsonl", output),
        "check": lambda: check(store),
        "report": lambda: write_report(store, output),
    }
    arguments = {"ingest": [scratch], "export": ["-o", output], "check": [], "report": ["-o", output]}
    airflow = Workspace(folder / "airflow", scratch, Path("dags"))
    airflow.prepare()
    airflow.airflow("dags", "test", "benchtrail_ingest")
    airflow.airflow("dags", "test", "benchtrail_check", "--conf", '{"fail_on": "never"}')
    with closing(sqlite3.connect(airflow.home / "airflow.db")) as database:
        tasks = dict(database.execute("SELECT task_id, duration FROM task_instance"))
    for job, function in in_python.items():
        command = cost_of([BENCHTRAIL, job, *arguments[job], "--store", folder / "command"], codes=(0, 1))
        times = f"Python {seconds_of(function):.2f} s, command {command.seconds:.2f} s, operator {tasks[job]:.2f} s"
        print(f"{logs:,} logs, {job}: {times}", flush=True)


if __name__ == "__main__":
    for count in (50, 10_000):
        with TemporaryDirectory() as name:
            compare(Path(name), count)
