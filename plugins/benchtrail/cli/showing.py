"""`benchtrail series` and `benchtrail show`."""

from collections.abc import Sequence
from typing import Any

import click

from benchtrail.api.benchmarks import Benchmarks
from benchtrail.api.details import RunDetails, SeriesDetails
from benchtrail.cli import terminal
from benchtrail.cli.terminal import print_json, print_table, print_wrapped
from benchtrail.gate.findings import Incident, SeriesVerdict
from benchtrail.gate.render import incident_document, incident_lines
from benchtrail.model.metrics import describe, headlines
from benchtrail.model.record import Record
from benchtrail.model.series import shared_and_own
from benchtrail.model.text import counted, figure, natural

_RUN_ID = 12  # characters


@click.command()
@terminal.selection_options
@terminal.json_option
def series(benchmarks: Benchmarks, as_json: bool, **options: Any) -> None:
    """List the series, each with its id, verdict and number of runs."""
    found = sorted(benchmarks.check(**options).series, key=lambda one: natural(one.title))
    if as_json:
        print_json(found)
    else:
        print_series(found)


def print_series(found: Sequence[SeriesVerdict]) -> None:
    shared, own = shared_and_own([(one.benchmark, one.dimensions) for one in found])
    if shared:
        print_wrapped(f"All: {shared}")
    rows = (
        [one.id, one.verdict, f"{one.runs:,}", f"{one.newest.time:%Y-%m-%d}", title]
        for one, title in zip(found, own, strict=True)
    )
    print_table(["id", "verdict", "runs", "newest", "series"], rows)


@click.command()
@click.argument("id_", metavar="ID")
@terminal.store_option
@terminal.gate_options
@terminal.json_option
def show(benchmarks: Benchmarks, id_: str, as_json: bool, **rules: Any) -> None:
    """Print a run, a series or an open incident, by the first six or more characters of its id."""
    found = benchmarks.show(id_, **rules)
    if as_json:
        print_json({"is": "incident", **incident_document(found)} if isinstance(found, Incident) else found)
    elif isinstance(found, RunDetails):
        _print_run(found)
    elif isinstance(found, SeriesDetails):
        _print_one_series(found)
    else:
        terminal.show(incident_lines(found, most=None))


def _print_run(found: RunDetails) -> None:
    run = found.run
    guessed = "" if run.dated_by == "file" else f" (a guess, from the {run.dated_by})"
    print_wrapped(f"Run {run.id}: {run.status}")
    for label, text in (
        ("Excluded", run.excluded),
        ("Error", run.error),
        ("Time", f"{run.time:%Y-%m-%d %H:%M:%S} UTC{guessed}"),
        ("File", f"{run.source.path}, line {run.source.line}"),
        *((f"Series {id_}", title) for id_, title in found.series.items()),
        ("Context", " ".join(f"{key}={value}" for key, value in sorted(run.context.items()))),
    ):
        if text:
            print_wrapped(f"{label}: {text}")
    if run.metrics:
        print()
        rows = (
            [name, figure(run.metrics[name]), known.unit if (known := describe(name)) else ""]
            for name in sorted(run.metrics, key=natural)
        )
        print_table(["metric", "value", "unit"], rows)


def _print_one_series(found: SeriesDetails) -> None:
    print_wrapped(f"Series {found.id}: {found.title}")
    if verdict := found.verdict:
        successor = f"; it has given way to {verdict.successor}" if verdict.successor else ""
        print_wrapped(f"Verdict: {verdict.verdict}, from {counted(verdict.runs, 'run')}{successor}")
        for finding in verdict.findings:
            for event in finding.events:
                print_wrapped(f"{finding.name}{', accepted' if event.accepted else ''}: {event.text}")
        for change in verdict.changes:
            if change.outcome != "regression":
                print_wrapped(f"{change.outcome}: {change.event.text}")
    if found.incidents:
        print_wrapped(f"Open incidents: {', '.join(found.incidents)}")
    metrics = list(headlines({name for run in found.newest for name in run.metrics}).values())
    noted = [key for key in ("version", "commit") if any(key in run.context for run in found.newest)]

    def row(run: Record) -> list[str]:
        lead = [run.id[:_RUN_ID], f"{run.time:%Y-%m-%d %H:%M}", "excluded" if run.excluded else run.status]
        return [*lead, *map(figure, map(run.metrics.get, metrics)), *(run.context.get(key, "") for key in noted)]

    print()
    print_table(["newest runs", "time", "status", *metrics, *noted], map(row, found.newest))
