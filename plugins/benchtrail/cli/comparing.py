"""`benchtrail compare` and `benchtrail best`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from benchtrail.analysis.best import Configuration, Ranking
from benchtrail.analysis.limits import parse_limits
from benchtrail.analysis.thresholds import EXIT_CODES, comparison_lines, problem_of
from benchtrail.api import Benchmarks
from benchtrail.cli import terminal
from benchtrail.cli.terminal import print_json, print_table, show
from benchtrail.errors import BenchtrailError
from benchtrail.model.text import figure, without_controls
from benchtrail.model.workloads import workload_title

_on = click.option("--on", multiple=True, help="A dimension or context to count as part of the workload. Repeatable.")
_ignore = click.option(
    "--ignore", multiple=True, help="A part of the workload to leave out, such as model. Repeatable."
)
_tolerance = click.option("--tolerance", metavar="PERCENT", help="How far the lengths of one workload may differ.")


@click.command()
@click.option("--baseline", multiple=True, required=True, help="Selects the baseline, as --where does. Repeatable.")
@click.option("--candidate", multiple=True, required=True, help="Selects the candidate. Repeatable.")
@terminal.selection_options
@click.option("--metric", "metrics", multiple=True, help="Repeatable. Default: throughput, TTFT, TPOT and latency.")
@click.option(
    "--threshold",
    multiple=True,
    metavar="[METRIC=]PERCENT",
    help="Give a verdict: exit 1 if the candidate is worse by more, or failed; 3 if it cannot tell yet. Repeatable.",
)
@click.option("--allow-missing", is_flag=True, help="Let the candidate lack workloads of the baseline.")
@_on
@_ignore
@_tolerance
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@terminal.json_option
def compare(benchmarks: Benchmarks, threshold: Sequence[str], markdown: bool, as_json: bool, **options: Any) -> None:
    """Compare two selections, such as two versions, engines or GPUs, on the workloads that both ran."""
    result = benchmarks.compare(threshold=threshold or None, **options)
    if as_json:
        print_json(result)
    else:
        show(comparison_lines(result, markdown))
    if problem := problem_of(result):
        raise BenchtrailError(problem)
    sys.exit(EXIT_CODES[result.verdict or "pass"])


@click.command()
@terminal.selection_options
@click.option("--limit", "limits", multiple=True, help="Such as 'ttft_p99_ms<=200'. Repeatable.")
@click.option("--pareto", "front", is_flag=True, help="List the Pareto front of each workload too.")
@click.option("--all", "everything", is_flag=True, help="List every configuration, and why it was rejected.")
@_on
@_ignore
@_tolerance
@terminal.json_option
def best(benchmarks: Benchmarks, front: bool, everything: bool, as_json: bool, **options: Any) -> None:
    """Find, for each workload, the configuration with most throughput a GPU within latency limits."""
    if not (rankings := benchmarks.best(**options)):
        raise BenchtrailError("no selected run is complete and measured output tokens a second")
    if as_json:
        print_json(rankings)
        return
    limited = list(dict.fromkeys(limit.metric for limit in parse_limits(options["limits"])))
    for one in rankings:
        shown = [c for c in one.configurations if everything or not one.best or c is one.best or (front and c.on_front)]
        _print_ranking(one, shown, limited)


def _print_ranking(one: Ranking, shown: Sequence[Configuration], limited: Sequence[str]) -> None:
    per_gpu = one.throughput_metric.endswith("_per_gpu")
    notes = [
        note
        for note, applies in (
            ("no GPU count is stated, so whole systems are ranked", not per_gpu),
            ("nothing is within the limits", not one.best),
            (f"tok/s/user is {one.per_user_metric}", one.per_user_metric),
        )
        if applies
    ]
    print(without_controls(workload_title(one.workload)) + (f" ({'; '.join(notes)})" if notes else ""))
    rows = [
        [
            "best" if c is one.best else "front" if c.on_front else "",
            *map(figure, (c.throughput, c.per_user, *map(c.metrics.get, limited))),
            str(c.runs),
            c.title + (f" (version {c.version})" if c.version else ""),
            "; ".join(c.rejected),
        ]
        for c in shown
    ]
    rejected = "rejected" if any(c.rejected for c in shown) else ""
    print_table(["", "tok/s/GPU" if per_gpu else "tok/s", "tok/s/user", *limited, "runs", "series", rejected], rows)
    print()
