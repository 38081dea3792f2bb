"""`benchtrail compare` and `benchtrail best`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from benchtrail.analysis.best import Configuration, Ranking
from benchtrail.analysis.comparison_text import candidates_lines, comparison_lines
from benchtrail.analysis.limits import parse_limits
from benchtrail.analysis.thresholds import EXIT_CODES, problem_of
from benchtrail.api.benchmarks import Benchmarks
from benchtrail.cli import terminal
from benchtrail.cli.terminal import print_json, print_table, print_wrapped, show
from benchtrail.errors import BenchtrailError
from benchtrail.model.series import shared_and_own
from benchtrail.model.text import figure
from benchtrail.model.workloads import workload_title

_on = click.option("--on", multiple=True, help="A dimension or context to count as part of the workload. Repeatable.")
_ignore = click.option(
    "--ignore", multiple=True, help="A part of the workload to leave out, such as model. Repeatable."
)
_tolerance = click.option("--tolerance", metavar="PERCENT", help="How far the lengths of one workload may differ.")
_same_model = click.option(
    "--same-model", multiple=True, metavar="NAME=OTHER", help="Two names of one model. Repeatable."
)


@click.command()
@click.option("--baseline", multiple=True, required=True, help="Selects the baseline, as --where does. Repeatable.")
@click.option("--candidate", multiple=True, help="Selects the candidate. Repeatable.")
@click.option("--each", metavar="KEY", help="Compare the baseline with a candidate for each value of this key.")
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
@_same_model
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@terminal.json_option
def compare(benchmarks: Benchmarks, each: str | None, markdown: bool, as_json: bool, **options: Any) -> None:
    """Compare two selections, such as two versions, engines or GPUs, on the workloads that both ran."""
    if not (each or options["candidate"]):
        raise BenchtrailError("say what to compare the baseline with: give --candidate, or --each KEY")
    options["threshold"] = options["threshold"] or None
    results = benchmarks.compare_each(each, **options) if each else {"": benchmarks.compare(**options)}
    if as_json:
        print_json(results if each else results[""])
    elif each:
        show(candidates_lines(each, results, markdown, terminal.width()))
    else:
        show(comparison_lines(results[""], markdown, terminal.width()))
    # The worst counts: a failure, then what could not be compared, then what cannot be told yet.
    verdicts = {result.verdict for result in results.values()}
    for value, result in results.items():
        if "fail" not in verdicts and (problem := problem_of(result)):
            raise BenchtrailError(f"{each}={value}: {problem}" if each else problem)
    sys.exit(EXIT_CODES["fail" if "fail" in verdicts else "inconclusive" if "inconclusive" in verdicts else "pass"])


@click.command()
@terminal.selection_options
@click.option("--limit", "limits", multiple=True, help="Such as 'ttft_p99_ms<=200'. Repeatable.")
@click.option("--price", "prices", multiple=True, metavar="GPU=DOLLARS", help="For one GPU and hour. Repeatable.")
@click.option("--demand", metavar="REQUESTS_A_SECOND", help="Count the replicas and GPUs that serve this.")
@click.option("--headroom", metavar="PERCENT", help="Capacity to add to the demand. Default: none.")
@click.option("--pareto", "front", is_flag=True, help="List the Pareto front of each workload too.")
@click.option("--all", "everything", is_flag=True, help="List every configuration, and why it was rejected.")
@_on
@_ignore
@_tolerance
@_same_model
@terminal.json_option
def best(benchmarks: Benchmarks, front: bool, everything: bool, as_json: bool, **options: Any) -> None:
    """Find, for each workload, the configuration within latency limits that costs least or does most a GPU."""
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
    notes = [*one.notes, *([f"tok/s/user is {one.per_user_metric}"] if one.per_user_metric else [])]
    print_wrapped(workload_title(one.workload) + (f" ({'; '.join(notes)})" if notes else ""))
    # What all configurations share is said once, even if only the winner is listed.
    shared, own = shared_and_own([(c.benchmark, _settings(c)) for c in one.configurations])
    titles = dict(zip(map(id, one.configurations), own, strict=True))
    if shared:
        print_wrapped(f"All: {shared}" if own[1:] else shared)
    columns = one.columns()
    rows = [
        [
            "best" if c is one.best else "front" if c.on_front else "",
            titles[id(c)],
            *map(figure, (c.throughput, c.per_user, *(get(c) for get in columns.values()))),
            *map(figure, map(c.metrics.get, limited)),
            str(c.runs),
            "; ".join(c.rejected),
        ]
        for c in shown
    ]
    rate = "tok/s/GPU" if one.throughput_metric.endswith("_per_gpu") else "tok/s"
    rejected = "rejected" if any(c.rejected for c in shown) else ""
    print_table(["", "series" if any(own) else "", rate, "tok/s/user", *columns, *limited, "runs", rejected], rows, 2)
    print()


def _settings(one: Configuration) -> dict[str, str]:
    return one.dimensions | {key: text for key, text in (("gpu", one.gpu), ("version", one.version)) if text}
