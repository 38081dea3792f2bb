"""`benchtrail export`."""

import sys

from benchtrail.cli.options import Format, Output, Since, StoreUrl, Until, Where
from benchtrail.cli.terminal import emit, say
from benchtrail.errors import BenchtrailError
from benchtrail.exports import Counted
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
    if format == "parquet" and not output and sys.stdout.isatty():
        raise BenchtrailError("Parquet is not for a terminal: give -o FILE")
    selected = Counted(Store(store).records(Selection.parse(where, since, until)))
    count = emit(selected, format, output)
    say(f"Exported {count:,} runs" + (f" to {output}" if output else ""))
    if left_out := selected.count - count:
        say(f"Left out {left_out:,} that are not complete: {format} has no place for a status.")
