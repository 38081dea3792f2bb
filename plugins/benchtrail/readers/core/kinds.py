"""The three kinds of reader. Each says what it is recognised by, and has one pure function."""

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.core.tables import Table


class Start(Struct):
    """A log announces a run. It is failed or incomplete unless the same reader finds a report after it."""

    run: Run
    # A command line, which a script's source shows too: it is a run only if a crash follows before any report.
    is_tentative: bool = False
    is_warm_up: bool = False  # Its report is no result. Its crash still counts.
    overrules: dict[str, str] = {}  # dimensions that the report is known to misstate
    is_implied: bool = False  # by a note, or by results with no end. It adds nothing to a report.
    program: str = ""  # one that is not written in Python: a traceback is its crash only if it names this


class Note(Struct):
    """A log states facts ahead of a report. They join the same reader's next report, and alone are no run."""

    dimensions: dict[str, str] = {}
    context: dict[str, str] = {}
    metrics: dict[str, float] = {}
    # Where this may be the first thing that a run prints: its benchmark, or "" if only a report in the same log can
    # tell. It is then a tentative start.
    opens: str | None = None
    confirms: str = ""  # The run that a note opened is under way for sure, and of this benchmark.


class Withdrawal(Struct):
    """What a log announced has ended well with no report, so it was no benchmark."""


class Tests(Struct):
    """Results of a program that prints each as it ends, and so may die after some of them."""

    results: Run | list[Run]
    rest: Start | None  # stands for the tests to come; None if the program has printed its end
    resumes: bool = False  # The same process printed the results before these.
    # Or else its output began so many lines up. `rest` is stored under that line, and the last result replaces it.
    lines_up: int = 0


# A list is the rows of a table. The `line` of each counts from the marker's, which is 1.
Finding = Run | list[Run] | Tests | Start | Note | Withdrawal


class LogReader(Struct, frozen=True):
    """Reads console text. `read` is called wherever a marker stands outside lines already taken."""

    markers: tuple[bytes, ...]
    read: Callable[[Spot], Finding | None]


class JsonReader(Struct, frozen=True):
    """Reads each JSON object that has all these keys, whether alone, in a list or on a line."""

    keys: frozenset[str]
    read: Callable[[dict[str, Any]], Run | list[Run] | None]  # each run of a list sets its own `text`
    bulk: frozenset[str] = frozenset()  # keys of per-request data and the like, which an id can do without


class TableReader(Struct, frozen=True):
    """Reads a CSV file that has this cell in one of its first lines."""

    cell: str
    read: Callable[[Table], Iterable[Run]]
    sign: str = ""  # text that the file must hold as well, where the cell is a common word
    any_case: bool = False  # of the cell


Reader = LogReader | JsonReader | TableReader
