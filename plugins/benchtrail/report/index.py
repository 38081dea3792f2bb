"""Answers the views' questions from an index, without touching the store."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from benchtrail.record import Record
from benchtrail.report.catalog import Catalog, Key
from benchtrail.store import Selection
from benchtrail.store.database import file_list
from benchtrail.store.store import RECORD_COLUMNS, record_from_row

_EVERYTHING = Selection()


def runs_file(folder: "TemporaryDirectory[str]") -> Path:
    return Path(folder.name, "runs.parquet")


class Index:
    """It owns its folder, which lasts for as long as a request is using it. Threads may share it."""

    def __init__(self, catalog: Catalog, folder: "TemporaryDirectory[str]") -> None:
        self.catalog, self._folder = catalog, folder
        self.keys = {key.id: key for key in catalog.keys}
        self.entries = {entry.verdict.id: entry for entry in catalog.entries}
        self._database = duckdb.connect(
            config={
                "memory_limit": "128MB",
                "threads": 2,
                "temp_directory": f"{folder.name}/spill",
                "autoinstall_known_extensions": False,
            }
        )
        scan = f"read_parquet({file_list([str(runs_file(folder))])}, hive_partitioning=false)"
        self._database.execute(f"SET parquet_metadata_cache = true; CREATE VIEW runs AS FROM {scan}")

    def records(self, selection: Selection = _EVERYTHING, keys: Iterable[Key] | None = None) -> Iterator[Record]:
        """Stream runs series by series, the oldest of each first."""
        return map(record_from_row, self._rows(f"{RECORD_COLUMNS}, excluded", selection, keys))

    def newest(
        self, selection: Selection, keys: Iterable[Key] | None = None, *, count: int, skip: int = 0
    ) -> list[Record]:
        """Return one page of runs, newest first. Only its own runs are read whole."""
        order = "ORDER BY time DESC, path DESC, line DESC, id DESC"
        page = list(self._rows("series, id", selection, keys, f"{order} LIMIT {count:d} OFFSET {skip:d}"))
        if not page:
            return []
        query = f"""SELECT {RECORD_COLUMNS}, excluded FROM runs
            WHERE {_among(number for number, _ in page)} AND id IN ({", ".join("?" * len(page))}) {order}"""
        with self._database.cursor() as cursor:
            return list(map(record_from_row, cursor.execute(query, [id_ for _, id_ in page]).fetchall()))

    def statuses(self, selection: Selection, keys: Iterable[Key] | None = None) -> dict[str, int]:
        return dict(self._rows("status, count(*)", selection, keys, "GROUP BY ALL ORDER BY ALL"))

    def keys_of(self, selection: Selection) -> list[Key]:
        return [self.catalog.keys[number] for (number,) in self._rows("DISTINCT series", selection, None)]

    def contexts(self) -> Iterator[tuple[str, str]]:
        """Stream each key and value that any run has in its context."""
        pairs = "DISTINCT unnest(map_entries(context::JSON::MAP(VARCHAR, VARCHAR)), recursive := true)"
        return self._rows(pairs, Selection(with_excluded=True), None)

    def _rows(
        self, columns: str, selection: Selection, keys: Iterable[Key] | None, tail: str = ""
    ) -> Iterator[tuple[Any, ...]]:
        condition, parameters = selection.sql()
        among = "true" if keys is None else _among(key.number for key in keys)
        with self._database.cursor() as cursor:
            cursor.execute(f"SELECT {columns} FROM runs WHERE {among} AND {condition} {tail}", parameters)
            while rows := cursor.fetchmany(2048):
                yield from rows


def _among(numbers: Iterable[int]) -> str:
    return f"series IN ({', '.join(map(str, sorted(set(numbers)))) or -1})"
