"""A sidecar file says how the benchmark in its folder was run, and how it ended. `benchtrail run` writes one."""

from collections.abc import Container, Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from io import BytesIO
from typing import NamedTuple

import msgspec
from msgspec import Struct

from benchtrail.errors import UnreadableError
from benchtrail.model.labels import parse_labels
from benchtrail.model.naming import SIDECAR, Naming
from benchtrail.model.record import COMMAND
from benchtrail.readers.content import Reading, digest_of_start
from benchtrail.readers.core.run import Run
from benchtrail.scratch import Scratch

_MOST_BYTES = 1 << 16


class Sidecar(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    labels: dict[str, str | int | float] = {}
    context: dict[str, str | int | float] = {}  # labels that never start a new series
    machine: dict[str, str] = {}  # context that counts only where nothing else states the key
    started: datetime | None = None
    deadline: datetime | None = None  # Until then, a command with no exit status is still running.
    ended: datetime | None = None
    exit_status: int | None = None
    error: str | None = None

    @property
    def is_unfinished(self) -> bool:
        return bool(self.deadline) and self.exit_status is None

    def time_of(self, run: Run) -> datetime | None:
        """A failure comes after all that the command completed, so that no success can seem to have ended it."""
        if run.status == "complete":
            return self.started or self.ended or run.time
        return end + timedelta(milliseconds=1) if (end := self.ended or self.started) else run.time

    @property
    def trouble(self) -> str | None:
        if self.is_unfinished:
            return "the command never finished"
        return self.error or (f"the command exited with {self.exit_status}" if self.exit_status else None)


class Described(NamedTuple):
    """A sidecar, and how it names the runs in its folder."""

    sidecar: Sidecar
    naming: Naming
    text: bytes

    def is_running(self, now: datetime) -> bool:
        return self.sidecar.is_unfinished and now < self.naming.utc(self.sidecar.deadline or now)

    def reading(self, beside: Iterable[Reading]) -> Reading:
        """Return a failed run if the command died or wrote nothing, unless a log already tells of that."""
        sidecar, cause = self.sidecar, None
        if not sidecar.trouble and sidecar.exit_status is None:
            return Reading()
        told = ("failed",) if sidecar.trouble else ("failed", "partial", "complete")
        for reading in beside:
            if any(run.status in told for run in reading.runs):
                return Reading()
            cause = reading.crash.error if reading.crash else cause or reading.problem
        error = ": ".join(filter(None, [sidecar.trouble or "the command wrote no result", cause]))
        text, is_dated = self.text, bool(sidecar.ended or sidecar.started)
        # One that states no time reads the same night after night, and is told apart as a crash is.
        run = Run(COMMAND, status="failed", error=error, full=is_dated, text=text, form="json")
        return Reading([run], bytes_read=len(text), digest=digest_of_start(BytesIO(text), len(text)))


class Sidecars:
    """Each is looked for by name, since a scan may list only a part of a folder."""

    def __init__(self, scratch: Scratch, naming: Naming, listed: Container[str] | None = None) -> None:
        """`listed` are the paths of a scan. They spare an object store two requests for each folder."""
        self._scratch, self._naming, self._listed = scratch, naming, listed
        self._in = lru_cache(maxsize=4096)(self._nearest)

    def above(self, path: str) -> Described | None:
        """Return the nearest sidecar in the folder of a file, or above it."""
        return self._in(path.rpartition("/")[0])

    def _nearest(self, folder: str) -> Described | None:
        path = f"{folder}/{SIDECAR}".lstrip("/")
        try:
            if self._listed is not None and self._scratch.covers(path) and path not in self._listed:
                raise FileNotFoundError(path)
            with self._scratch.open(path) as file:
                text = file.read(_MOST_BYTES)
            sidecar = msgspec.json.decode(text.decode("utf-8-sig"), type=Sidecar, strict=False)
        except FileNotFoundError:
            return self.above(folder) if folder else None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UnreadableError(f"the sidecar {path} is not valid: {error}") from None
        labels, context = parse_labels(sidecar.labels), parse_labels(sidecar.context)
        return Described(sidecar, self._naming.over(labels, context, sidecar.machine), text)
