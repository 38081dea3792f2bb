"""Turns listed files into observations: their runs, with ids, names and times."""

from collections.abc import Container, Sequence
from datetime import UTC, datetime, time, timedelta
from io import BytesIO
from typing import Literal

import msgspec
from msgspec import Struct

from benchtrail.errors import UnreadableError
from benchtrail.ingest.phases import why_no_run
from benchtrail.ingest.sidecars import Sidecar, Sidecars
from benchtrail.ingest.sweeps import SWEEP_KEYS, mark_sweep_points
from benchtrail.model.naming import SIDECAR, Naming, PathFacts
from benchtrail.model.record import CLOCK_SLACK, SCHEMA, DatedBy, Source, make_id
from benchtrail.model.timelines import hung_after
from benchtrail.readers.content import Reading, digest_of_start, read_content
from benchtrail.readers.core.run import Run
from benchtrail.readers.registry import Readers
from benchtrail.scratch import Entry, Scratch
from benchtrail.store.lines import Extent, Observation, to_line

Outcome = Literal["read", "unchanged", "skipped", "unreadable"]

_MIDNIGHT, _DAY = time(), timedelta(days=1)
_STILL_WRITING_SECONDS = 60
_NO_SIDECAR = Sidecar()

_decode = msgspec.json.Decoder(Observation).decode
_encode = msgspec.json.Encoder().encode


class Found(Struct, array_like=True, gc=False):
    """An observation on its way to the store: encoded by the process that read it, with what is needed to place it."""

    id: str
    status: str
    form: str
    path: str
    first_line: int  # which stays the same while its file grows
    time: float
    series: bytes  # benchmark and dimensions, as JSON
    is_sweep_point: bool
    job_of: str | None  # the name, for a numbered job that only its file's time dates
    digest: str | None  # of its extent
    line: bytes

    @classmethod
    def of(cls, run: Observation, first_line: int) -> "Found":
        line = to_line(run)
        return cls(
            run.id,
            run.status,
            run.form,
            run.source.path,
            first_line,
            run.time.timestamp(),
            _encode((run.benchmark, run.dimensions)),
            not SWEEP_KEYS.isdisjoint(run.dimensions),
            run.dimensions.get("name", "")
            if run.dated_by in ("mtime", "ingest") and "occasion" in run.context
            else None,
            run.extent.digest if run.extent else None,
            line,
        )

    def observation(self) -> Observation:
        return _decode(self.line)

    def become(self, run: Observation) -> None:
        new = Found.of(run, self.first_line)
        self.id, self.time, self.series, self.line = new.id, new.time, new.series, new.line


class FileState(Struct, array_like=True, frozen=True, gc=False):
    signature: str
    outcome: Outcome
    reason: str | None = None
    cacheable: bool = True  # False if the same file may give another outcome next time


class FileResult(Struct, array_like=True, gc=False):
    state: FileState
    runs: list[Found] = []
    crash: Found | None = None  # that names no benchmark
    blank: Found | None = None  # an empty or unreadable file, as the failure that it would be in the place of a result


def printable(path: str) -> str:
    """File names need not be UTF-8, but JSON must."""
    return path if path.isascii() else path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _note_blank(entry: Entry, reading: Reading, now: datetime) -> bool:
    """Give an empty or unreadable file the crash that it may stand for, once no benchmark can still be writing it."""
    if entry.skipped or not reading.lasting or reading.crash or (entry.size and not reading.problem):
        return False
    if now.timestamp() - entry.mtime < hung_after(0):
        reading.lasting = False
        return False
    error = f"its file cannot be read: {reading.problem}" if reading.problem else "its file is empty"
    reading.crash = Run("", status="failed", error=error, full=False, text=b"blank", first_line=1)
    reading.bytes_read, reading.digest = 0, digest_of_start(BytesIO(), 0)
    return True


