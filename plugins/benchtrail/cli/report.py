"""`benchtrail report`."""

from typing import Annotated

from typer import Option

from benchtrail.cli.options import Since, StoreUrl, Until, Where
from benchtrail.cli.terminal import say
from benchtrail.store import Selection, Store
from benchtrail.web.offline import Contents, write_report


def report(
    store: StoreUrl,
    output: Annotated[str, Option("--output", "-o", help="The HTML file to write.")],
    where: Where = None,
    since: Since = None,
    until: Until = None,
    baseline: Annotated[
        list[str] | None, Option(help="KEY=VALUE, as in `compare`. Repeatable. Default: the version before the newest.")
    ] = None,
    candidate: Annotated[list[str] | None, Option(help="KEY=VALUE. Repeatable. Default: the newest version.")] = None,
    comparison_only: Annotated[bool, Option("--comparison-only", help="Leave every other view out.")] = False,
    limits: Annotated[
        list[str] | None, Option("--limit", help="For the Pareto plots, as in 'ttft_p99_ms<=200'. Repeatable.")
    ] = None,
) -> None:
    """Write the Benchmarks page as one HTML file that opens offline, without hosts and absolute paths."""
    contents = Contents(baseline or (), candidate or (), limits or (), comparison_only)
    tally = write_report(Store(store), output, Selection.parse(where, since, until), contents)
    say(f"Wrote {output} from {tally['runs']:,} runs in {tally['series']:,} series.")
