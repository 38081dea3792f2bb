"""Data goes to stdout; messages and progress go to stderr."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from benchtrail.exports import export, write_records
from benchtrail.model.record import Record


def harmless(text: str) -> str:
    """Names and errors come from logs, and must not be able to steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def say(*lines: str) -> None:
    for line in lines:
        print(harmless(line), file=sys.stderr)


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns, those of numbers to the right. No cell is ever cut or wrapped."""
    cells = [list(header), *([harmless(cell) for cell in row] for row in rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    numeric = [all(re.fullmatch(r"[-+]?[\d.,]*[%x]?", cell) for cell in column[1:]) for column in columns]
    for row in cells:
        aligned = (c.rjust(w) if right else c.ljust(w) for c, w, right in zip(row, widths, numeric, strict=True))
        print("  ".join(aligned).rstrip())


def emit(records: Iterable[Record], format: str, output: str | None) -> int:
    return export(records, format, output) if output else write_records(records, format, sys.stdout.buffer)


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
