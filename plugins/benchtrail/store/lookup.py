"""What an ingest asks of the readings that are stored already."""

from collections.abc import Sequence

import msgspec

from benchtrail.store.database import Database
from benchtrail.store.folder import Folder
from benchtrail.store.observation import Observation, Unfinished
from benchtrail.store.store import RECORD_COLUMNS, record_from_row


class Lookup:
    def __init__(self, database: Database) -> None:
        self._database, self._sql = database, database.sql

    def known(self, ids: Sequence[str]) -> set[str]:
        self._database.define_list("wanted", ids)
        rows = self._sql.execute("SELECT id FROM observations WHERE id IN (FROM wanted)").fetchall()
        return {id_ for (id_,) in rows}

    def forms(self) -> set[str]:
        return {form for (form,) in self._sql.execute("SELECT DISTINCT form FROM observations").fetchall()}

    def sweep_series(self) -> list[tuple[str, dict[str, str]]]:
        query = """SELECT DISTINCT benchmark, dimensions FROM observations WHERE contains(dimensions, '"sweep_')"""
        return [(benchmark, msgspec.json.decode(text)) for benchmark, text in self._sql.execute(query).fetchall()]

    def readings(self, ids: Sequence[str]) -> dict[str, Observation]:
        """Return the reading that counts for each of these runs."""
        if not ids:
            return {}
        self._database.define_list("wanted", ids)
        rows = self._sql.execute(f"""
            SELECT {RECORD_COLUMNS}, NULL, form, fingerprint, dated_by, labels, path_labels, revision FROM observations
            WHERE id IN (FROM wanted) ORDER BY revision, batch DESC
        """).fetchall()
        return {
            row[0]: Observation(
                **msgspec.structs.asdict(record_from_row(row)),
                form=form,
                fingerprint=fingerprint,
                dated_by=dated_by,
                labels=tuple(labels or ()),
                path_labels=tuple(path_labels or ()),
                revision=revision,
            )
            for *row, form, fingerprint, dated_by, labels, path_labels, revision in rows
        }

    def unfinished(self, paths: Sequence[str]) -> list[tuple[str, str, Unfinished]]:
        """Return (id, path without .gz, extent) for runs of these files that no longer reading has replaced."""
        self._database.define_list("wanted", paths)
        rows = self._sql.execute(r"""
            SELECT DISTINCT id, regexp_replace(path, '\.gz$', '') AS plain, unfinished FROM observations
            WHERE unfinished IS NOT NULL AND plain IN (FROM wanted)
                AND id NOT IN (SELECT unnest(replaces) FROM observations WHERE replaces IS NOT NULL)
        """).fetchall()
        return [(id_, path, msgspec.json.decode(extent, type=Unfinished)) for id_, path, extent in rows]

    def new_twins(self, records: Folder, batch: str) -> dict[str, int]:
        """Count, by status, the runs of a file just published that are only another form of a run."""
        with self._database.reading(records, [batch]) as query:
            self._sql.execute(f"CREATE TEMP TABLE published AS {query}")
        self._sql.execute("""
            CREATE TEMP TABLE alike AS
            FROM observations WHERE fingerprint IN (SELECT fingerprint FROM published);
            CREATE TEMP TABLE new AS FROM published WHERE id NOT IN (SELECT id FROM alike);
            CREATE OR REPLACE TEMP VIEW observations AS FROM alike UNION ALL FROM new;
        """)
        if not self._sql.execute(
            "SELECT 1 FROM observations GROUP BY fingerprint HAVING min(form) <> max(form)"
        ).fetchone():
            return {}
        self._database.fold(decisions=[])
        rows = self._sql.execute("""
            SELECT status, count(*) FROM new
            WHERE id IN (SELECT if(id IN (SELECT id FROM new), id, shown) FROM twins)
            GROUP BY status
        """).fetchall()
        return dict(rows)
