"""`benchtrail check` and `benchtrail accept`."""

from typing import Annotated

from typer import Argument, Exit, Option

from benchtrail.cli.decisions import Reason, User, user_or_login
from benchtrail.cli.options import AsJson, Since, StoreUrl, Until, Where
from benchtrail.cli.terminal import harmless, print_json, print_table, say
from benchtrail.errors import BenchtrailError
from benchtrail.gate import check as gate
from benchtrail.gate.findings import KINDS
from benchtrail.gate.render import as_document, finding_lines, headline
from benchtrail.gate.verdicts import Rules
from benchtrail.store import Selection, Store

Limits = Annotated[
    list[str] | None, Option("--limit", help="A hard limit on the newest run, as in 'ttft_p99_ms<=200'. Repeatable.")
]
MinChange = Annotated[str, Option(metavar="PERCENT", help="Smaller changes are left to add up.")]


def check(
    store: StoreUrl,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    limits: Limits = None,
    min_change: MinChange = "1%",
    show_all: Annotated[bool, Option("--all", help="List every series, and accepted findings too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say what got slower, since when and with what. Exit 1 while any finding is open."""
    result = gate.check(Store(store), Selection.parse(where, since, until), Rules.parse(limits, min_change))
    if as_json:
        print_json(as_document(result))
    else:
        if show_all and result.series:
            rows = [(series.verdict, f"{series.runs:,}", series.id, series.title) for series in result.series]
            print_table(["verdict", "runs", "id", "series"], rows)
        shown = [
            (series, finding)
            for series in result.series
            for finding in series.findings
            if show_all or not all(event.accepted for event in finding.events)
        ]
        for line in finding_lines(sorted(shown, key=lambda pair: not pair[1].open)):
            print(harmless(line))
    say(headline(result))
    if any(result.open_findings()):
        raise Exit(1)


def accept(
    store: StoreUrl,
    reason: Reason,
    ids: Annotated[
        list[str] | None,
        Argument(metavar="[ID]...", help="As `check` prints them: of a series, or of a first bad run."),
    ] = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    kind: Annotated[str | None, Option(help=f"One of {', '.join(KINDS)}. Default: all that are open.")] = None,
    limits: Limits = None,
    min_change: MinChange = "1%",
    user: User = None,
) -> None:
    """Close open findings as known. A further step opens them again."""
    if not ids and not where:
        raise BenchtrailError("say which findings: give the id of a series, or --where")
    if kind and kind not in KINDS:
        raise BenchtrailError(f"{kind!r} is no kind of finding: choose one of {', '.join(KINDS)}")
    opened = Store(store)
    result = gate.check(opened, Selection.parse(where, since, until), Rules.parse(limits, min_change))
    for series, finding in gate.choose_findings(result, ids or (), kind):
        decision = gate.accept(opened, series, finding, reason=reason, user=user_or_login(user))
        say(*finding_lines([(series, finding)]), f"Accepted. To take it back: benchtrail undo {decision.id}")
        print(decision.id)
