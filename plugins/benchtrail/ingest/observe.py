"""Turns one listed file into observations: its runs, with ids, names and times."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Literal

from msgspec import Struct

from benchtrail.ingest.sweeps import mark_sweep_points
from benchtrail.model.naming import Naming, PathFacts
from benchtrail.model.record import SCHEMA, Source, make_id
from benchtrail.readers.content import Reading, read_content
from benchtrail.readers.core.run import Run
from benchtrail.readers.registry import Readers
from benchtrail.scratch import Entry, Scratch
from benchtrail.store.observation import Observation, Unfinished

Outcome = Literal["read", "unchanged", "skipped", "unreadable"]

_MIDNIGHT, _DAY = time(), timedelta(days=1)
_STILL_WRITING_SECONDS = 60


class Observed(Struct, gc=False):
    outcome: Outcome
    reason: str | None = None
    observations: list[Observation] = []
    first_lines: list[int] = []  # where each run begins, which stays the same while its file grows
    lasting: bool = True  # False if the same bytes may give another outcome next time


def printable(path: str) -> str:
    """File names need not be UTF-8, but JSON must."""
    return path if path.isascii() else path.encode(errors="surrogateescape").decode(errors="backslashreplace")


class Observer:
    def __init__(
        self,
        scratch: Scratch,
        naming: Naming,
        readers: Readers,
        ingest_id: str | None = None,
        dag_id: str | None = None,
    ) -> None:
        self._scratch, self._naming, self._readers = scratch, naming, readers
        self._ingest_id, self._dag_id = ingest_id, dag_id

    def observe(self, batch: Sequence[Entry]) -> list[Observed]:
        # One step at a time over the whole batch, which is a sixth faster than one file at a time.
        readings = [self._read(entry) for entry in batch]
        return [self._observed(entry, reading) for entry, reading in zip(batch, readings, strict=True)]

    def _read(self, entry: Entry) -> Reading:
        if entry.skipped or entry.problem:
            return Reading(skipped=entry.skipped, problem=entry.problem, lasting=not entry.problem)
        try:
            with self._scratch.open(entry.path) as file:
                return read_content(file, entry.size, self._readers)
        except FileNotFoundError:
            return Reading(skipped="vanished during the scan", lasting=False)
        except OSError as error:
            if not self._scratch.is_local and not isinstance(error, PermissionError):
                raise  # The object store is in trouble, not this file, and a retry of the task may mend it.
            return Reading(problem=error.strerror or str(error), lasting=False)

    def _observed(self, entry: Entry, reading: Reading) -> Observed:
        if (
            reading.may_be_cut
            and self._ingest_id
            and datetime.now(UTC).timestamp() - entry.mtime < _STILL_WRITING_SECONDS
        ):
            reading.runs.pop()
            reading.problem = "its last row has no line end and may still be being written: a later scan will read it"
            reading.lasting = False
        outcome: Outcome = "skipped" if reading.skipped else "unreadable" if reading.problem else "read"
        observed = Observed(outcome, reading.skipped or reading.problem, lasting=reading.lasting)
        if not (runs := reading.runs):
            return observed
        if len(runs) > 1:
            runs.sort(key=lambda run: run.line)
            mark_sweep_points(runs)
        path = printable(entry.path)
        facts = self._naming.facts(path)
        for place, run in enumerate(runs):
            observation = self._observation(run, place, path, entry.mtime, facts)
            if run.unfinished:
                observation.unfinished = Unfinished(run.first_line, reading.bytes_read, reading.digest)
            observed.observations.append(observation)
            observed.first_lines.append(run.first_line)
        return observed

    def _observation(self, run: Run, place: int, path: str, mtime: float, facts: PathFacts) -> Observation:
        identity = run.text
        if not run.full:
            # A list in JSON has all its runs on one line.
            position = run.line if run.form == "console" else place
            identity += f"\0{path.removesuffix('.gz')}\0{position}".encode()
        context = facts.context | run.context
        for key in run.dimensions.keys() & facts.dimensions.keys():
            if run.dimensions[key] != facts.dimensions[key]:
                context[f"reported_{key}"] = run.dimensions[key]
        if run.time and not 2000 <= run.time.year < 2200:
            run.time = None  # a clock that was never set, or a placeholder
        return Observation(
            schema=SCHEMA,
            id=make_id(identity),
            benchmark=run.benchmark,
            status=run.status,
            time=self._naming.utc(run.time) if run.time else self._unstated_time(facts.time, mtime),
            dimensions=run.dimensions | facts.dimensions,
            context=context,
            metrics=run.metrics,
            source=Source(path, run.line, self._ingest_id, self._dag_id),
            error=run.error,
            form=run.form,
            fingerprint=run.fingerprint,
            dated_by="file" if run.time else "path" if facts.time else "mtime",
            labels=tuple(self._naming.labels),
            path_labels=facts.path_labels,
        )

    def _unstated_time(self, in_path: datetime | None, mtime: float) -> datetime:
        written = datetime.fromtimestamp(int(mtime), UTC)
        if not in_path:
            return written
        named = self._naming.utc(in_path)
        # A path that gives only the day cannot say whether a crash came before or after that day's success.
        return written if in_path.time() == _MIDNIGHT and named <= written < named + _DAY else named
