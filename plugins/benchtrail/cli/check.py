"""`benchtrail check`, and the commands that decide. Those print the decision's id."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from benchtrail.api.benchmarks import Benchmarks
from benchtrail.cli import terminal
from benchtrail.cli.showing import print_series
from benchtrail.cli.terminal import print_json, print_table, say, show
from benchtrail.gate.decisions import Chosen, describe
from benchtrail.gate.findings import KINDS
from benchtrail.gate.render import as_document, check_lines, finding_lines, headline
from benchtrail.model.text import counted

_reason = click.option("--reason", required=True, help="Why. It is kept with the decision.")
_user = click.option("--user", help="Who decides. Default: BENCHTRAIL_USER, or your login name.")
_runs = click.argument("ids", nargs=-1, metavar="[RUN]...")
_dry_run = click.option("--dry-run", is_flag=True, help="Show which runs are meant; decide nothing.")


@click.command()
@terminal.selection_options
@terminal.gate_options
@click.option("--all", "show_all", is_flag=True, help="List every series, and accepted findings too.")
@terminal.json_option
def check(benchmarks: Benchmarks, show_all: bool, as_json: bool, **options: Any) -> None:
    """Say what got slower, since when and with what. Exit 1 while any incident is open."""
    result = benchmarks.check(**options)
    if as_json:
        print_json(as_document(result))
    else:
        if show_all:
            print_series(result.series)
        show(check_lines(result, show_all))
    say(headline(result))
    if result.incidents:
        sys.exit(1)


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@terminal.selection_options
@_reason
@click.option("--kind", help=f"One of {', '.join(KINDS)}. Default: all that are open.")
@terminal.gate_options
@_user
def accept(benchmarks: Benchmarks, **options: Any) -> None:
    """Close incidents as known, or the findings of series, by the ids that `check` prints."""
    chosen, made = benchmarks.accept(**options)
    say(*finding_lines(chosen), f"Accepted. To take it back: benchtrail undo {' '.join(one.id for one in made)}")
    show(decision.id for decision in made)


@click.command()
@_runs
@terminal.selection_options
@_reason
@_dry_run
@_user
def exclude(benchmarks: Benchmarks, **options: Any) -> None:
    """Leave runs out of every check, statistic and export. Nothing is deleted."""
    _tell("Excluded", benchmarks.exclude(**options))


@click.command()
@_runs
@terminal.selection_options
@_reason
@click.option("--label", "labels", multiple=True, metavar="KEY=VALUE", help="A label to set. Repeatable.")
@click.option("--remove", multiple=True, metavar="KEY", help="A label to remove. Repeatable.")
@_dry_run
@_user
def relabel(benchmarks: Benchmarks, **options: Any) -> None:
    """Set or remove labels of stored runs, to join series or to part them."""
    _tell("Relabelled", benchmarks.relabel(**options))


def _tell(done: str, chosen: Chosen) -> None:
    if not chosen.decision:
        print_table(["runs", "series"], [(f"{count:,}", title) for title, count in sorted(chosen.by_series.items())])
        say("Dry run: nothing was decided.")
        return
    what = f"{counted(len(chosen.ids), 'run')} of {len(chosen.by_series):,} series"
    say(f"{done} {what}. To take it back: benchtrail undo {chosen.decision.id}")
    print(chosen.decision.id)


@click.command()
@terminal.store_option
@terminal.json_option
def decisions(benchmarks: Benchmarks, as_json: bool) -> None:
    """List the decisions in force, oldest first."""
    made = benchmarks.decisions()
    if as_json:
        print_json(made)
    elif made:
        rows = [(one.id, f"{one.time:%Y-%m-%d %H:%M}", one.user, describe(one), one.reason) for one in made]
        print_table(["id", "time", "user", "decision", "reason"], rows)
    else:
        say("No decision is in force.")


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="DECISION...")
@terminal.store_option
@click.option("--reason", default="taken back", help="Why. It is kept with the decision.")
@_user
def undo(benchmarks: Benchmarks, ids: Sequence[str], reason: str, user: str | None) -> None:
    """Take back an exclude, a relabel or an accept, by its id in `benchtrail decisions`."""
    for decision in benchmarks.undo(ids, reason=reason, user=user):
        say(f"Took back: {describe(decision)} ({decision.reason})")
