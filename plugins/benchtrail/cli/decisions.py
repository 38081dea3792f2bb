"""`benchtrail exclude`, `relabel`, `decisions` and `undo`. Those that decide print the decision's id."""

from collections import Counter
from getpass import getuser
from typing import Annotated, Literal

import msgspec
from typer import Argument, Option

from benchtrail.cli.options import AsJson, Labels, Since, StoreUrl, Until, Where
from benchtrail.cli.terminal import print_json, print_table, say
from benchtrail.errors import BenchtrailError
from benchtrail.gate import runs as gate
from benchtrail.model.labels import parse_labels
from benchtrail.model.record import Record, series_title
from benchtrail.store import Decision, Selection, Store

Reason = Annotated[str, Option(help="Why. It is kept with the decision.")]
User = Annotated[str | None, Option(envvar="BENCHTRAIL_USER", help="Who decides. Default: your login name.")]
RunIds = Annotated[list[str] | None, Argument(metavar="[RUN]...", help="Run ids, or their first characters.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show which runs are meant; decide nothing.")]


def user_or_login(user: str | None) -> str:
    try:
        return user or getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        raise BenchtrailError("you have no login name: give --user") from None


def exclude(
    store: StoreUrl,
    reason: Reason,
    ids: RunIds = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    dry_run: DryRun = False,
    user: User = None,
) -> None:
    """Leave runs out of every check, statistic and export. Nothing is deleted."""
    runs = gate.choose_runs(Store(store), ids or (), Selection.parse(where, since, until))
    _decide(store, "exclude", runs, {}, reason, user, dry_run)


def relabel(
    store: StoreUrl,
    reason: Reason,
    ids: RunIds = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    labels: Labels = None,
    remove: Annotated[list[str] | None, Option(help="A dimension to remove. Repeatable.")] = None,
    dry_run: DryRun = False,
    user: User = None,
) -> None:
    """Set or remove dimensions of stored runs, to join series or to part them."""
    changes = gate.label_changes(parse_labels(labels), remove or ())
    # Excluded runs move with the others, so that they return to the right series.
    selection = msgspec.structs.replace(Selection.parse(where, since, until), with_excluded=True)
    runs = gate.choose_runs(Store(store), ids or (), selection)
    for key in remove or ():
        if not any(key in run.dimensions for run in runs):
            raise BenchtrailError(f"none of these runs has a dimension {key!r}")
    _decide(store, "relabel", runs, changes, reason, user, dry_run)


def _decide(
    store: str,
    action: Literal["exclude", "relabel"],
    runs: list[Record],
    labels: dict[str, str | None],
    reason: str,
    user: str | None,
    dry_run: bool,
) -> None:
    counts = Counter(series_title(run.benchmark, run.dimensions) for run in runs)
    if dry_run:
        print_table(["runs", "series"], [(f"{count:,}", title) for title, count in sorted(counts.items())])
        say("Dry run: nothing was decided.")
        return
    decision = Store(store).decide(
        action, [run.id for run in runs], labels=labels, reason=reason, user=user_or_login(user)
    )
    done = "Excluded" if action == "exclude" else "Relabelled"
    say(f"{done} {_count(len(runs))} of {len(counts):,} series. To take it back: benchtrail undo {decision.id}")
    print(decision.id)


def decisions(store: StoreUrl, as_json: AsJson = False) -> None:
    """List the decisions in force, oldest first."""
    (opened := Store(store)).require()
    made = opened.decisions()
    if as_json:
        print_json(made)
    elif made:
        rows = [(one.id, f"{one.time:%Y-%m-%d %H:%M}", one.user, _what(one), one.reason) for one in made]
        print_table(["id", "time", "user", "decision", "reason"], rows)
    else:
        say("No decision is in force.")


def undo(
    ids: Annotated[list[str], Argument(metavar="DECISION...", help="Ids from `benchtrail decisions`.")],
    store: StoreUrl,
    reason: Reason = "taken back",
    user: User = None,
) -> None:
    """Take back an exclude, a relabel or an accept."""
    for decision in gate.undo(Store(store), ids, reason=reason, user=user_or_login(user)):
        say(f"Took back: {_what(decision)} ({decision.reason})")


def _what(decision: Decision) -> str:
    if decision.action == "accept":
        return f"accept {decision.finding} from run {decision.runs[0][:8]}"
    labels = (f"without {key}" if value is None else f"{key}={value}" for key, value in decision.labels.items())
    return " ".join([decision.action, _count(len(decision.runs)), *labels])


def _count(runs: int) -> str:
    return f"{runs:,} run{'s' * (runs != 1)}"
