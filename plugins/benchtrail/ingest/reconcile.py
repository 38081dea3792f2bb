"""Holds what a scan has read against what the store has, and publishes the difference."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchtrail.ingest.candidates import Candidate
from benchtrail.ingest.growth import Growth
from benchtrail.ingest.naming import Naming
from benchtrail.ingest.revisions import revise
from benchtrail.ingest.sweeps import KnownPoints
from benchtrail.ingest.tally import Tally
from benchtrail.store import Store

if TYPE_CHECKING:
    from benchtrail.store.lookup import Lookup


class Reconciler:
    def __init__(self, store: Store, growth: Growth, naming: Naming, reread: bool, tally: Tally) -> None:
        self._store, self._growth, self._naming, self._reread, self._tally = store, growth, naming, reread, tally

    def publish(self, found: Sequence[Candidate]) -> None:
        if not found:
            return
        forms = {run.form for run in found}
        if not self._store.record_files.names() and len(forms) == 1:
            # With nothing to hold them against, a database need not even be loaded.
            _name_sweep_points(found, None)
            self._write(list(self._distinct(found, len(found)).values()), [])
            return
        from benchtrail.store.lookup import Lookup

        with self._store.observations() as database:
            lookup = Lookup(database)
            _name_sweep_points(found, lookup)
            grown = self._growth.settle(found, lookup)
            runs = self._distinct([*grown, *(_beside_twins_first(found) if len(forms) > 1 else found)], len(found))
            known = lookup.known(list(runs))
            again = [run for run in runs.values() if run.id in known]
            revised = self._revise([run for run in again if self._reread or run.is_sweep_point], lookup)
            self._tally.revised += len(revised)
            self._tally.known += len(again) - len(revised)
            # A racing writer may have stored the finished run without knowing of the one that it replaces.
            rewritten = {run.id: run for run in [*grown, *revised] if run.id in known}
            batch = self._write([run for run in runs.values() if run.id not in known], list(rewritten.values()))
            if batch and len(forms | lookup.forms()) > 1:
                for status, count in lookup.new_twins(self._store.record_files, batch).items():
                    self._tally.count_runs(status, -count)
                    self._tally.known += count

    def _distinct(self, runs: Sequence[Candidate], read: int) -> dict[str, Candidate]:
        """Keep the first of each run's copies."""
        first: dict[str, Candidate] = {}
        for run in runs:
            first.setdefault(run.id, run)
        self._tally.known += read - len(first)
        return first

    def _revise(self, runs: list[Candidate], lookup: "Lookup") -> list[Candidate]:
        stored = lookup.readings([run.id for run in runs])
        revised = []
        for run in runs:
            if revision := revise(stored[run.id], run.observation(), self._naming, self._reread):
                run.become(revision)
                revised.append(run)
        return revised

    def _write(self, new: list[Candidate], rewritten: list[Candidate]) -> str | None:
        if not new and not rewritten:
            return None
        batch = self._store.record_files.publish(b"".join([run.line for run in new + rewritten]))
        for run in new:
            self._tally.count_runs(run.status)
        return batch


def _name_sweep_points(found: Sequence[Candidate], lookup: "Lookup | None") -> None:
    points = [run for run in found if run.is_sweep_point]
    known = KnownPoints(lookup.sweep_series() if lookup and points else [])
    for run in points:
        known.join(observation := run.observation())
        run.become(observation)


def _beside_twins_first(found: Sequence[Candidate]) -> list[Candidate]:
    """Of the copies of a report, only one that lies beside the run's other form can be paired with it."""
    forms = defaultdict(set)
    for run in found:
        forms[run.path.rpartition("/")[0]].add(run.form)
    return sorted(found, key=lambda run: len(forms[run.path.rpartition("/")[0]]) == 1)
