"""What an ingest asks of the readings that are stored already."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec

from benchtrail.store.folder import name_at
from benchtrail.store.lines import Observation
from benchtrail.store.store import Store

if TYPE_CHECKING:
    from benchtrail.store.database import Database


class Stored(NamedTuple):
    """The reading of a run that counts."""

    run: Observation
    batch: str  # the file that first held the run: these sort by time
    is_replaced: bool


class SeriesSeen(msgspec.Struct):
    benchmark: str
    dimensions: dict[str, str]  # as they were stored
    complete: int = 0  # runs
    newest: float = 0


class Lookup:
    """It sees the store as it was at the first question, and opens no database where there is nothing to ask."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if database := self.__dict__.get("_database"):
            database.close()

    @cached_property
    def _database(self) -> "Database | None":
        return self._open(names) if (names := self._store.whole_listing().records) else None

    def _open(self, names: Sequence[str]) -> "Database":
        from benchtrail.store.database import Database
        from benchtrail.store.snapshot import Snapshot

        database = Database(self._store.memory_mb)
        Snapshot(self._store.path, self._store.record_files).define_observations(database, names)
        return database

    def _ask(self, query: str, **lists: Iterable[str]) -> list[tuple[Any, ...]]:
        if not self._database:
            return []
        from benchtrail.store.database import values

        tables = {name: values("value VARCHAR", ([item] for item in items)) for name, items in lists.items()}
        return self._database.run(query.format(**tables))

    def known(self, ids: Iterable[str]) -> set[str]:
        return {id_ for (id_,) in self._ask("SELECT id FROM observations WHERE id IN {ids}", ids=ids)}

    def stored_before(self, id_: str, time: datetime) -> bool:
        batches = self._ask("SELECT batch FROM observations WHERE id IN {ids}", ids=[id_])
        return any(batch < name_at(time) for (batch,) in batches)

    def forms(self) -> set[str]:
        return {form for (form,) in self._ask("SELECT DISTINCT form FROM observations")}

    def file_names(self) -> set[str]:
        """Of the files that complete runs were read from, less their folders."""
        query = "SELECT DISTINCT parse_filename(path) FROM observations WHERE status = 'complete'"
        return {name for (name,) in self._ask(query)}

    @cached_property
    def series(self) -> list[SeriesSeen]:
        rows = self._ask("""SELECT any_value(benchmark), any_value(dimensions),
            count(*) FILTER (status = 'complete' AND revision = 0), epoch(max(time)) FROM observations GROUP BY key""")
        return [SeriesSeen(benchmark, msgspec.json.decode(text), *rest) for benchmark, text, *rest in rows]

    def readings(self, ids: Sequence[str]) -> dict[str, Observation]:
        return {found.run.id: found.run for found in self._stored("id IN {ids}", ids=ids)} if ids else {}

    def with_extent(self, paths: Iterable[str], digests: Iterable[str]) -> list[Stored]:
        """Return the runs with an extent that were last seen at one of these paths, less .gz, or in such a file."""
        path = r"regexp_replace(coalesce(extent->>'moved_to', path), '\.gz$', '')"
        found = f"extent IS NOT NULL AND ({path} IN {{paths}} OR (extent->>'digest') IN {{digests}})"
        return self._stored(found, paths=paths, digests=digests)

    def full_reports(self, paths: Iterable[str]) -> list[tuple[str, str, str]]:
        """Return the path, id and batch of the other runs that were first read at these paths."""
        query = "SELECT path, id, batch FROM observations WHERE extent IS NULL AND revision = 0 AND path IN {paths}"
        return self._ask(query, paths=paths)

    def _stored(self, condition: str, **lists: Iterable[str]) -> list[Stored]:
        if not self._database:
            return []
        from benchtrail.store.history import RECORD_COLUMNS, record_from_row

        rows = self._ask(
            f"""SELECT {RECORD_COLUMNS}, NULL, form, fingerprint, labels, path_labels, revision, extent,
                min(batch) OVER (PARTITION BY id),
                id IN (SELECT unnest(replaces) FROM observations WHERE replaces IS NOT NULL)
            FROM observations WHERE id IN (SELECT id FROM observations WHERE {condition})
            QUALIFY row_number() OVER (PARTITION BY id ORDER BY revision DESC, batch) = 1 ORDER BY time, id""",
            **lists,
        )
        found = []
        for *row, form, fingerprint, labels, path_labels, revision, extent, batch, is_replaced in rows:
            fields = msgspec.structs.asdict(record_from_row(row)) | {"form": form, "fingerprint": fingerprint}
            fields |= {"labels": labels or (), "path_labels": path_labels or (), "revision": revision}
            fields["unfinished"] = extent and msgspec.json.decode(extent)
            found.append(Stored(msgspec.convert(fields, Observation), batch, is_replaced))
        return found

    def new_twins(self, batches: Sequence[str]) -> dict[str, int]:
        """Count, by status, the runs that these files added and that are only another form of a run."""
        from benchtrail.store.database import values
        from benchtrail.store.fold import merge_readings

        with self._open(self._store.record_files.names()) as database:
            merge_readings(database, decisions=[])
            ours = values("batch VARCHAR", ([batch] for batch in batches))
            return dict(
                database.run(f"""
                WITH new AS (
                    SELECT id, any_value(status) AS status FROM observations
                    WHERE id IN (SELECT unnest([id, shown]) FROM twins) GROUP BY id HAVING min(batch) IN {ours}
                )
                SELECT status, count(*) FROM new
                WHERE id IN (SELECT if(id IN (SELECT id FROM new), id, shown) FROM twins) GROUP BY status
            """)
            )
