"""What commands share: options, and printing. Data goes to stdout; messages and progress go to stderr."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import click
import msgspec

from benchtrail.api.benchmarks import Benchmarks
from benchtrail.exports import FORMATS
from benchtrail.model.selection import Selection
from benchtrail.model.text import table, without_controls, wrapped

Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
format_option = click.option("--format", "-f", default="jsonl", help=f"One of {', '.join(FORMATS)}. Default: jsonl.")
output_option = click.option("--output", "-o", help="Write this file, whole, instead of stdout.")
label_option = click.option(
    "--label", "labels", multiple=True, metavar="KEY=VALUE", help="Added to every run. Repeatable."
)
context_option = click.option(
    "--context", multiple=True, metavar="KEY=VALUE", help="A label that never starts a new series. Repeatable."
)
store_option = click.option(
    "--store",
    "benchmarks",
    envvar="BENCHTRAIL_STORE",
    required=True,
    callback=lambda _context, _parameter, url: Benchmarks(url),
    metavar="URL",
    help="The store: a folder or an fsspec URL.",
)


def selection_options(command: Command) -> Command:
    """Add --store, and --where, --since and --until, which the command gets as one `where`."""

    @store_option
    @click.option(
        "--where", multiple=True, help="KEY=VALUE, KEY!=VALUE or KEY>=NUMBER; * matches any text. Repeatable."
    )
    @click.option("--since", help="Runs from this UTC date or time, or from 30d, 12h or 4w ago.")
    @click.option("--until", help="Runs through this UTC date, or before this time.")
    @wraps(command)
    def selecting(where: Sequence[str], since: str | None, until: str | None, **others: Any) -> None:
        command(where=Selection.parse(where, since, until), **others)

    return selecting


def gate_options(command: Command) -> Command:
    """Add --limit and --min-change, the rules by which incidents are found."""
    limit = "A hard limit on the newest run, as in 'ttft_p99_ms<=200'. Repeatable."
    least = "Ignore changes under this size, until their total passes it. Default: 1%."
    command = click.option("--min-change", default="1%", metavar="PERCENT", help=least)(command)
    return click.option("--limit", "limits", multiple=True, help=limit)(command)


def say(*lines: str) -> None:
    for line in lines:
        print(without_controls(line), file=sys.stderr)


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(without_controls(line))


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], keys: int = 1) -> None:
    show(table(header, rows, width(), keys))


def print_wrapped(text: str) -> None:
    show(wrapped(text, width(), "  "))


def width() -> int:
    """The terminal's, or else 0: what goes to a file or a pipe keeps one line a row."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 0


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    # No refresh thread: the processes that read are forked while this is shown.
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
