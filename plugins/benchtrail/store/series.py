"""Loads the history one series at a time, in memory that does not grow with the number of runs.

DuckDB cannot sort a million whole records in a few hundred megabytes. So they are read once in any order,
cut down to the wanted figures, and shelved by series in a temporary file.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from benchtrail.analysis.partition import Floats
from benchtrail.analysis.series import RECENT_RUNS, Row, Series, Setback
from benchtrail.model.selection import Selection
from benchtrail.store.database import Database

_PACKED = "concat_ws(chr(10), path, line, id, context)"  # as Row.unpack reads it
_BUFFER_BYTES = 16 << 20

_decode_texts = msgspec.json.Decoder(dict[str, str]).decode


class _Key(NamedTuple):
    benchmark: str
    dimensions: dict[str, str]
    newest: int  # the time of its newest complete run


def read_series(database: Database, selection: Selection, wanted: Callable[[str], bool]) -> Iterator[Series]:
    """Yield the selected series of `Store.history()`, with the wanted metrics that are still being measured."""
    condition, parameters = selection.sql()
    complete = f"(FROM history WHERE status = 'complete' AND {condition})"
    database.sql.execute(
        f"""CREATE OR REPLACE TEMP TABLE series AS
        SELECT row_number() OVER () - 1 AS number, benchmark, dimensions, epoch_us(max(time)) AS newest,
            arg_max(id, time, {RECENT_RUNS}) AS recent
        FROM {complete} GROUP BY benchmark, dimensions""",
        parameters,
    )
    listed = database.sql.execute("SELECT benchmark, dimensions, newest FROM series ORDER BY number").fetchall()
    keys = [_Key(benchmark, _decode_texts(dimensions), newest) for benchmark, dimensions, newest in listed]
    measured = database.sql.execute(
        "SELECT DISTINCT unnest(json_keys(metrics)) FROM history WHERE id IN (SELECT unnest(recent) FROM series)"
    ).fetchall()
    names = sorted(name for (name,) in measured if wanted(name))
    setbacks, never_complete = _setbacks(database, selection, keys)
    with TemporaryFile(dir=database.folder) as file:
        shelves = _Shelves(file, names)
        database.sql.execute(
            f"""SELECT number, epoch_us(time), {_PACKED}, metrics
            FROM {complete} JOIN series USING (benchmark, dimensions)""",
            parameters,
        )
        shelves.fill(_batches(database))
        for number, key in enumerate(keys):
            yield _series(key, names, *shelves.take(number), setbacks.pop(number, []))
    yield from never_complete


def _batches(database: Database) -> Iterator[list[tuple[Any, ...]]]:
    while rows := database.sql.fetchmany(512):
        yield rows


def _series(key: _Key, names: list[str], table: Floats, packed: list[str], setbacks: list[Setback]) -> Series:
    order = np.argsort(table[:, 0], kind="stable")
    times = table[order, 0].astype(np.int64)
    if (times[1:] == times[:-1]).any():
        rows = list(map(Row.unpack, table[:, 0].tolist(), packed))
        order = np.array(sorted(range(len(rows)), key=rows.__getitem__))
    columns = np.ascontiguousarray(table[order, 1:].T)
    absent = np.isnan(np.fmax.reduce(columns, axis=1))
    series = Series(
        benchmark=key.benchmark,
        dimensions=key.dimensions,
        times=times,
        packed=[packed[index] for index in order.tolist()],
        metrics={name: columns[index] for index, name in enumerate(names) if not absent[index]},
    )
    series.setbacks = sorted(setback for setback in setbacks if setback.row > series.row(-1))
    return series


class _Shelves:
    """For each series, pieces of a table (time, then the figures) and of its packed rows."""

    def __init__(self, file: IO[bytes], names: Sequence[str]) -> None:
        self._file, self._width = file, 1 + len(names)
        self._pieces: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
        figures = msgspec.defstruct("Figures", [(name, float, math.nan) for name in names], gc=False)
        self._decode = msgspec.json.Decoder(figures).decode

    def fill(self, batches: Iterable[list[tuple[Any, ...]]]) -> None:
        tables: list[Floats] = []
        texts: list[str] = []
        size = 0
        for rows in batches:
            numbers, times, packed, metrics = zip(*rows, strict=True)
            figures = chain.from_iterable(map(msgspec.structs.astuple, map(self._decode, metrics)))
            table = np.empty((len(rows), 1 + self._width))
            table[:, 0], table[:, 1] = numbers, times
            table[:, 2:] = np.fromiter(figures, np.float64).reshape(len(rows), self._width - 1)
            tables.append(table)
            texts += packed
            size += table.nbytes + sum(map(len, packed))
            if size > _BUFFER_BYTES:
                self._shelve(np.concatenate(tables), texts)
                tables, texts, size = [], [], 0
        if tables:
            self._shelve(np.concatenate(tables), texts)

    def _shelve(self, table: Floats, texts: list[str]) -> None:
        order = np.argsort(table[:, 0], kind="stable")
        numbers, starts = np.unique(table[order, 0], return_index=True)
        packed = np.array(texts, dtype=object)
        for number, (start, end) in zip(numbers.tolist(), pairwise([*starts.tolist(), len(order)]), strict=True):
            own, position = order[start:end], self._file.tell()
            sizes = self._file.write(table[own, 1:].tobytes()), self._file.write("\0".join(packed[own]).encode())
            self._pieces[int(number)].append((position, *sizes))

    def take(self, number: int) -> tuple[Floats, list[str]]:
        tables, texts = [], []
        for position, table_size, text_size in self._pieces.pop(number):
            self._file.seek(position)
            tables.append(self._file.read(table_size))
            texts.append(self._file.read(text_size))
        return np.frombuffer(b"".join(tables)).reshape(-1, self._width), b"\0".join(texts).decode().split("\0")


def _setbacks(
    database: Database, selection: Selection, keys: list[_Key]
) -> tuple[dict[int, list[Setback]], list[Series]]:
    """Return the newest setbacks of each series, and series made of those that belong to none."""
    lenient, lenient_parameters = selection.with_crashes().sql()
    strict, strict_parameters = selection.sql()
    database.sql.execute(
        f"""SELECT benchmark, dimensions, epoch_us(time), {_PACKED}, status, error, {strict}
        FROM history WHERE status <> 'complete' AND {lenient}""",
        strict_parameters + lenient_parameters,
    )
    index = _Index(keys)
    claimed: defaultdict[int, list[Setback]] = defaultdict(list)
    unclaimed: defaultdict[tuple[str, str], list[Setback]] = defaultdict(list)
    for benchmark, dimensions, time, packed, status, error, selected in chain.from_iterable(_batches(database)):
        setback = Setback(Row.unpack(time, packed), status, error)
        # A partial run printed all its settings.
        owners = index.including(benchmark, _decode_texts(dimensions), exactly=status == "partial")
        for number in owners:
            if time >= keys[number].newest:
                claimed[number].append(setback)
        if selected and not owners:
            unclaimed[benchmark, dimensions].append(setback)
    never = np.empty(0, np.int64)
    return claimed, [
        Series(
            benchmark=name, dimensions=_decode_texts(text), times=never, packed=(), metrics={}, setbacks=sorted(runs)
        )
        for (name, text), runs in unclaimed.items()
    ]


class _Index:
    def __init__(self, keys: list[_Key]) -> None:
        self._keys = keys
        self._having: defaultdict[tuple[str, ...], set[int]] = defaultdict(set)
        for number, key in enumerate(keys):
            for pair in ((), *key.dimensions.items()):
                self._having[key.benchmark, *pair].add(number)

    def including(self, benchmark: str, dimensions: dict[str, str], exactly: bool) -> list[int]:
        sets = sorted((self._having[benchmark, *pair] for pair in ((), *dimensions.items())), key=len)
        return [n for n in set.intersection(*sets) if not exactly or self._keys[n].dimensions == dimensions]
