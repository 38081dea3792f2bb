"""The flat table with types, for Parquet and for pandas."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import jsonlines
import msgspec

from benchtrail.model.flat import FIGURES, NOTES, NUMERIC_SETTINGS, OTHERS, TEXTS, notes_of, texts_of
from benchtrail.model.record import Record
from benchtrail.model.selection import Selection
from benchtrail.model.series import series_id
from benchtrail.model.workloads import gpu_count, rate_per_gpu
from benchtrail.store.database import Database, file_list
from benchtrail.store.history import History

if TYPE_CHECKING:
    import pandas

_TYPES = {"time": "TIMESTAMPTZ", "line": "BIGINT"}
# More digits than a float holds, or a leading zero, make it a name.
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:e-[0-9]+)?|inf)")
_Row = msgspec.defstruct("_Row", ["texts", "figures", "notes"], gc=False)


def to_pandas(history: History, selection: Selection) -> "pandas.DataFrame":
    """Return the flat table with its series, a column for each key of the `other_` objects, and no empty column."""
    import pandas

    owners, series = history.owners(), []

    def completed(record: Record) -> Record:
        owner = owners.get(record.id)
        series.append(owner.id if owner else series_id(record.benchmark, record.dimensions))
        if (per_gpu := rate_per_gpu(record.metrics, gpu_count(record.dimensions))) is not None:
            record.metrics["output_tokens_per_s_per_gpu"] = per_gpu
        return record

    with typed_table(map(completed, history.records(selection))) as (database, query), database.cursor() as cursor:
        frame = cursor.execute(query).df()
    frame["time"] = frame["time"].dt.tz_convert("UTC")
    frame.insert(1, "series_id", series)
    dimensions = list(NUMERIC_SETTINGS)
    for column in OTHERS:
        texts = frame.pop(column).dropna()
        others = pandas.DataFrame(list(map(msgspec.json.decode, texts)), index=texts.index)
        taken = {name: f"{column.removeprefix('other_')}.{name}" for name in others if name in frame or name in OTHERS}
        frame = frame.join(others := others.rename(columns=taken))
        dimensions += list(others.columns) if column == "other_dimensions" else []
    for name in dimensions:
        frame[name] = _as_numbers(frame[name])
    return frame.dropna(axis="columns", how="all") if len(frame) else frame


def _as_numbers(texts: "pandas.Series[Any]") -> "pandas.Series[Any]":
    """Leave the column text unless every value is a number, and no two spellings are one: 1.1 is not release 1.10."""
    import pandas

    spellings = texts.dropna().unique()
    if not all(map(_NUMBER.fullmatch, spellings)):
        return texts
    numbers = pandas.to_numeric(texts)
    return numbers if texts.name in NUMERIC_SETTINGS or numbers.nunique() == len(spellings) else texts


@contextmanager
def typed_table(records: Iterable[Record]) -> Iterator[tuple[Database, str]]:
    """Spool the rows to disk, and yield a query over them, in their order."""

    def listed(field: str, names: Iterable[str]) -> list[str]:
        return [f'{field}[{at}]::{_TYPES.get(name, "VARCHAR")} AS "{name}"' for at, name in enumerate(names, 1)]

    with Database(memory_mb=128) as database:
        with (spool := database.folder() / "rows.jsonl").open("wb") as file:
            rows = (_Row(texts_of(record), record.metrics, notes_of(record)) for record in records)
            write = jsonlines.Writer(file, dumps=msgspec.json.Encoder().encode).write
            database.make_room(max(map(write, rows), default=0))
        figures = ", ".join(f"{name} DOUBLE" for name in FIGURES)
        shape = f"{{texts: 'VARCHAR[]', figures: 'STRUCT({figures})', notes: 'VARCHAR[]'}}"
        source = f"read_json({file_list([str(spool)])}, columns={shape}, format='newline_delimited')"
        columns = [*listed("texts", TEXTS), "figures.*", *listed("notes", NOTES)]
        database.run("SET preserve_insertion_order = true")
        yield database, f"SELECT {', '.join(columns)} FROM {source}"
