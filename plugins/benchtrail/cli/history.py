"""`benchtrail export`, `warehouse`, `summary`, `report` and `verify`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from benchtrail.analysis.summary import DEFAULT_METRICS, PERIODS, Spread, Summary
from benchtrail.api.benchmarks import Benchmarks
from benchtrail.cli import terminal
from benchtrail.cli.terminal import print_json, print_table, print_wrapped, say
from benchtrail.errors import BenchtrailError
from benchtrail.exports import jsonl, opened
from benchtrail.model.selection import Selection
from benchtrail.model.series import shared_and_own
from benchtrail.model.text import figure


@click.command()
@terminal.selection_options
@terminal.format_option
@terminal.output_option
def export(benchmarks: Benchmarks, where: Selection, format: str, output: str | None) -> None:
    """Write the history of a store, oldest run first."""
    if format == "parquet" and not output and sys.stdout.isatty():
        raise BenchtrailError("Parquet is not for a terminal: give -o FILE")
    say(*benchmarks.export(output or sys.stdout.buffer, format, where).lines(output))


@click.command()
@click.argument("database", envvar="BENCHTRAIL_WAREHOUSE")
@terminal.selection_options
@click.option("--schema", help="An existing schema for the tables. Default: the database's own.")
@click.option("--prefix", default="benchtrail_", show_default=True, help="What the names of the tables start with.")
@terminal.gate_options
@terminal.json_option
def warehouse(benchmarks: Benchmarks, as_json: bool, **options: Any) -> None:
    """Make SQL tables equal to the history. DATABASE, or BENCHTRAIL_WAREHOUSE, is a SQLAlchemy URL."""
    loaded = benchmarks.load_warehouse(**options)
    if as_json:
        print_json(loaded)
    say(str(loaded))


@click.command()
@terminal.selection_options
@click.option("--by", multiple=True, help="A dimension, context or benchmark. Repeatable. Default: the series.")
@click.option("--period", help=f"One of {', '.join(PERIODS)}, in UTC.")
@click.option("--metric", "metrics", multiple=True, help=f"Repeatable. Default: {', '.join(DEFAULT_METRICS)}.")
@click.option("--jsonl", "--json", "as_jsonl", is_flag=True, help="Print one JSON object a row.")
@click.option("--output", "-o", help="Write JSONL to this file, whole.")
def summary(benchmarks: Benchmarks, as_jsonl: bool, output: str | None, **options: Any) -> None:
    """Sum up runs, failures, tokens and throughput, with the median and spread of metrics."""
    rows = benchmarks.summary(**options)
    if output or as_jsonl:
        with opened(output or sys.stdout.buffer) as file:
            jsonl.write(rows, file)
    elif listed := list(rows):
        keys = [key.strip() for typed in options["by"] for key in typed.split(",")]
        _print_summary(listed, keys, options["metrics"] or DEFAULT_METRICS)
    else:
        say("No runs are selected.")


@click.command()
@terminal.selection_options
@click.option("--output", "-o", required=True, help="The HTML file to write.")
@click.option("--baseline", multiple=True, help="As in `compare`. Default: the version before the newest.")
@click.option("--candidate", multiple=True, help="As in `compare`. Default: the newest version.")
@click.option("--comparison-only", is_flag=True, help="Leave every other view out.")
@click.option("--limit", "limits", multiple=True, help="For the Pareto plots, as in 'ttft_p99_ms<=200'. Repeatable.")
def report(benchmarks: Benchmarks, where: Selection, output: str, **contents: Any) -> None:
    """Write the Benchmarks page as one HTML file that opens offline, without hosts and absolute paths."""
    from benchtrail.web.offline import write_report

    tally = write_report(benchmarks.store, output, where, **contents)
    say(f"Wrote {output} from {tally['runs']:,} runs in {tally['series']:,} series.")


@click.command()
@terminal.store_option
@click.option("--accept-loss", is_flag=True, help="Go on without missing files. The next ingest reads scratch anew.")
@terminal.json_option
def verify(benchmarks: Benchmarks, accept_loss: bool, as_json: bool) -> None:
    """Check every file of a store, and rebuild what is derived. Exit 1 if any is damaged or missing."""
    result = benchmarks.verify(accept_loss)
    if as_json:
        print_json(result)
    say(*(f"Going on without {name}" for name in result.given_up))
    if result.damage:
        say(*result.damage, f"Damaged or missing files: {len(result.damage):,}.")
        sys.exit(1)
    say(f"{result.files:,} files are whole, with {result.observations:,} readings and {result.decisions:,} decisions.")


def _print_summary(rows: Sequence[Summary], keys: Sequence[str], metrics: Sequence[str]) -> None:
    groups = [("period", [str(row.period) for row in rows])] if rows[0].period else []
    groups += [(key, [row.group.get(key, "-") for row in rows]) for key in keys]
    figures = {
        count: [f"{getattr(row, count):,}" for row in rows] for count in ("runs", "failed", "partial", "incomplete")
    }
    figures["output tokens"] = [f"{row.output_tokens:,}" if row.output_tokens else "-" for row in rows]
    figures["pooled tok/s"] = [figure(row.pooled_output_tokens_per_s) for row in rows]
    figures |= {f"median of {name}": [_median(row.across_runs.get(name)) for row in rows] for name in metrics}
    shared, own = shared_and_own([(row.benchmark, row.group) for row in rows if row.benchmark])
    if shared:
        print_wrapped(f"All: {shared}")
    groups += [("series", own)] if any(own) else []
    shown = groups + [
        (title, cells) for title, cells in figures.items() if title == "failed" or set(cells) - {"-", "0"}
    ]
    print_table([title for title, _ in shown], zip(*(cells for _, cells in shown), strict=True), len(groups))
    say("A median is across runs; in brackets, the range of the middle half of them, as a share of it.")


def _median(spread: Spread | None) -> str:
    if not spread:
        return "-"
    share = f" ({(spread.q3 - spread.q1) / abs(spread.median):.1%})" if spread.runs > 1 and spread.median else ""
    return figure(spread.median) + share
