"""What a copy of the history lacks, and what it holds that it should not, as rows for a warehouse."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from benchtrail.model.flat import FIGURES, NUMERIC_SETTINGS, SETTINGS
from benchtrail.model.selection import Selection
from benchtrail.model.series import series_title
from benchtrail.model.workloads import gpu_count
from benchtrail.store.database import file_list, literal, values
from benchtrail.store.history import History

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BATCH = 500  # Some databases take no more than 1,000 values in a list.


def _text(expression: str) -> str:
    return f"replace({expression}, chr(0), ' ')"  # PostgreSQL refuses a NUL, and logs hold them.


def _setting(name: str) -> str:
    text = f'coalesce(stated."{name}", noted."{name}")'
    number = f"try_cast({text} AS DOUBLE)"
    return f"if(isfinite({number}), {number}, NULL)" if name in NUMERIC_SETTINGS else _text(text)


def _shape(names: Iterable[str], kind: str) -> str:
    return literal("{" + ", ".join(f'"{name}": "{kind}"' for name in names) + "}")


_RUNS = f"""
SELECT id, series_id, {_text("title")} AS series, time, benchmark, status,
    {", ".join(f'{_setting(name)} AS "{name}"' for name in SETTINGS)}, gpu_count, figures.*,
    {_text("error")} AS error, path, line, dimensions, context, digest
FROM (
    SELECT *, json_transform(dimensions, {_shape(SETTINGS, "VARCHAR")}) AS stated,
        json_transform(context, {_shape(SETTINGS, "VARCHAR")}) AS noted,
        json_transform(metrics, {_shape(FIGURES, "DOUBLE")}) AS figures
    FROM fresh
)
"""
_METRICS = """
SELECT id AS run_id, unnest(map_keys(figures)) AS metric, unnest(map_values(figures)) AS value
FROM (SELECT id, metrics::JSON::MAP(VARCHAR, DOUBLE) AS figures FROM fresh)
"""
_QUERIES = {"runs": _RUNS, "metrics": _METRICS}


class Changes:
    """A run's digest covers all that its rows are made of, so equal digests need no look at the rest."""

    def __init__(self, cursor: "DuckDBPyConnection", folder: Path) -> None:
        self._cursor, self._folder = cursor, folder
        (self.added, self.updated, self.removed, self.unchanged), *_ = cursor.execute("""
            SELECT count(*) FILTER (old IS NULL), count(*) FILTER (old <> new), count(*) FILTER (new IS NULL),
                count(*) FILTER (old = new)
            FROM compared
        """).fetchall()

    def outdated(self) -> Iterator[list[str]]:
        """Yield, in batches, the ids whose rows must go: they have changed, or are no longer in the history."""
        query = "SELECT id FROM compared WHERE old IS NOT NULL AND old IS DISTINCT FROM new"
        return ([id_ for (id_,) in rows] for rows in self._batches(query))

    def rows(self, table: str, columns: Sequence[str]) -> Iterator[list[tuple[Any, ...]]]:
        """Yield, in batches, the rows to add to `runs` or `metrics`. Times are UTC, with no zone."""
        return self._batches(_query(table, columns))

    def csv_file(self, table: str, columns: Sequence[str]) -> Path:
        """Write the same rows with no header. An empty text is in quotes, and NULL is not."""
        options = "FORMAT csv, HEADER false, TIMESTAMPFORMAT '%Y-%m-%d %H:%M:%S.%f+00'"
        path = self._folder / "rows.csv"
        self._cursor.execute(f"COPY ({_query(table, columns)}) TO {literal(str(path))} ({options})")
        return path

    def _batches(self, query: str) -> Iterator[list[tuple[Any, ...]]]:
        self._cursor.execute(query)
        return iter(lambda: self._cursor.fetchmany(BATCH), [])


@contextmanager
def changes_since(history: History, selection: Selection, held: Iterable[Sequence[object]]) -> Iterator[Changes]:
    """Hold the selected runs against the id and digest of each run that the copy has."""
    condition, parameters = history.condition(selection)
    series = (
        (one.number, one.id, series_title(one.benchmark, one.dimensions), gpu_count(one.dimensions))
        for one in history.numbered
    )
    known = values("number INTEGER, series_id VARCHAR, title VARCHAR, gpu_count DOUBLE", series)
    owners = ((run, owner.number) for run, owner in history.owners().items())
    with TemporaryDirectory(prefix="benchtrail-") as folder, history.database.cursor() as cursor:
        with (spool := Path(folder, "held.csv")).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(held)
        options = """columns={id: 'VARCHAR', old: 'VARCHAR'}, header=false, auto_detect=false, quote='"', escape='"'"""
        cursor.execute(f"""
            CREATE TEMP TABLE known AS {known};
            CREATE TEMP TABLE owned AS {values("id VARCHAR, owner INTEGER", owners)};
            CREATE TEMP VIEW described AS
            SELECT * FROM history LEFT JOIN owned USING (id) JOIN known ON number = coalesce(owner, series)
        """)
        made_of = "series_id, gpu_count, time, benchmark, status, dimensions, context, metrics, error, path, line"
        cursor.execute(
            f"""CREATE TEMP TABLE compared AS
            FROM (SELECT id, md5(concat_ws(chr(10), {made_of})) AS new FROM described
                WHERE id IN (SELECT id FROM history WHERE {condition}))
            FULL JOIN read_csv({file_list([str(spool)])}, {options}) USING (id)""",
            parameters,
        )
        cursor.execute("""CREATE TEMP VIEW fresh AS
            FROM described JOIN (SELECT id, new AS digest FROM compared WHERE new <> coalesce(old, '')) USING (id)""")
        yield Changes(cursor, Path(folder))


def _query(table: str, columns: Sequence[str]) -> str:
    names = ", ".join(f'"{name}"' for name in columns)
    return f"SELECT {names} FROM ({_QUERIES[table]})"
