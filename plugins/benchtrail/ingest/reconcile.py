"""Holds what a scan has read against what the store has, and publishes the difference."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import msgspec

from benchtrail.errors import UnreadableError
from benchtrail.ingest.naming import Naming
from benchtrail.ingest.observe import Observed
from benchtrail.ingest.scan import Entry, Scratch
from benchtrail.ingest.sweeps import SWEEP_DIMENSIONS
from benchtrail.ingest.tally import Tally
from benchtrail.readers.content import digest_of_start
from benchtrail.store import Store
from benchtrail.store.observation import Observation, Unfinished, to_line

if TYPE_CHECKING:
    from benchtrail.store.lookup import Lookup

_SWEEP_KEYS = frozenset(SWEEP_DIMENSIONS.values())
_decode = msgspec.json.Decoder(Observation).decode


class Candidate(msgspec.Struct, array_like=True, gc=False):
    """An observation, encoded by the process that read it, with the little that is needed to place it."""

    id: str
    status: str
    form: str
    path: str
    first_line: int
    is_sweep_point: bool
    line: bytes


def candidates(observed: Observed) -> list[Candidate]:
    return [
        Candidate(
            run.id,
            run.status,
            run.form,
            run.source.path,
            first,
            not _SWEEP_KEYS.isdisjoint(run.dimensions),
            to_line(run),
        )
        for run, first in zip(observed.observations, observed.first_lines, strict=True)
    ]


class Reconciler:
    def __init__(
        self, store: Store, scratch: Scratch, entries: Mapping[str, Entry], naming: Naming, reread: bool, tally: Tally
    ) -> None:
        self._store, self._scratch, self._entries = store, scratch, entries
        self._naming, self._reread, self._tally = naming, reread, tally

    def publish(self, found: Sequence[Candidate]) -> None:
        fresh: dict[str, Candidate] = {}
        for candidate in found:
            fresh.setdefault(candidate.id, candidate)
        self._tally.known += len(found) - len(fresh)
        if not found:
            return
        forms = {candidate.form for candidate in found}
        if not self._store.record_files.names() and len(forms) == 1:
            # With nothing to hold them against, a database need not even be loaded.
            self._write(list(fresh.values()), [])
            return
        from benchtrail.store.lookup import Lookup

        with self._store.observations() as database:
            lookup = Lookup(database)
            known = lookup.known(list(fresh))
            grown = self._mark_grown(found, fresh, lookup)
            again = [run for run in fresh.values() if run.id in known]
            revised = self._revise([run for run in again if self._reread or run.is_sweep_point], lookup)
            self._tally.revised += len(revised)
            self._tally.known += len(again) - len(revised)
            rewritten = revised + [run for run in again if run.id in grown and run not in revised]
            batch = self._write([run for run in fresh.values() if run.id not in known], rewritten)
            if batch and len(forms | lookup.forms()) > 1:
                for status, count in lookup.new_twins(self._store.record_files, batch).items():
                    self._tally.count_runs(status, -count)
                    self._tally.known += count

    def _write(self, new: list[Candidate], rewritten: list[Candidate]) -> str | None:
        if not new and not rewritten:
            return None
        batch = self._store.record_files.publish(b"".join([run.line for run in new + rewritten]))
        for run in new:
            self._tally.count_runs(run.status)
        return batch

    def _mark_grown(self, found: Sequence[Candidate], fresh: dict[str, Candidate], lookup: "Lookup") -> set[str]:
        """Let each run that was stored unfinished, and has since been appended to, be replaced."""
        by_start = {(run.path.removesuffix(".gz"), run.first_line): run for run in found}
        grown = set()
        for old_id, path, unfinished in lookup.unfinished([path for path, _ in by_start]):
            run = by_start.get((path, unfinished.first_line))
            if run and run.id != old_id and self._starts_with(run.path, unfinished):
                observation = _decode(fresh[run.id].line)
                observation.replaces += (old_id,)
                fresh[run.id].line = to_line(observation)
                grown.add(run.id)
        return grown

    def _starts_with(self, path: str, unfinished: Unfinished) -> bool:
        try:
            with self._scratch.open(self._entries[path].path) as file:
                return digest_of_start(file, unfinished.size) == unfinished.digest
        except (FileNotFoundError, EOFError, UnreadableError):
            return False

    def _revise(self, runs: list[Candidate], lookup: "Lookup") -> list[Candidate]:
        stored = lookup.readings([run.id for run in runs])
        revised = []
        for run in runs:
            old, new = stored[run.id], _decode(run.line)
            if self._reread:
                self._keep_what_was_given(old, new)
            elif (
                new.source.path == old.source.path and not _SWEEP_KEYS & new.dimensions.keys() <= old.dimensions.keys()
            ):
                # Only the second point in a file shows that the first was one.
                points = {key: new.dimensions[key] for key in _SWEEP_KEYS & new.dimensions.keys()}
                new = msgspec.structs.replace(old, dimensions=points | old.dimensions, replaces=new.replaces)
            else:
                continue
            new.replaces = tuple(dict.fromkeys(old.replaces + new.replaces))
            if new.record() != old.record():
                new.revision = old.revision + 1
                run.line = to_line(new)
                revised.append(run)
        return revised

    def _keep_what_was_given(self, old: Observation, new: Observation) -> None:
        """A new reading keeps its first source, and the labels that this scan does not give anew."""
        if new.source.path != old.source.path or not self._naming.has_patterns:
            for key in set(new.labels) - self._naming.labels.keys():
                new.dimensions.pop(key, None)
            new.labels = tuple(key for key in new.labels if key in self._naming.labels)
            kept = set(old.labels)
        else:
            kept = set(old.labels) - {"name"}
        for key in sorted(kept - set(new.labels)):
            if key in old.dimensions:
                new.dimensions[key] = old.dimensions[key]
            elif key in old.context:
                new.context.setdefault(key, old.context[key])
            new.labels += (key,)
        if new.dated_by != "file":
            new.time, new.dated_by = old.time, old.dated_by
        new.source = old.source
