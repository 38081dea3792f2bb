"""A throwaway DuckDB over the files of a store."""

import io
import os
import re
import shutil
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import Any, Self

import duckdb
import msgspec

from benchtrail.errors import StoreError
from benchtrail.model.record import CLOCK_SLACK, SCHEMA
from benchtrail.store.folder import Folder, matches_its_name
from benchtrail.store.lines import Observation, check_file

# However much it may spill, each thread of a DuckDB sort holds 122,880 rows, twice. Real runs have 1 to 15 KB.
_MB_FOR_A_KB_OF_LINE = 270
_MB_FOR_A_THREAD = 192

_COLUMNS = """{
    schema: 'INTEGER', id: 'VARCHAR', benchmark: 'VARCHAR', status: 'VARCHAR', time: 'VARCHAR',
    dimensions: 'JSON', context: 'JSON', metrics: 'JSON', error: 'VARCHAR', replaces: 'VARCHAR[]',
    source: 'STRUCT(path VARCHAR, line BIGINT, ingest VARCHAR, dag VARCHAR)', form: 'VARCHAR', fingerprint: 'VARCHAR',
    dated_by: 'VARCHAR', labels: 'VARCHAR[]', path_labels: 'VARCHAR[]', revision: 'INTEGER', unfinished: 'JSON'
}"""
_OBSERVATIONS = rf"""
SELECT
    if(schema = {SCHEMA} AND (id || benchmark || status || time || source.path) IS NOT NULL
        AND dimensions IS NOT NULL AND context IS NOT NULL AND metrics IS NOT NULL,
        id, error('not an observation')) AS id,
    md5_number_lower(benchmark || dimensions::VARCHAR) AS key,
    benchmark, status, if(is_future, stored, stated) AS time,
    if(is_future, 'ingest', coalesce(dated_by, 'file')) AS dated_by,
    dimensions::VARCHAR AS dimensions, context::VARCHAR AS context,
    if(contains(metrics::VARCHAR, ':null'), json_merge_patch('{{}}', metrics), metrics)::VARCHAR AS metrics,
    source.*, error, replaces, coalesce(form, 'console') AS form, fingerprint,
    labels, path_labels, coalesce(revision, 0) AS revision, unfinished::VARCHAR AS extent, batch,
    regexp_replace(regexp_replace(source.path, '(\d+)', '{"0" * 19}\1', 'g'), '0*(\d{{20}})', '\1', 'g') AS path_order
FROM (
    SELECT *, parse_filename(filename) AS batch, make_timestamp(epoch_us(time::TIMESTAMPTZ)) AS stated,
        try_strptime(batch[:15], '%Y%m%dT%H%M%S') AS stored,
        coalesce(stated > stored + INTERVAL {CLOCK_SLACK.seconds} SECOND, false) AS is_future
    FROM {{source}}
)
"""


def literal(text: str) -> str:
    """Quote text for the few statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def file_list(paths: Sequence[str]) -> str:
    # DuckDB reads every path as a glob.
    return "[" + ", ".join(literal(re.sub(r"([*?[])", r"[\1]", path)) for path in paths) + "]"


def values(shape: str, rows: Iterable[Sequence[object]]) -> str:
    """Spell rows as a table, with columns as in `id VARCHAR, position INTEGER`.

    Binding Python lists would cost more than most queries, and load pandas.
    """
    columns = [column.split() for column in shape.split(",")]
    lines = literal(msgspec.json.Encoder().encode_lines(rows).decode())
    cells = ", ".join(f"cells[{at}]::{kind} AS {name}" for at, (name, kind) in enumerate(columns, 1))
    split = f"SELECT unnest(string_split({lines}, chr(10))) AS line"
    return f"(SELECT {cells} FROM (SELECT line::JSON::VARCHAR[] AS cells FROM ({split}) WHERE line <> ''))"


class Database:
    """Threads may share it: each query has a connection of its own."""

    def __init__(self, memory_mb: int) -> None:
        self._memory_mb, self.widest = memory_mb, 0
        # Made only if something spills or is downloaded, so that a kill seldom leaves it behind.
        self._folder = Path(gettempdir(), f"benchtrail-{os.urandom(8).hex()}")
        self._connection = duckdb.connect(
            config={
                "memory_limit": f"{memory_mb}MB",
                "threads": self._threads(_MB_FOR_A_THREAD),
                "temp_directory": str(self._folder),
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
            }
        )
        self.close = weakref.finalize(self, _close, self._connection, self._folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def folder(self) -> Path:
        self._folder.mkdir(0o700, exist_ok=True)
        return self._folder

    def make_room(self, line_bytes: int) -> None:
        if line_bytes > self.widest:
            self.widest = line_bytes
            each = line_bytes * _MB_FOR_A_KB_OF_LINE // 1000
            self.run(f"SET memory_limit = '{max(self._memory_mb, each)}MB'; SET threads = {self._threads(each)}")

    def _threads(self, mb_each: int) -> int:
        return max(1, min(os.cpu_count() or 1, self._memory_mb // max(mb_each, _MB_FOR_A_THREAD)))

    @contextmanager
    def cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._connection.cursor() as cursor:
                cursor.execute("SET enable_progress_bar = false")
                yield cursor
        except duckdb.OutOfMemoryException as error:
            remedy = "raise BENCHTRAIL_MEMORY_MB, or free temporary disk space"
            raise OSError(f"out of memory while reading the store ({remedy}): {error}") from error
        except duckdb.IOException as error:
            raise OSError(f"cannot read the store: {error}") from error

    def run(self, query: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        with self.cursor() as cursor:
            return cursor.execute(query, parameters).fetchall()

    def stream(self, query: str, parameters: Sequence[object] = ()) -> Iterator[tuple[Any, ...]]:
        with self.cursor() as cursor:
            cursor.execute(query, parameters)
            while rows := cursor.fetchmany(1024):
                yield from rows

    @contextmanager
    def reading(self, records: Folder, names: Sequence[str]) -> Iterator[str]:
        """Yield a query for the observations in these files. If it fails, name the file and line at fault."""
        paths = records.local_paths(names, self.folder)
        options = f"columns={_COLUMNS}, format='newline_delimited', filename=true, hive_partitioning=false"
        for name, path in zip(names, paths, strict=True):
            if not matches_its_name(content := Path(path).read_bytes(), name):
                check_file(content, Observation, records.path / name)
            self.make_room(max(map(len, io.BytesIO(content)), default=0))
        try:
            yield _OBSERVATIONS.replace("{source}", f"read_json({file_list(paths or [os.devnull])}, {options})")
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            for name, path in zip(names, paths, strict=True):
                check_file(Path(path).read_bytes(), Observation, records.path / name)
            raise StoreError(f"cannot read {records.path}: {error}") from error


def _close(connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
    connection.close()
    shutil.rmtree(folder, ignore_errors=True)
