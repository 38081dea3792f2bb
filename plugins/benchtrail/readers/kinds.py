"""The three kinds of reader. Each says what it is recognised by, and has one pure function."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from benchtrail.readers.run import Run
from benchtrail.readers.spot import Spot
from benchtrail.readers.tables import Table


class Start(Struct):
    """A log announces a run. It is failed or incomplete unless the same reader finds a report after it."""

    run: Run


class LogReader(Struct, frozen=True):
    """Reads console text. `read` is called wherever a marker stands outside lines already taken."""

    markers: tuple[bytes, ...]
    read: Callable[[Spot], Run | Start | None]


class JsonReader(Struct, frozen=True):
    """Reads each JSON object that has all these keys, whether alone, in a list or on a line."""

    keys: frozenset[str]
    read: Callable[[dict[str, Any]], Run | None]


class TableReader(Struct, frozen=True):
    """Reads a CSV file that has this cell in one of its first lines."""

    cell: str
    read: Callable[[Table], Iterable[Run]]


Reader = LogReader | JsonReader | TableReader
