"""`make run` and `make ui`."""

import os
import signal
import sys
import time
from collections import deque
from pathlib import Path

import click

from benchtrail.airflow.local.servers import check_alive, running
from benchtrail.airflow.local.workspace import Workspace
from benchtrail.errors import BenchtrailError
from benchtrail.exports import export
from benchtrail.ingest.state import saved_scans
from benchtrail.ingest.tally import Tally
from benchtrail.model.record import Record, make_id
from benchtrail.model.text import figure, table, without_controls
from benchtrail.store import Store
from benchtrail.web.offline import write_report

_SHOWN_RUNS = 12
_SHOWN_METRICS = {
    "output tok/s": "output_tokens_per_s",
    "req/s": "requests_per_s",
    "latency ms": "latency_mean_ms",
}

app = click.Group()
_scratch = click.argument("scratch", type=click.Path(path_type=Path))


@app.command()
@_scratch
def run(scratch: Path) -> None:
    """Run the DAG `benchtrail_ingest` once, and show what the history holds."""
    workspace = _prepared(scratch)
    store = Store(workspace.store)
    before = {record.id for record in store.records()} if store.record_files.names() else set()
    print(f"Running the DAG benchtrail_ingest on {scratch} ...", file=sys.stderr)
    workspace.airflow("dags", "test", "benchtrail_ingest")
    history = workspace.output / "history.jsonl"
    total = export(store.records(), "jsonl", history).records
    newest: deque[Record] = deque(maxlen=_SHOWN_RUNS)
    added = unsuccessful = 0
    for record in store.records():
        added += record.id not in before
        unsuccessful += record.status != "complete"
        if record.status == "complete":
            newest.append(record)
    if newest:
        print("\nThe newest complete runs:\n")
        print(*table(["time (UTC)", "benchmark", "name", *_SHOWN_METRICS], map(_row, newest)), sep="\n")
    else:
        print(f"\nThere is no complete benchmark run in {scratch}.")
    files = Tally()
    for path, state in (pair for scan in saved_scans(store)[-1:] for pair in scan.files.items()):
        files.count_file(path, state.outcome, state.reason)
    print("", *map(without_controls, files.file_lines()), sep="\n")
    print(f"{added:,} new runs. The history holds {total:,}, of which {unsuccessful:,} did not complete.")
    print(f"JSONL:  {os.path.relpath(history)}\nStore:  {os.path.relpath(workspace.store)}")
    write_report(store, report := workspace.output / "report.html")
    print(f"Report: {os.path.relpath(report)} (open it in a browser)")


@app.command()
@_scratch
@click.option("--port", default=8080)
def ui(scratch: Path, port: int) -> None:
    """Serve Airflow on loopback until Ctrl-C."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    workspace = _prepared(scratch, port)
    print("Starting Airflow ...", file=sys.stderr)
    with running(workspace) as processes:
        login = f"Log in as admin with the password {workspace.passwords['admin']}"
        print(f"\nAirflow is at {workspace.url}\n{login}\nCtrl-C stops it.", flush=True)
        while True:
            check_alive(workspace, processes)
            time.sleep(1)


def _prepared(scratch: Path, port: int = 8080) -> Workspace:
    if not scratch.is_dir():
        raise BenchtrailError(f"the scratch directory {scratch} does not exist")
    # A store for each scratch directory keeps the made-up examples apart from real runs.
    scratch = scratch.resolve()
    is_examples = scratch == Path("examples/scratch").resolve()
    name = "examples" if is_examples else f"{scratch.name}-{make_id(os.fsencode(scratch))[:6]}"
    workspace = Workspace(Path(".var", name), scratch, Path("dags"), port)
    print("Preparing Airflow's database ...", file=sys.stderr)
    workspace.prepare()
    return workspace


def _row(record: Record) -> list[str]:
    figures = (figure(record.metrics.get(name)) for name in _SHOWN_METRICS.values())
    return [f"{record.time:%Y-%m-%d %H:%M}", record.benchmark, record.dimensions.get("name", ""), *figures]


if __name__ == "__main__":
    try:
        app()
    except BenchtrailError as error:
        print(f"benchtrail: {error}", file=sys.stderr)
        sys.exit(2)
