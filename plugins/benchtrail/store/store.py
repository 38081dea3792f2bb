"""Reading the history of a store, and adding to it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from benchtrail.errors import BenchtrailError, StoreError
from benchtrail.files import Location, as_path, reaching
from benchtrail.model.record import SCHEMA, Record, Source, make_id
from benchtrail.model.selection import Selection
from benchtrail.store.folder import Folder
from benchtrail.store.lines import read_file
from benchtrail.store.observation import Decision, to_line
from benchtrail.store.ordered import merged, sorted_piles

if TYPE_CHECKING:
    import pandas

    from benchtrail.store.database import Database

RECORD_COLUMNS = "id, benchmark, status, time, dimensions, context, metrics, path, line, ingest, dag, error, replaces"
_MEMORY_MB = 256
_STREAMING_MB = 128
_EVERYTHING = Selection()

_decode_texts = msgspec.json.Decoder(dict[str, str]).decode
_decode_figures = msgspec.json.Decoder(dict[str, float]).decode


class Store:
    """A folder, local or at any fsspec URL. Any number of processes may read and write it at once."""

    def __init__(self, location: Location) -> None:
        self.path = as_path(location)
        self.record_files = Folder(self.path / "records", ".jsonl")
        self.decision_files = Folder(self.path / "decisions", ".jsonl")

    def require(self) -> None:
        """Refuse a mistyped location, which would otherwise read as a history with nothing wrong in it."""
        with reaching(self.path):
            exists = any((self.path / name).exists() for name in ("records", "scans"))
        if not exists:
            raise StoreError(f"there is no store at {self.path}: ingest something into it first")

    def version(self) -> str:
        """A text that changes whenever the history may have."""
        return make_id("".join(self.record_files.names() + self.decision_files.names()).encode())

    def add(self, records: Iterable[Record]) -> None:
        """Publish records all at once. One whose id the store already has changes nothing."""
        if lines := {record.id: to_line(record) for record in records}:
            self.record_files.publish(b"".join(lines.values()))

    def records(self, selection: Selection = _EVERYTHING) -> Iterator[Record]:
        """Stream the history, oldest run first."""
        self.require()
        with ExitStack() as files:
            with self.history(_STREAMING_MB) as database:
                piles = sorted_piles(database, selection, files)
            yield from merged(piles)

    def to_pandas(self, selection: Selection = _EVERYTHING) -> "pandas.DataFrame":
        """Return one row a run, oldest first, with a column for each dimension, context key and metric."""
        from benchtrail.exports.parquet import to_pandas

        return to_pandas(self.records(selection))

    @contextmanager
    def history(self, memory_mb: int = _MEMORY_MB) -> Iterator["Database"]:
        """Open the history as the DuckDB view `history`, with RECORD_COLUMNS and `excluded`.

        `dimensions`, `context` and `metrics` are JSON text, and `time` is UTC. Equal `benchmark` and
        `dimensions` are one series.
        """
        with self.observations(memory_mb) as database:
            database.fold(self.decisions())
            yield database

    @contextmanager
    def observations(self, memory_mb: int = _MEMORY_MB) -> Iterator["Database"]:
        """Open every stored reading, unfolded, as the DuckDB view `observations`."""
        from benchtrail.store.database import open_database
        from benchtrail.store.snapshot import Snapshot

        with open_database(memory_mb) as database:
            Snapshot(self.path, self.record_files).define_observations(database, self.record_files.names())
            yield database

    def decisions(self) -> list[Decision]:
        """Return the decisions in force, oldest first."""
        files = self.decision_files.read(self.decision_files.names())
        made = [
            decision
            for name, content in sorted(files.items())
            for decision in read_file(content, Decision, self.decision_files.path / name)
        ]
        undone = {decision.undoes for decision in made}
        return [decision for decision in made if decision.action != "undo" and decision.id not in undone]

    def decide(
        self,
        action: Literal["exclude", "accept", "relabel", "undo"],
        runs: Sequence[str] = (),
        *,
        reason: str,
        user: str,
        labels: dict[str, str | None] | None = None,
        finding: str | None = None,
        undoes: str | None = None,
    ) -> Decision:
        if not reason.strip():
            raise BenchtrailError("a decision needs a reason")
        decision = Decision(
            schema=SCHEMA,
            id=os.urandom(6).hex(),
            action=action,
            time=datetime.now(UTC),
            user=user,
            reason=reason.strip(),
            runs=tuple(runs),
            labels=labels or {},
            finding=finding,
            undoes=undoes,
        )
        self.decision_files.publish(msgspec.json.encode(decision) + b"\n")
        return decision


def record_from_row(row: Sequence[Any]) -> Record:
    """Build a record from RECORD_COLUMNS and `excluded`."""
    id_, benchmark, status, time, dimensions, context, metrics, *source, error, replaces, excluded = row
    return Record(
        schema=SCHEMA,
        id=id_,
        benchmark=benchmark,
        status=status,
        time=time.replace(tzinfo=UTC),
        dimensions=_decode_texts(dimensions),
        context=_decode_texts(context),
        metrics=_decode_figures(metrics),
        source=Source(*source),
        error=error,
        replaces=tuple(replaces or ()),
        excluded=excluded,
    )
