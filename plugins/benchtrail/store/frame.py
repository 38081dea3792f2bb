"""The flat table with types, for Parquet and for pandas."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import jsonlines
import msgspec

from benchtrail.model.flat import FIGURES, NOTES, OTHERS, TEXTS, notes_of, texts_of
from benchtrail.model.record import Record
from benchtrail.store.database import Database, file_list

if TYPE_CHECKING:
    import pandas

_TYPES = {"time": "TIMESTAMPTZ", "line": "BIGINT"}
_Row = msgspec.defstruct("_Row", ["texts", "figures", "notes"], gc=False)


def to_pandas(records: Iterable[Record]) -> "pandas.DataFrame":
    """Return the flat table, with a column for each key of the `other_` objects in their place."""
    import pandas

    with typed_table(records) as (database, query), database.cursor() as cursor:
        frame = cursor.execute(query).df()
    frame["time"] = frame["time"].dt.tz_convert("UTC")
    for column in OTHERS:
        texts = frame.pop(column).dropna()
        others = pandas.DataFrame(list(map(msgspec.json.decode, texts)), index=texts.index)
        taken = {name: f"{column.removeprefix('other_')}.{name}" for name in others if name in frame or name in OTHERS}
        frame = frame.join(others.rename(columns=taken))
    return frame


@contextmanager
def typed_table(records: Iterable[Record]) -> Iterator[tuple[Database, str]]:
    """Spool the rows to disk, and yield a query over them, in their order."""

    def listed(field: str, names: Iterable[str]) -> list[str]:
        return [f'{field}[{at}]::{_TYPES.get(name, "VARCHAR")} AS "{name}"' for at, name in enumerate(names, 1)]

    with Database(memory_mb=128) as database:
        with (spool := database.folder() / "rows.jsonl").open("wb") as file:
            rows = (_Row(texts_of(record), record.metrics, notes_of(record)) for record in records)
            jsonlines.Writer(file, dumps=msgspec.json.Encoder().encode).write_all(rows)
        figures = ", ".join(f"{name} DOUBLE" for name in FIGURES)
        shape = f"{{texts: 'VARCHAR[]', figures: 'STRUCT({figures})', notes: 'VARCHAR[]'}}"
        source = f"read_json({file_list([str(spool)])}, columns={shape}, format='newline_delimited')"
        columns = [*listed("texts", TEXTS), "figures.*", *listed("notes", NOTES)]
        database.run("SET preserve_insertion_order = true")
        yield database, f"SELECT {', '.join(columns)} FROM {source}"
