"""Holds what a scan has read against what the store has, and publishes the difference."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchtrail.ingest.candidates import Candidate
from benchtrail.ingest.growth import Growth
from benchtrail.ingest.revisions import revise
from benchtrail.ingest.sweeps import KnownPoints
from benchtrail.ingest.tally import Tally
from benchtrail.model.naming import Naming
from benchtrail.store import Store

if TYPE_CHECKING:
    from benchtrail.store.lookup import Lookup


class Reconciler:
    def __init__(self, store: Store, growth: Growth, naming: Naming, reread: bool, tally: Tally) -> None:
        self._store, self._growth, self._naming, self._reread, self._tally = store, growth, naming, reread, tally
        self._points = KnownPoints()
        self._forms: set[str] = set()
        # For as long as the store holds nothing else: the files that this ingest has written, and their runs.
        self._own_files: set[str | None] = set()
        self._own_ids: set[str] = set()

    def publish(self, found: Sequence[Candidate]) -> None:
        if not found:
            return
        self._forms.update(run.form for run in found)
        if len(self._forms) == 1 and self._own_files.issuperset(self._store.record_files.names()):
            # With no earlier readings and no twins to hold them against, a database need not even be loaded.
            self._name_sweep_points(found, None)
            runs = self._distinct([run for run in found if run.id not in self._own_ids], len(found))
            self._own_files.add(self._write(list(runs.values()), []))
            self._own_ids.update(runs)
        else:
            self._publish_beside_others(found)

    def _publish_beside_others(self, found: Sequence[Candidate]) -> None:
        from benchtrail.store.lookup import Lookup

        with self._store.observations() as database:
            lookup = Lookup(database)
            self._name_sweep_points(found, lookup)
            grown = self._growth.settle(found, lookup)
            runs = self._distinct(
                [*grown, *(_beside_twins_first(found) if len(self._forms) > 1 else found)], len(found)
            )
            known = lookup.known(list(runs))
            again = [run for run in runs.values() if run.id in known]
            revised = self._revise([run for run in again if self._reread or run.is_sweep_point], lookup)
            self._tally.revised += len(revised)
            self._tally.known += len(again) - len(revised)
            # A racing writer may have stored the finished run without knowing of the one that it replaces.
            rewritten = {run.id: run for run in [*grown, *revised] if run.id in known}
            batch = self._write([run for run in runs.values() if run.id not in known], list(rewritten.values()))
            if batch and len(self._forms | lookup.forms()) > 1:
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

    def _name_sweep_points(self, found: Sequence[Candidate], lookup: "Lookup | None") -> None:
        points = [run for run in found if run.is_sweep_point]
        if lookup and points:
            self._points = KnownPoints(lookup.sweep_series())
        for run in points:
            self._points.join(observation := run.observation())
            run.become(observation)


def _beside_twins_first(found: Sequence[Candidate]) -> list[Candidate]:
    """Of the copies of a report, only one that lies beside the run's other form can be paired with it."""
    forms = defaultdict(set)
    for run in found:
        forms[run.path.rpartition("/")[0]].add(run.form)
    return sorted(found, key=lambda run: len(forms[run.path.rpartition("/")[0]]) == 1)
