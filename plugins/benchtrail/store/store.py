"""The files of a store: adding to them, and noticing when one has gone."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from benchtrail.errors import BenchtrailError, StoreError
from benchtrail.files import Location, as_path, remote_errors
from benchtrail.model.record import SCHEMA, Record, make_id, validated
from benchtrail.model.redaction import redact
from benchtrail.model.selection import Selection, Where
from benchtrail.store.folder import Folder
from benchtrail.store.lines import Action, Decision, read_file, to_line

if TYPE_CHECKING:
    import pandas

    from benchtrail.store.history import History

DEFAULT_MEMORY_MB = 512
_LEAST_MEMORY_MB = 64


class Listing(NamedTuple):
    """The record and decision files at one moment."""

    records: list[str]
    decisions: list[str]
    lost: list[str]  # written once, and now in neither folder

    @property
    def version(self) -> str:
        """A text that changes whenever the history may have."""
        return make_id("".join([*self.records, *self.decisions, "lost", *self.lost]).encode())


class Store:
    """A folder, local or at any fsspec URL. Any number of processes may read and write it at once.

    :param memory_mb: What a query may use before it spills to disk. Default: BENCHTRAIL_MEMORY_MB, or 512.
    """

    def __init__(self, location: Location, memory_mb: int | str | None = None) -> None:
        self.path = as_path(location)
        memory = str(memory_mb or os.environ.get("BENCHTRAIL_MEMORY_MB") or DEFAULT_MEMORY_MB)
        if not memory.isdecimal() or int(memory) < _LEAST_MEMORY_MB:
            raise BenchtrailError(f"the memory for queries is {memory!r}: give megabytes, {_LEAST_MEMORY_MB} or more")
        self.memory_mb = int(memory)
        self.record_files = Folder(self.path / "records", ".jsonl")
        self.decision_files = Folder(self.path / "decisions", ".jsonl")
        # An empty file for each of those. Without it, a lost file would read as a night on which nothing failed.
        self.ledger = Folder(self.path / "ledger", ".seen")
        self.scan_files = Folder(self.path / "scans", ".json")

    @classmethod
    def of(cls, store: "Location | Store") -> "Store":
        return store if isinstance(store, Store) else cls(store)

    def require(self) -> None:
        """Refuse a mistyped location, which would otherwise read as a history with nothing wrong in it."""
        with remote_errors(self.path):
            exists = any(folder.path.exists() for folder in (self.record_files, self.scan_files, self.ledger))
        if not exists:
            raise StoreError(f"there is no store at {self.path}: ingest something into it first")

    def listing(self) -> Listing:
        # The ledger first, so that a file which is published meanwhile cannot seem to be lost.
        seen = {name.removesuffix(self.ledger.suffix) for name in self.ledger.names()}
        records, decisions = self.record_files.names(), self.decision_files.names()
        with suppress(OSError):  # Reading needs no write access.
            self._enter([name for name in records + decisions if name not in seen and "-crc" in name])
        return Listing(records, decisions, sorted(seen.difference(records, decisions)))

    def whole_listing(self) -> Listing:
        if lost := (listing := self.listing()).lost:
            raise StoreError(self.loss(lost[0]))
        return listing

    def loss(self, name: str) -> str:
        return f"{name} is missing from {self.path}: restore it, or go without it by `benchtrail verify --accept-loss`"

    def publish(self, folder: Folder, content: bytes) -> str:
        self._enter([name := folder.publish(content)])
        return name

    def add(self, records: Iterable[Record]) -> None:
        """Publish records all at once, or none if one is not valid. One whose id the store has changes nothing."""
        if lines := {record.id: to_line(record) for record in map(validated, records)}:
            self.publish(self.record_files, b"".join(lines.values()))

    def history(self) -> "History":
        """Open the history as it is now. Use it in a `with` block."""
        from benchtrail.store.history import History

        self.require()
        return History(self)

    def records(self, selection: Where = None) -> Iterator[Record]:
        """Stream the history, oldest run first."""
        with self.history() as history:
            yield from history.records(history.checked(Selection.parse(selection)))

    def to_pandas(self, selection: Where = None) -> "pandas.DataFrame":
        """Return one row a run, oldest first, with a column for each dimension, context key and metric."""
        from benchtrail.store.frame import to_pandas

        with self.history() as history:
            return to_pandas(history, history.checked(Selection.parse(selection)))

    def decisions(self, listing: Listing | None = None) -> list[Decision]:
        """Return the decisions in force, oldest first."""
        return _in_force(self.all_decisions(listing))

    def all_decisions(self, listing: Listing | None = None) -> list[Decision]:
        """Return every decision that was ever made, oldest first."""
        made: dict[str, Decision] = {}
        for name, content in self.decision_files.read((listing or self.whole_listing()).decisions).items():
            for decision in read_file(content, Decision, self.decision_files.path / name):
                made.setdefault(decision.id, decision)
        return list(made.values())

    def decide(
        self,
        action: Action,
        runs: Sequence[str] = (),
        *,
        reason: str,
        user: str,
        labels: dict[str, str | None] | None = None,
        context: dict[str, str] | None = None,
        finding: str | None = None,
        more: Sequence[tuple[str, ...]] = (),
        undoes: str | None = None,
    ) -> Decision:
        """Store a decision. If the same one is in force already, return that, so that one undo takes it back."""
        if not reason.strip():
            raise BenchtrailError("a decision needs a reason")
        decision = Decision(
            schema=SCHEMA,
            id="",
            action=action,
            time=datetime.now(UTC),
            user=user,
            reason=redact(reason.strip()),
            runs=tuple(runs),
            labels={key: value and redact(value) for key, value in (labels or {}).items()},
            context={key: redact(value) for key, value in (context or {}).items()},
            finding=finding,
            more=tuple(more),
            undoes=undoes,
        )
        made = self.all_decisions()
        alike = [one for one in (made if action == "undo" else _in_force(made)) if one.action == action]
        # A later relabel may have overruled an earlier one, which is then worth making again.
        for earlier in alike[-1:] if action == "relabel" else alike:
            if earlier.effect == decision.effect:
                return earlier
        # Writers that race choose the same id, and so make one decision with no lock.
        repeats = sum(one.effect == decision.effect for one in made)
        decision.id = make_id(msgspec.json.encode([decision.effect, repeats], order="sorted"))[:12]
        self.publish(self.decision_files, msgspec.json.encode(decision) + b"\n")
        return decision

    def _enter(self, names: Sequence[str]) -> None:
        self.ledger.touch([name + self.ledger.suffix for name in names])


def _in_force(made: Sequence[Decision]) -> list[Decision]:
    undone = {decision.undoes for decision in made}
    return [decision for decision in made if decision.action != "undo" and decision.id not in undone]
