"""`make run` and `make ui`."""

import os
import signal
import sys
import time
from collections import deque
from pathlib import Path

import typer

from benchtrail.airflow.local.servers import check_alive, running
from benchtrail.airflow.local.workspace import Workspace
from benchtrail.cli.terminal import harmless, print_table, say
from benchtrail.errors import BenchtrailError
from benchtrail.exports import export
from benchtrail.ingest.state import saved_scans
from benchtrail.ingest.tally import Tally
from benchtrail.model.record import Record, make_id
from benchtrail.store import Selection, Store
from benchtrail.web.offline import Contents, write_report

_SHOWN_RUNS = 12
_SHOWN_METRICS = {
    "output tok/s": "output_tokens_per_s",
    "req/s": "requests_per_s",
    "latency ms": "latency_mean_ms",
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def run(scratch: Path) -> None:
    """Run the DAG `benchtrail_ingest` once, and show what the history holds."""
    workspace = _prepared(scratch)
    store = Store(workspace.store)
    before = {record.id for record in store.records()} if store.record_files.names() else set()
    say(f"Running the DAG benchtrail_ingest on {scratch} ...")
    workspace.airflow("dags", "test", "benchtrail_ingest")
    history = workspace.output / "history.jsonl"
    total = export(store.records(), "jsonl", history)
    newest: deque[Record] = deque(maxlen=_SHOWN_RUNS)
    added = unsuccessful = 0
    for record in store.records():
        added += record.id not in before
        unsuccessful += record.status != "complete"
        if record.status == "complete":
            newest.append(record)
    if newest:
        print("\nThe newest complete runs:\n")
        print_table(["time (UTC)", "benchmark", "name", *_SHOWN_METRICS], map(_row, newest))
    else:
        print(f"\nThere is no complete benchmark run in {scratch}.")
    files = Tally()
    for path, state in (pair for scan in saved_scans(store)[-1:] for pair in scan.files.items()):
        files.count_file(path, state.outcome, state.reason)
    print("", *map(harmless, files.file_lines()), sep="\n")
    print(f"{added:,} new runs. The history holds {total:,}, of which {unsuccessful:,} did not complete.")
    print(f"JSONL:  {os.path.relpath(history)}\nStore:  {os.path.relpath(workspace.store)}")
    write_report(store, report := workspace.output / "report.html", Selection(), Contents())
    print(f"Report: {os.path.relpath(report)} (open it in a browser)")


@app.command()
def ui(scratch: Path, port: int = 8080) -> None:
    """Serve Airflow on loopback until Ctrl-C."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    workspace = _prepared(scratch, port)
    say("Starting Airflow ...")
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
    say("Preparing Airflow's database ...")
    workspace.prepare()
    return workspace


def _row(record: Record) -> list[str]:
    figures = (f"{record.metrics[name]:,.2f}" if name in record.metrics else "-" for name in _SHOWN_METRICS.values())
    return [f"{record.time:%Y-%m-%d %H:%M}", record.benchmark, record.dimensions.get("name", ""), *figures]


if __name__ == "__main__":
    try:
        app()
    except BenchtrailError as error:
        say(f"benchtrail: {error}")
        sys.exit(2)
