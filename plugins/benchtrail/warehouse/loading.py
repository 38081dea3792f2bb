"""Brings a warehouse up to the history in one transaction.

No load remembers where the last one stopped. Each compares digests, so whatever was missed arrives with the next.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from msgspec import Struct
from sqlalchemy import Connection, Engine, Table, create_engine, exc, inspect, select
from sqlalchemy.schema import CreateTable

from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import Incident
from benchtrail.gate.wording import context_text
from benchtrail.model.selection import Selection
from benchtrail.model.text import counted, without_controls
from benchtrail.store.history import History
from benchtrail.store.mirror import BATCH, Changes, changes_since
from benchtrail.warehouse.tables import Tables

_CHUNK_BYTES = 1 << 20


class Loaded(Struct):
    added: int
    updated: int
    removed: int
    unchanged: int
    open_incidents: int

    def __str__(self) -> str:
        return (
            f"Runs: {self.added:,} added, {self.updated:,} updated, {self.removed:,} removed,"
            f" {self.unchanged:,} unchanged; {counted(self.open_incidents, 'open incident')}"
        )


def load(
    history: History, selection: Selection, incidents: Sequence[Incident], database: str | Engine, tables: Tables
) -> Loaded:
    if not selection.is_everything and not any(history.rows("1", selection, "LIMIT 1")):
        raise BenchtrailError(history.why_empty(selection))  # A mistyped value would empty the tables.
    with _transaction(database) as connection:
        for table in tables:
            if not inspect(connection).has_table(table.name, table.schema):
                connection.execute(CreateTable(table))
        held = connection.execute(select(tables.runs.c.id, tables.runs.c.digest))
        with changes_since(history, selection, held) as changes:
            for ids in changes.outdated():
                connection.execute(tables.runs.delete().where(tables.runs.c.id.in_(ids)))
                connection.execute(tables.metrics.delete().where(tables.metrics.c.run_id.in_(ids)))
            # Runs first: of two loads at once, the key of that table stops the second.
            for name, table in (("runs", tables.runs), ("metrics", tables.metrics)):
                (_copy if connection.dialect.driver == "psycopg" else _insert)(connection, table, changes, name)
        # Last, since an index is built much faster over a first load than row by row.
        for index in (*tables.runs.indexes, *tables.metrics.indexes):
            index.create(connection, checkfirst=True)
        _keep_incidents(connection, tables, incidents, history.opened)
    return Loaded(changes.added, changes.updated, changes.removed, changes.unchanged, len(incidents))


@contextmanager
def _transaction(database: str | Engine) -> Iterator[Connection]:
    """Trouble that may pass is an OSError, which a task retries. No message holds the URL and its password."""
    try:
        engine = create_engine(database) if isinstance(database, str) else database
    except (exc.ArgumentError, ValueError):
        raise BenchtrailError(
            "the database is no SQLAlchemy URL, such as postgresql+psycopg://USER@HOST/NAME"
        ) from None
    except ImportError as error:
        raise BenchtrailError(f"the driver of this database is not installed: {error}") from None
    driver = engine.dialect.loaded_dbapi
    try:
        with engine.begin() as connection:
            yield connection
    except (exc.DBAPIError, driver.Error) as error:
        cause = error.orig if isinstance(error, exc.DBAPIError) else error
        kind = OSError if isinstance(cause, driver.OperationalError | driver.IntegrityError) else BenchtrailError
        raise kind(f"the warehouse was not loaded: {' '.join(str(cause).split())}") from None
    finally:
        if engine is not database:
            engine.dispose()


def _insert(connection: Connection, table: Table, changes: Changes, name: str) -> None:
    columns = table.columns.keys()
    for batch in changes.rows(name, columns):
        rows = [dict(zip(columns, row, strict=True)) for row in batch]
        for row in rows if "time" in columns else ():
            row["time"] = row["time"].replace(tzinfo=UTC)
        connection.execute(table.insert(), rows)


def _copy(connection: Connection, table: Table, changes: Changes, name: str) -> None:
    """PostgreSQL's bulk load, for which no row passes through Python."""
    quoting, columns = connection.dialect.identifier_preparer, table.columns.keys()
    statement = f"COPY {quoting.format_table(table)} ({', '.join(map(quoting.quote, columns))}) FROM STDIN (FORMAT csv)"
    with changes.csv_file(name, columns).open("rb") as file, connection.connection.cursor().copy(statement) as copy:
        while chunk := file.read(_CHUNK_BYTES):
            copy.write(chunk)


def _keep_incidents(connection: Connection, tables: Tables, incidents: Sequence[Incident], now: datetime) -> None:
    """A check knows only the open incidents. The others keep their last row, so that a chart keeps its marks."""
    table, members = tables.incidents, tables.incident_series
    connection.execute(table.update().where(table.c.closed.is_(None)).values(is_open=False, closed=now))
    for start in range(0, len(incidents), BATCH):
        series = {one.id: {member.series.id for member in one.members} for one in incidents[start : start + BATCH]}
        connection.execute(table.delete().where(table.c.id.in_(list(series))))
        connection.execute(members.delete().where(members.c.incident_id.in_(list(series))))
        rows = [
            {
                "id": one.id,
                "kind": one.kind,
                "title": without_controls(one.title),
                "since": one.since,
                "metric": one.metric,
                "size": one.size,
                "context": without_controls(context_text(one.context)),
                "series_count": len(series[one.id]),
                "is_open": True,
            }
            for one in incidents[start : start + BATCH]
        ]
        connection.execute(table.insert(), rows)
        pairs = [{"incident_id": id_, "series_id": one} for id_, own in series.items() for one in own]
        connection.execute(members.insert(), pairs)
