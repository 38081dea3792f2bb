"""The same jobs through Python, the command line and Airflow's operators: python -m benchmarks.interfaces

An operator's time is its task's duration under `airflow dags test`, which leaves out Airflow's own start-up.
"""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import benchtrail
from benchmarks.ingest import write_logs
from benchmarks.measure import BENCHTRAIL, cost_of
from benchtrail.airflow.local.workspace import Workspace
from benchtrail.web.offline import write_report
from tests.samples.trtllm import Bench
from tests.servers import postgres
from tests.support import write

DAG = """
from airflow.sdk import DAG, task
from benchtrail.airflow.operators import *

with DAG("timed"):
    last = task(lambda: None, task_id="start")()  # The first task would pay for Airflow's own imports.
    for operator in [{}]:
        last = last >> operator
"""
ON_A_HISTORY = """
    IngestBenchmarksOperator(task_id="ingest"), ExportRecordsOperator(task_id="export", scope="all"),
    RegressionCheckOperator(task_id="check", fail_on="never"), BenchmarkReportOperator(task_id="report"),
    SummarizeMetricsOperator(task_id="summary", period="week"), LoadWarehouseOperator(task_id="warehouse", conn_id="db")
"""
EXPERIMENTS = """
    RunBenchmarkOperator(task_id="run", command={command}, subfolder="ran"),
    AbOperator(task_id="ab", command={command}, base="0", candidate="1"),
    BisectOperator(task_id="bisect", command={command}, revisions={revisions})
"""


def run_in_airflow(folder: Path, scratch: Path, operators: str, **environment: str) -> Workspace:
    write(folder / "dags/timed.py", DAG.format(operators))
    airflow = Workspace(folder / "airflow", scratch, folder / "dags")
    airflow.environment |= environment
    airflow.prepare()
    airflow.airflow("dags", "test", "timed")
    return airflow


def compare(title: str, jobs: dict[str, tuple[Callable[[], object], list]], airflow: Workspace) -> None:
    with closing(sqlite3.connect(airflow.home / "airflow.db")) as database:
        tasks = dict(database.execute("SELECT task_id, duration FROM task_instance WHERE state = 'success'"))
    for job, (call, arguments) in jobs.items():
        command = cost_of([BENCHTRAIL, job, *arguments], codes=(0, 1)).seconds
        began = time.perf_counter()
        call()
        python = time.perf_counter() - began
        operator = f", operator {tasks[job]:.2f} s" if job in tasks else ""
        print(f"{title}, {job}: Python {python:.2f} s, command {command:.2f} s{operator}", flush=True)


def on_a_history(folder: Path, logs: int) -> None:
    write_logs(scratch := folder / "scratch", logs, None)
    own, output, at = benchtrail.Benchmarks(folder / "python"), folder / "output.file", ["--store", folder / "command"]
    with postgres("made-up") as port:
        url = f"postgresql+psycopg://airflow:made-up@127.0.0.1:{port}/airflow"
        airflow = run_in_airflow(folder, scratch, ON_A_HISTORY, AIRFLOW_CONN_DB=url.replace("ql+psycopg", ""))
        run = next(benchtrail.Store(airflow.store).records()).id
        sides = ["name=*_c1", "name=*_c5"]
        jobs = {
            "ingest": (lambda: own.ingest(scratch, processes=2), [scratch, *at]),
            "export": (lambda: own.export(output), ["-o", output, *at]),
            "check": (own.check, at),
            "report": (lambda: write_report(own.store, output), ["-o", output, *at]),
            "summary": (lambda: list(own.summary(period="week")), ["--period", "week", *at]),
            "warehouse": (lambda: own.load_warehouse(url, prefix="a_"), [url, "--prefix", "b_", *at]),
            "show": (lambda: own.show(run), [run, *at]),
            "best": (lambda: own.best(prices="*=3", demand=100), ["--price", "*=3", "--demand", "100", *at]),
            "compare": (lambda: own.compare(*sides), ["--baseline", sides[0], "--candidate", sides[1], *at]),
        }
        compare(f"{logs:,} logs", jobs, airflow)


def in_experiments(folder: Path) -> None:
    """The benchmark only prints a made-up log, so all the time is benchtrail's own."""
    revisions = [str(number) for number in range(64)]
    for revision in revisions:
        write(folder / "logs" / revision, Bench((50 if int(revision) < 40 else 56) + int(revision) % 3 / 10).log())
    command = ["sh", "-c", f'cat "{folder}/logs/${{BENCHTRAIL_REVISION:-0}}"']
    listed = write(folder / "revisions.txt", "\n".join(revisions))
    airflow = run_in_airflow(folder, folder, EXPERIMENTS.format(command=command, revisions=revisions))
    jobs = {
        "run": (lambda: benchtrail.run(command, folder / "ran"), ["--out", folder / "ran", "--", *command]),
        "ab": (lambda: benchtrail.ab("0", "1", command), ["0", "1", "--", *command]),
        "bisect": (lambda: benchtrail.bisect(command, revisions=revisions), ["--revisions", listed, "--", *command]),
    }
    compare("64 revisions", jobs, airflow)


if __name__ == "__main__":
    for count in (50, 10_000):
        with TemporaryDirectory() as name:
            on_a_history(Path(name), count)
    with TemporaryDirectory() as name:
        in_experiments(Path(name))
