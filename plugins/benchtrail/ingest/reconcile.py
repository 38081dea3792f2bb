"""Holds what a scan has read against what the store has, and publishes the difference."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf

import msgspec

from benchtrail.ingest.identity import Identities
from benchtrail.ingest.observe import Found
from benchtrail.ingest.relabels import Relabels, keep_stored_labels
from benchtrail.ingest.splinters import splinter_hints
from benchtrail.ingest.sweeps import SWEEP_KEYS, KnownPoints
from benchtrail.ingest.tally import Tally
from benchtrail.model.labels import place
from benchtrail.model.naming import Naming
from benchtrail.model.series import moment, series_key
from benchtrail.model.text import natural
from benchtrail.store import Store
from benchtrail.store.lines import Observation, to_line
from benchtrail.store.lookup import Lookup, SeriesSeen

_COPIED_WITHIN_SECONDS = 60

_decode_series = msgspec.json.Decoder(tuple[str, dict[str, str]]).decode


@dataclass
class Reconciler:
    store: Store
    lookup: Lookup
    identities: Identities
    naming: Naming
    reread: bool
    tally: Tally
    relabels: Relabels
    _points: KnownPoints | None = None
    _forms: set[str] = field(default_factory=set)
    # What this ingest has stored, which the lookup does not see.
    _ids: set[str] = field(default_factory=set)
    _batches: list[str] = field(default_factory=list)
    _series: dict[bytes, SeriesSeen] = field(default_factory=dict)

    def publish(self, found: Sequence[Found]) -> None:
        if not found:
            return
        self._forms.update(run.form for run in found)
        self._name_sweep_points([run for run in found if run.is_sweep_point])
        grown, refreshed = self.identities.resolve(found, self.lookup)
        runs: dict[str, Found] = {}  # the first of each run's copies
        for run in [*grown, *(_beside_twins_first(found) if len(self._forms) > 1 else found)]:
            if run.id not in self._ids:
                runs.setdefault(run.id, run)
        known = self.lookup.known(runs)
        new = [run for run in runs.values() if run.id not in known]
        _order_copies_by_job(new)
        revised = self._revise(
            [run for run in runs.values() if run.id in known and (self.reread or run.is_sweep_point)]
        )
        # A racing writer may have stored the finished run without knowing of the one that it replaces.
        lines = {run.id: to_line(run) for run in refreshed}
        lines |= {run.id: run.line for run in [*(run for run in grown if run.id in known), *revised, *new]}
        if lines:
            self._batches.append(self.store.publish(self.store.record_files, b"".join(lines.values())))
        self._ids.update(runs)
        self.tally.revised += len(revised)
        self.tally.known += len(found) - len(new) - len(revised)
        for run in new:
            self.tally.count_runs(run.status)
            seen = self._series.get(run.series)
            seen = seen or self._series.setdefault(run.series, SeriesSeen(*_decode_series(run.series)))
            seen.complete += run.status == "complete"
            seen.newest = max(seen.newest, run.time)

    def adopt(self, crashes: Sequence[Found]) -> list[Found]:
        """Return the crashes that name no benchmark but stand in the place of a known one, which they now name."""
        by_name: dict[str | None, list[SeriesSeen]] = defaultdict(list)
        for seen in sorted(self._all_series() if crashes else (), key=lambda seen: -seen.newest):
            by_name[seen.dimensions.get("name")] += [seen] if seen.complete else []
        adopted = []
        for crash in crashes:
            run = crash.observation()
            namesakes = by_name[run.dimensions.get("name")] if run.dimensions else []
            if known := next((seen for seen in namesakes if run.dimensions.items() <= seen.dimensions.items()), None):
                run.benchmark = known.benchmark
                crash.become(run)
                adopted.append(crash)
        return adopted

    def finish(self) -> None:
        if not self._series:
            return
        if len(self._forms | self.lookup.forms()) > 1:
            for status, count in self.lookup.new_twins(self._batches).items():
                self.tally.count_runs(status, -count)
                self.tally.known += count
        self.tally.hints += splinter_hints(self._all_series(), self._series.values())

    def _all_series(self) -> list[SeriesSeen]:
        """Those of the store and of this ingest, with their labels placed as the history will place them."""
        merged: dict[object, SeriesSeen] = {}
        for seen in (*self.lookup.series, *self._series.values()):
            dimensions = place(seen.dimensions)[0]
            total = merged.setdefault(series_key(seen.benchmark, dimensions), SeriesSeen(seen.benchmark, dimensions))
            total.complete += seen.complete
            total.newest = max(total.newest, seen.newest)
        return list(merged.values())

    def _name_sweep_points(self, points: Sequence[Found]) -> None:
        for run in points:
            self._points = self._points or KnownPoints((seen.benchmark, seen.dimensions) for seen in self.lookup.series)
            self._points.join(observation := run.observation())
            run.become(observation)

    def _revise(self, runs: list[Found]) -> list[Found]:
        stored = self.lookup.readings([run.id for run in runs])
        revised = []
        for run in runs:
            old, new = stored[run.id], run.observation()
            if self.reread:
                self.relabels.note(old, new)
            if revision := self._revision(old, new):
                run.become(revision)
                revised.append(run)
        return revised

    def _revision(self, old: Observation, new: Observation) -> Observation | None:
        """Return the reading to store in the place of an old one, or None if that stands."""
        points = {key: value for key, value in new.dimensions.items() if key in SWEEP_KEYS}
        points = points if new.source.path == old.source.path else {}
        points |= {key: value for key, value in old.dimensions.items() if key in SWEEP_KEYS}
        replaces = tuple(dict.fromkeys(old.replaces + new.replaces))
        # Without a reread only this can change: the second point in a file shows that the first was one.
        revised = _reread(old, new, self.naming) if self.reread else old
        dimensions = {key: value for key, value in revised.dimensions.items() if key not in SWEEP_KEYS} | points
        revised = msgspec.structs.replace(revised, dimensions=dimensions, replaces=replaces, revision=old.revision + 1)
        return revised if revised.record() != old.record() else None


def _reread(old: Observation, new: Observation, naming: Naming) -> Observation:
    """A new reading keeps its first source and its labels. Only a path pattern replaces those from the path."""
    is_same_file = new.source.path == old.source.path
    kept = old.labels
    if not (is_same_file and naming.has_patterns):
        for key in new.path_labels:
            new.dimensions.pop(key, None)
            new.context.pop(key, None)
            if reported := new.context.pop(f"reported_{key}", None):
                new.dimensions[key] = reported
        kept += new.path_labels + old.path_labels
        new.path_labels = tuple(key for key in old.path_labels if key not in new.labels)
    for key in (key for key in kept if key not in new.labels):
        if key in old.dimensions:
            if new.dimensions.get(key, old.dimensions[key]) != old.dimensions[key]:
                new.context[f"reported_{key}"] = new.dimensions[key]
            new.dimensions[key] = old.dimensions[key]
        elif key in old.context:
            new.context.setdefault(key, old.context[key])
    keep_stored_labels(old, new)
    # A copy has another path and another modification time.
    if new.dated_by in ("mtime", "ingest") or (new.dated_by == "path" and not is_same_file):
        new.time, new.dated_by = old.time, old.dated_by
    new.source = old.source
    new.extent = new.extent if is_same_file else old.extent
    return new


def _beside_twins_first(found: Sequence[Found]) -> list[Found]:
    """Of the copies of a report, only one that lies beside the run's other form can be paired with it."""
    forms = defaultdict(set)
    for run in found:
        forms[run.path.rpartition("/")[0]].add(run.form)
    return sorted(found, key=lambda run: len(forms[run.path.rpartition("/")[0]]) == 1)


def _order_copies_by_job(found: Sequence[Found]) -> None:
    """Files that were copied together have times in the order of the copying. Deal those out by job number."""
    jobs = defaultdict(list)
    for run in found:
        if run.job_of is not None:
            jobs[run.job_of, re.sub(r"\d+", "", run.path)].append(run)
    for runs in jobs.values():
        newest, later = max(run.time for run in runs), inf
        for run in sorted(runs, key=lambda run: natural(run.path), reverse=True):
            # A job whose file has no possible time ran before the next job did.
            if run.time == newest > later and (undated := run.observation()).dated_by == "ingest":
                run.become(msgspec.structs.replace(undated, time=moment(later)))
            later = run.time
        runs.sort(key=lambda run: run.time)
        pauses = (at for at, (old, new) in enumerate(pairwise(runs), 1) if new.time - old.time > _COPIED_WITHIN_SECONDS)
        for start, end in pairwise([0, *pauses, len(runs)]):
            times = [run.time for run in runs[start:end]]
            for run, time in zip(sorted(runs[start:end], key=lambda run: natural(run.path)), times, strict=True):
                if run.time != time:
                    run.become(msgspec.structs.replace(run.observation(), time=moment(time)))
