"""Answers the views' questions from an index, without touching the store."""

import os
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb

from benchtrail.model.record import Record
from benchtrail.store import Selection
from benchtrail.store.store import RECORD_COLUMNS, record_from_row
from benchtrail.web.catalog import Catalog, Key, varying

_EVERYTHING = Selection()
_UNSUCCESSFUL = Selection.parse("status!=complete")


class Index:
    """Threads may share it. It keeps its file open, so the caller may delete that, and no kill leaves it behind."""

    def __init__(self, catalog: Catalog, runs_file: Path) -> None:
        self.catalog = catalog
        self.keys = {key.id: key for key in catalog.keys}
        self.entries = {entry.verdict.id: entry for entry in catalog.entries}
        namesakes = defaultdict(list)
        for entry in catalog.entries:
            namesakes[entry.verdict.dimensions.get("name")].append(entry.verdict.dimensions)
        self._telling = {name: varying(dimensions) for name, dimensions in namesakes.items()}
        descriptor = os.open(runs_file, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        spill = f"{runs_file.parent}.spill"  # DuckDB makes it only if it must, and removes it.
        self._database = duckdb.connect(
            config={
                "memory_limit": f"{catalog.memory_mb}MB",
                "threads": 2,
                "temp_directory": spill,
                "autoinstall_known_extensions": False,
            }
        )
        self._database.execute(f"CREATE VIEW runs AS FROM read_parquet('/dev/fd/{descriptor}')")
        self._database.execute("SET parquet_metadata_cache = true")

    def telling(self, name: str | None) -> set[str]:
        """Return the dimensions that tell the series of one name apart."""
        return self._telling.get(name, set())

    def records(self, selection: Selection = _EVERYTHING, keys: Iterable[Key] | None = None) -> Iterator[Record]:
        """Stream runs series by series, the oldest of each first."""
        return map(record_from_row, self._rows(f"{RECORD_COLUMNS}, excluded", selection, keys))

    def newest(
        self, selection: Selection, keys: Iterable[Key] | None = None, *, count: int, skip: int = 0
    ) -> list[Record]:
        """Return one page of runs, newest first. Only its own runs are read whole."""
        order = "ORDER BY time DESC, path DESC, line DESC, id DESC"
        return self._whole(list(self._rows("series, id", selection, keys, f"{order} LIMIT {count:d} OFFSET {skip:d}")))

    def setbacks(self, *, count: int, skip: int = 0) -> list[tuple[Record, int]]:
        """Return one page of the runs that did not complete: of those alike, the newest and how many there are."""
        columns = "series, arg_max(id, (time, line)) AS newest, count(*)"
        tail = f"GROUP BY series, status, error ORDER BY max(time) DESC, newest LIMIT {count:d} OFFSET {skip:d}"
        page = list(self._rows(columns, _UNSUCCESSFUL, None, tail))
        return list(zip(self._whole(page), (alike for _, _, alike in page), strict=True))

    def count_setbacks(self) -> int:
        return int(next(self._rows("count(DISTINCT (series, status, error))", _UNSUCCESSFUL, None))[0])

    def tally(self, selection: Selection, keys: Iterable[Key] | None = None) -> list[tuple[Key, str, int]]:
        """Count runs by series and status."""
        rows = self._rows("series, status, count(*)", selection, keys, "GROUP BY ALL ORDER BY status")
        return [(self.catalog.keys[number], status, count) for number, status, count in rows]

    def contexts(self) -> Iterator[tuple[str, str]]:
        """Stream each key and value that any run has in its context."""
        pairs = "DISTINCT unnest(map_entries(context::JSON::MAP(VARCHAR, VARCHAR)))"
        return ((pair["key"], pair["value"]) for (pair,) in self._rows(pairs, Selection(with_excluded=True), None))

    def _whole(self, page: list[tuple[Any, ...]]) -> list[Record]:
        """Read the runs of rows that start with a series' number and a run's id."""
        if not page:
            return []
        ids = [row[1] for row in page]
        query = f"""SELECT {RECORD_COLUMNS}, excluded FROM runs
            WHERE {_among(row[0] for row in page)} AND id IN ({", ".join("?" * len(ids))})"""
        with self._database.cursor() as cursor:
            found = {row[0]: record_from_row(row) for row in cursor.execute(query, ids).fetchall()}
        return [found[id_] for id_ in ids]

    def _rows(
        self, columns: str, selection: Selection, keys: Iterable[Key] | None, tail: str = ""
    ) -> Iterator[tuple[Any, ...]]:
        condition, parameters = selection.sql()
        among = "true" if keys is None else _among(key.number for key in keys)
        with self._database.cursor() as cursor:
            cursor.execute(f"SELECT {columns} FROM runs WHERE {among} AND {condition} {tail}", parameters)
            while rows := cursor.fetchmany(512):
                yield from rows


def _among(numbers: Iterable[int]) -> str:
    return f"series IN ({', '.join(map(str, sorted(set(numbers)))) or -1})"
