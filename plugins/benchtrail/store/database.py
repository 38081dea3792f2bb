"""A throwaway DuckDB over the files of a store."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import msgspec

from benchtrail.errors import StoreError
from benchtrail.model.record import SCHEMA
from benchtrail.store.folder import Folder
from benchtrail.store.lines import check_file, matches_its_name
from benchtrail.store.observation import Decision, Observation

_USUAL_LINE_BYTES = 2500

_COLUMNS = """{
    schema: 'INTEGER', id: 'VARCHAR', benchmark: 'VARCHAR', status: 'VARCHAR', time: 'VARCHAR',
    dimensions: 'JSON', context: 'JSON', metrics: 'JSON', error: 'VARCHAR', replaces: 'VARCHAR[]',
    source: 'STRUCT(path VARCHAR, line BIGINT, ingest VARCHAR, dag VARCHAR)', form: 'VARCHAR', fingerprint: 'VARCHAR',
    dated_by: 'VARCHAR', labels: 'VARCHAR[]', path_labels: 'VARCHAR[]', revision: 'INTEGER', unfinished: 'JSON'
}"""
_OBSERVATIONS = f"""
SELECT
    if(schema = {SCHEMA} AND (id || benchmark || status || time || source.path) IS NOT NULL
        AND dimensions IS NOT NULL AND context IS NOT NULL AND metrics IS NOT NULL,
        id, error('not an observation')) AS id,
    benchmark, status, time::TIMESTAMP AS time,
    dimensions::VARCHAR AS dimensions, context::VARCHAR AS context, metrics::VARCHAR AS metrics,
    source.*, error, replaces, coalesce(form, 'console') AS form, fingerprint,
    coalesce(dated_by, 'file') AS dated_by, labels, path_labels, coalesce(revision, 0) AS revision,
    unfinished::VARCHAR AS unfinished, parse_filename(filename) AS batch
FROM {{source}}
"""


def literal(text: str) -> str:
    """Quote text for the few statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def file_list(paths: Sequence[str]) -> str:
    # DuckDB reads every path as a glob.
    return "[" + ", ".join(literal(re.sub(r"([*?[])", r"[\1]", path)) for path in paths) + "]"


class Database:
    """A connection, with a folder for what DuckDB spills and what is fetched from a remote store."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path, memory_mb: int) -> None:
        self.sql, self.folder = connection, folder
        self._usual_mb, self.widest = memory_mb, 0

    def make_room(self, line_bytes: int) -> None:
        """DuckDB holds thousands of rows at once however wide they are, and an AIPerf run has hundreds of figures."""
        if line_bytes > self.widest:
            self.widest = line_bytes
            self.sql.execute(f"SET memory_limit = '{self.memory_mb}MB'")

    @property
    def memory_mb(self) -> int:
        return self._usual_mb * max(self.widest, _USUAL_LINE_BYTES) // _USUAL_LINE_BYTES

    def define_list(self, name: str, values: Sequence[str]) -> None:
        """Make a one-column table. Binding a Python list would cost more than the query, and load pandas."""
        text = literal(msgspec.json.encode(values).decode())
        self.sql.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS SELECT unnest({text}::JSON::VARCHAR[]) AS value")

    @contextmanager
    def reading(self, records: Folder, names: Sequence[str]) -> Iterator[str]:
        """Yield a query for the observations in these files. If it fails, name the file and line at fault."""
        paths = records.local_paths(names, self.folder)
        options = f"columns={_COLUMNS}, format='newline_delimited', filename=true, hive_partitioning=false"
        for name, path in zip(names, paths, strict=True):
            if not matches_its_name(content := Path(path).read_bytes(), name):
                check_file(content, Observation, records.path / name)
            self.make_room(max(map(len, io.BytesIO(content)), default=0))
        if not paths:
            (empty := self.folder / "empty.jsonl").touch()
            paths = [str(empty)]
        try:
            yield _OBSERVATIONS.replace("{source}", f"read_json({file_list(paths)}, {options})")
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            for name, path in zip(names, paths, strict=False):
                check_file(Path(path).read_bytes(), Observation, records.path / name)
            raise StoreError(f"cannot read {records.path}: {error}") from error

    def fold(self, decisions: Sequence[Decision]) -> None:
        """Define `history` over `observations`."""
        rows = [
            {
                "id": run,
                "position": position,
                "action": made.action,
                "reason": made.reason,
                "labels": made.labels,
            }
            for position, made in enumerate(decisions)
            if made.action != "accept"
            for run in made.runs
        ]
        shape = "STRUCT(id VARCHAR, position INTEGER, action VARCHAR, reason VARCHAR, labels JSON)[]"
        text = literal(msgspec.json.encode(rows).decode())
        self.sql.execute(
            f"CREATE OR REPLACE TEMP TABLE decisions AS SELECT unnest({text}::JSON::{shape}, max_depth := 2)"
        )
        self.sql.execute(Path(__file__).with_name("fold.sql").read_text())


@contextmanager
def open_database(memory_mb: int) -> Iterator[Database]:
    with TemporaryDirectory(prefix="benchtrail-") as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": f"{memory_mb}MB",
            # Each thread needs its own buffers inside that limit.
            "threads": max(1, min(os.cpu_count() or 1, memory_mb // 96)),
            "temp_directory": f"{folder}/spill",
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield Database(connection, Path(folder), memory_mb)
            except duckdb.OutOfMemoryException as error:
                raise OSError(f"out of memory or temporary disk space while reading the store: {error}") from error
            except duckdb.Error as error:
                # A damaged Parquet file raises one of these, the bare base class among them.
                if type(error) not in (duckdb.Error, duckdb.IOException, duckdb.InvalidInputException):
                    raise
                raise OSError(f"cannot read the store; `benchtrail verify` rebuilds its snapshot: {error}") from error
