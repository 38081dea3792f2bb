"""`benchtrail run`, `ab` and `bisect`."""

import sys
from typing import Any, TextIO

import click

import benchtrail
from benchtrail.analysis.comparison_text import comparison_lines
from benchtrail.analysis.thresholds import EXIT_CODES
from benchtrail.cli import terminal
from benchtrail.cli.terminal import Command, print_json, say, show
from benchtrail.experiments.ab import MAX_AB_RUNS, THRESHOLD
from benchtrail.experiments.bisect import MAX_BISECT_RUNS, MIN_CHANGE
from benchtrail.experiments.process import TIME_LIMIT
from benchtrail.gate.outcomes import evidence_lines
from benchtrail.model.text import counted

_BISECT_EXIT_CODES = {"found": 0, "not reproduced": 1, "undecided": 3}


def _command_options(command: Command) -> Command:
    for option in (
        click.option("--time-limit", default=TIME_LIMIT, show_default=True, help="For each run, as in 90s or 30m."),
        click.option("--mapping", "mappings", multiple=True, help="A TOML file that describes your own results."),
        click.argument("command", nargs=-1, required=True, metavar="-- COMMAND..."),
    ):
        command = option(command)
    return command


def _trial_options(command: Command) -> Command:
    for option in (
        click.option("--git", metavar="REPO", help="Run the command in a checkout of each revision of this."),
        click.option("--store", envvar="BENCHTRAIL_STORE", metavar="URL", help="Keep the trials here, to resume from."),
        click.option("--fresh", is_flag=True, help="Do not resume an interrupted experiment."),
        terminal.json_option,
    ):
        command = option(command)
    return _command_options(command)


@click.command()
@click.option("--out", required=True, metavar="DIR", help="The run gets a new folder in this one.")
@terminal.label_option
@terminal.context_option
@_command_options
def run(**options: Any) -> None:
    """Run a benchmark, and keep its output with a sidecar file. Exit 1 if it died or wrote no result."""
    ran = benchtrail.run(**options)
    show([ran.folder])
    say(f"Failed: {ran.error}" if ran.error else f"Read {counted(len(ran.records), 'run')}.")
    sys.exit(1 if ran.error else 0)


@click.command()
@click.argument("base")
@click.argument("candidate")
@click.option(
    "--threshold",
    multiple=True,
    default=[THRESHOLD],
    metavar="[METRIC=]PERCENT",
    show_default=True,
    help="How much worse the candidate may be. Repeatable.",
)
@click.option("--metric", "metrics", multiple=True, help="Repeatable. Default: throughput, TTFT, TPOT and latency.")
@click.option("--allow-missing", is_flag=True, help="Let the candidate lack workloads of the baseline.")
@click.option("--max-runs", default=MAX_AB_RUNS, show_default=True, help="Of both sides together.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@_trial_options
def ab(markdown: bool, as_json: bool, **options: Any) -> None:
    """Run two revisions in turn until the verdict is known. Exit 1 if the candidate is worse, 3 if it cannot tell."""
    result = benchtrail.ab(progress=say, **options)
    if as_json:
        print_json(result)
    else:
        show(comparison_lines(result, markdown, terminal.width()))
    sys.exit(EXIT_CODES[result.verdict or "inconclusive"])


@click.command()
@click.option(
    "--revisions",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    help="A file with one revision a line, oldest first.",
)
@click.option("--good", metavar="REV", help="With --git: a revision from before the change.")
@click.option("--bad", metavar="REV", help="With --git: a revision from after it.")
@click.option("--incident", metavar="ID", help="Take the range, series and metric from an incident of `check`.")
@click.option("--where", multiple=True, help="With --incident: the selection that `check` was given. Repeatable.")
@click.option("--metric", help="Default: the headline metric with the clearest step.")
@click.option("--min-change", metavar="PERCENT", help=f"The smallest step to look for. Default: {MIN_CHANGE}.")
@click.option("--max-runs", default=MAX_BISECT_RUNS, show_default=True)
@_trial_options
def bisect(revisions: TextIO | None, as_json: bool, **options: Any) -> None:
    """Find the revision that made a benchmark slower or broke it. Exit 1 if the ends do not differ, 3 if undecided."""
    outcome = benchtrail.bisect(revisions=revisions.readlines() if revisions else None, progress=say, **options)
    if as_json:
        print_json(outcome)
    else:
        show(evidence_lines(outcome))
    sys.exit(_BISECT_EXIT_CODES[outcome.verdict])
