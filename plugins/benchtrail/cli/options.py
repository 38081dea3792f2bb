"""Options that several commands share."""

from typing import Annotated

from typer import Option

from benchtrail.exports import FORMATS

StoreUrl = Annotated[str, Option("--store", envvar="BENCHTRAIL_STORE", help="The store: a folder or an fsspec URL.")]
Where = Annotated[
    list[str] | None,
    Option(
        "--where",
        help="KEY=VALUE or KEY!=VALUE on a dimension, context, benchmark or status; * matches any text.",
    ),
]
Since = Annotated[str | None, Option(help="Runs from this UTC date or time, or from 30d, 12h or 4w ago.")]
Until = Annotated[str | None, Option(help="Runs through this UTC date, or before this time.")]
Format = Annotated[str, Option("--format", "-f", help=f"One of {', '.join(FORMATS)}.")]
Output = Annotated[str | None, Option("--output", "-o", help="Write this file, whole, instead of stdout.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Labels = Annotated[list[str] | None, Option("--label", help="KEY=VALUE to add to every run. Repeatable.")]