class Observer:
    def __init__(
        self,
        scratch: Scratch,
        naming: Naming,
        readers: Readers,
        ingest_id: str | None,
        dag_id: str | None,
        listed: Container[str] | None = None,
    ) -> None:
        self._scratch, self._naming, self._readers = scratch, naming, readers
        self._ingest_id, self._dag_id = ingest_id, dag_id
        self._root = make_id(printable(scratch.address).encode())[:8]
        self._sidecars = Sidecars(scratch, naming, None if scratch.is_local else listed)

    def observe(self, batch: Sequence[Entry]) -> list[FileResult]:
        # One step at a time over the whole batch, which is a sixth faster than one file at a time.
        readings = [self._read(entry) for entry in batch]
        now = datetime.now(UTC)
        return [self._result(entry, reading, now) for entry, reading in zip(batch, readings, strict=True)]

    def _read(self, entry: Entry) -> Reading:
        if entry.skipped or entry.problem:
            return Reading(skipped=entry.skipped, problem=entry.problem, lasting=not entry.problem)
        try:
            described = self._sidecars.above(entry.path)
            if described and described.is_running(datetime.now(UTC)):
                return Reading(skipped="its command is still running", lasting=False)
            folder, _, name = entry.path.rpartition("/")
            if described and name == SIDECAR:
                beside = (one for one in Scratch(self._scratch.root, folder).entries() if one.path != entry.path)
                return described.reading(map(self._read, beside))
            with self._scratch.open(entry.path) as file:
                reading = read_content(file, entry.size, self._readers)
            if reading.runs and reading.runs[0].benchmark == "aiperf":
                reason = why_no_run(self._scratch, entry.path)
                return Reading(skipped=reason) if reason else reading
            return reading
        except UnreadableError as error:  # Without their sidecar, the runs would join the wrong series.
            return Reading(problem=str(error), lasting=False)
        except FileNotFoundError:
            return Reading(skipped="vanished during the scan", lasting=False)
        except OSError as error:
            if not self._scratch.is_local and not isinstance(error, PermissionError):
                raise  # The object store is in trouble, not this file, and a retry of the task may mend it.
            return Reading(problem=error.strerror or str(error), lasting=False)

    def _result(self, entry: Entry, reading: Reading, now: datetime) -> FileResult:
        is_blank = not reading.runs and _note_blank(entry, reading, now)
        described = self._sidecars.above(entry.path) if reading.runs or reading.crash else None
        sidecar, naming = (described.sidecar, described.naming) if described else (_NO_SIDECAR, self._naming)
        if sidecar.exit_status is not None:
            reading.may_be_cut, reading.crash = False, None  # The sidecar tells how it ended.
        if reading.may_be_cut and self._ingest_id and abs(now.timestamp() - entry.mtime) < _STILL_WRITING_SECONDS:
            reading.runs.pop()
            reading.problem = "its last row has no line end and may still be being written: a later scan will read it"
            reading.lasting = False
        outcome: Outcome = "skipped" if reading.skipped else "unreadable" if reading.problem else "read"
        state = FileState(entry.signature, outcome, reading.skipped or reading.problem, reading.lasting)
        if not (runs := reading.runs or ([reading.crash] if reading.crash else [])):
            return FileResult(state)
        if len(runs) > 1:
            runs.sort(key=lambda run: run.line)
            mark_sweep_points(runs)
        path = printable(entry.path)
        facts, found = naming.facts(path), []
        is_crash, runs[:] = not reading.runs, runs[::-1]
        for place in range(len(runs)):
            run = runs.pop()  # A file may have a hundred thousand, and each is far smaller once it is encoded.
            run.time = sidecar.time_of(run)
            observation = self._observation(run, place, path, naming, facts, *self._time(run, facts, entry.mtime, now))
            if reading.digest and (run.unfinished or not run.full):
                start = run.first_line if run.form == "console" else run.first_line or -place - 1
                text = make_id(run.text)[:12]
                observation.extent = Extent(start, reading.bytes_read, reading.digest, entry.mtime, self._root, text)
            found.append(Found.of(observation, observation.extent.first_line if observation.extent else run.first_line))
        if is_blank:
            return FileResult(state, blank=found[0])
        return FileResult(state, crash=found[0]) if is_crash else FileResult(state, found)

    def _observation(
        self, run: Run, place: int, path: str, naming: Naming, facts: PathFacts, time: datetime, dated_by: DatedBy
    ) -> Observation:
        identity = run.text
        if not run.full:
            # A list in JSON has all its runs on one line.
            position = run.line if run.form == "console" else place
            identity += f"\0{path.removesuffix('.gz')}\0{position}".encode()
        context = facts.context | run.context | naming.context
        for key in run.dimensions.keys() & facts.dimensions.keys():
            if run.dimensions[key] != facts.dimensions[key]:
                context[f"reported_{key}"] = run.dimensions[key]
        dimensions = run.dimensions | facts.dimensions
        for key in naming.context:
            dimensions.pop(key, None)
        for key in naming.fallback:
            if key not in dimensions:
                context.setdefault(key, naming.fallback[key])
        return Observation(
            schema=SCHEMA,
            id=make_id(identity),
            benchmark=run.benchmark,
            status=run.status,
            time=time,
            dated_by=dated_by,
            dimensions=dimensions,
            context=context,
            metrics=run.metrics,
            source=Source(path, run.line, self._ingest_id, self._dag_id),
            error=run.error,
            form=run.form,
            fingerprint=run.fingerprint,
            labels=naming.keys,
            path_labels=facts.path_labels,
        )

    def _time(self, run: Run, facts: PathFacts, mtime: float, now: datetime) -> tuple[datetime, DatedBy]:
        """Take the first time that can be true. A run from the future would be the newest for as long."""
        latest = now + CLOCK_SLACK
        # Before 2000 it is a clock that was never set, or a placeholder.
        if run.time and 2000 <= run.time.year <= now.year + 1 and (stated := self._naming.utc(run.time)) <= latest:
            return stated, "file"
        written = datetime.fromtimestamp(int(mtime), UTC) if 0 <= mtime <= latest.timestamp() else None
        if facts.time and (named := self._naming.utc(facts.time)) <= latest:
            # A path that gives only the day cannot say whether a crash came before or after that day's success.
            if written and facts.time.time() == _MIDNIGHT and named <= written < named + _DAY:
                return written, "path"
            return named, "path"
        return (written, "mtime") if written else (now.replace(microsecond=0), "ingest")
