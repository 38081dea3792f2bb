"""`benchtrail summary`."""

import sys
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from benchtrail.analysis.summary import DEFAULT_METRICS, PERIODS, Spread, Summary, summarize
from benchtrail.cli.options import Since, StoreUrl, Until, Where
from benchtrail.cli.tables import figure
from benchtrail.cli.terminal import print_table, say
from benchtrail.exports import jsonl
from benchtrail.files import as_path, publishing
from benchtrail.model.record import series_title
from benchtrail.store import Selection, Store


def summary(
    store: StoreUrl,
    by: Annotated[
        list[str] | None, Option(help="A dimension, context or benchmark to group by. Repeatable. Default: the series.")
    ] = None,
    period: Annotated[str | None, Option(help=f"One of {', '.join(PERIODS)}, in UTC.")] = None,
    metrics: Annotated[
        list[str] | None, Option("--metric", help=f"Repeatable. Default: {', '.join(DEFAULT_METRICS)}.")
    ] = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    as_jsonl: Annotated[bool, Option("--jsonl", "--json", help="Print one JSON object a row.")] = False,
    output: Annotated[str | None, Option("--output", "-o", help="Write JSONL to this file, whole.")] = None,
) -> None:
    """Sum up runs, failures, tokens and throughput, with the median and spread of metrics."""
    keys = [key.strip() for listed in by or () for key in listed.split(",")]
    rows = summarize(Store(store).records(Selection.parse(where, since, until)), keys, period, metrics or ())
    if output:
        with publishing(as_path(output)) as draft, draft.open("wb") as file:
            jsonl.write(rows, file)
    elif as_jsonl:
        jsonl.write(rows, sys.stdout.buffer)
    elif listed := list(rows):
        _print(listed, keys, metrics or DEFAULT_METRICS)
    else:
        say("No runs are selected.")


def _print(rows: Sequence[Summary], keys: Sequence[str], metrics: Sequence[str]) -> None:
    groups = [("period", [str(row.period) for row in rows])] if rows[0].period else []
    groups += [(key, [row.group.get(key, "-") for row in rows]) for key in keys]
    figures = {
        count: [f"{getattr(row, count):,}" for row in rows] for count in ("runs", "failed", "partial", "incomplete")
    }
    figures["output tokens"] = [f"{row.output_tokens:,}" if row.output_tokens else "-" for row in rows]
    figures["pooled tok/s"] = [figure(row.pooled_output_tokens_per_s) for row in rows]
    figures |= {f"median of {name}": [_median(row.across_runs.get(name)) for row in rows] for name in metrics}
    figures["series"] = [series_title(row.benchmark, row.group) if row.benchmark else "-" for row in rows]
    shown = groups + [
        (title, cells) for title, cells in figures.items() if title == "failed" or set(cells) - {"-", "0"}
    ]
    print_table([title for title, _ in shown], zip(*(cells for _, cells in shown), strict=True))
    say("A median is across runs; in brackets, the range of the middle half of them, as a share of it.")


def _median(spread: Spread | None) -> str:
    if not spread:
        return "-"
    share = f" ({(spread.q3 - spread.q1) / abs(spread.median):.1%})" if spread.runs > 1 and spread.median else ""
    return figure(spread.median) + share
