"""`benchtrail export`."""

from benchtrail.cli.options import Format, Output, Since, StoreUrl, Until, Where
from benchtrail.cli.terminal import emit, say
from benchtrail.store import Selection, Store


def export(
    store: StoreUrl,
    format: Format = "jsonl",
    output: Output = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Write the history of a store, oldest run first."""
    count = emit(Store(store).records(Selection.parse(where, since, until)), format, output)
    say(f"Exported {count:,} runs" + (f" to {output}" if output else ""))
