"""Runs one benchmark into a folder, with a sidecar that says how it went."""

import os
import shutil
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.experiments.process import STDERR, STDOUT, TIME_LIMIT, checked_command, execute, seconds_of
from benchtrail.experiments.revisions import Repository
from benchtrail.files import Location, as_path, publishing
from benchtrail.ingest.pipeline import ingest
from benchtrail.ingest.sidecars import Sidecar
from benchtrail.model.labels import Labels, parse_labels
from benchtrail.model.naming import SIDECAR
from benchtrail.model.record import CLOCK_SLACK, COMMAND, Record
from benchtrail.model.redaction import is_secret_label, redact, shorten
from benchtrail.readers.registry import load_readers
from benchtrail.scratch import Scratch
from benchtrail.store import Store
from benchtrail.store.folder import name_at

_TIMED_OUT, _NOT_STARTED, _INTERRUPTED = 124, 127, 130  # as `timeout` and shells report them
# All that is ever taken from the environment. Of each, the first that is set counts.
_VARIABLES = {
    "job": ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "GITHUB_RUN_ID", "CI_JOB_ID", "BUILDKITE_JOB_ID"),
    "commit": ("GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT"),
}
_GPU_QUERY = ("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")


class Ran(Struct):
    folder: str
    exit_status: int
    records: list[Record]  # as an ingest will read them
    error: str | None  # why it is a failed run, if it is


def run(
    command: Sequence[str],
    out: Location,
    *,
    labels: Labels = None,
    context: Labels = None,
    time_limit: str | timedelta = TIME_LIMIT,
    mappings: Sequence[Location] = (),
    variables: Mapping[str, str] | None = None,
) -> Ran:
    """Run a benchmark in a new folder below `out`, which is named after the time.

    :param variables: Added to the command's environment.
    """
    if not isinstance(parent := as_path(out), Path):
        raise BenchtrailError(f"a command cannot write to {out}: give a local or mounted folder")
    sidecar = Sidecar(labels=_without_secrets(labels), context=_without_secrets(context), machine=_machine())
    folder = parent.absolute() / name_at(datetime.now(UTC))
    return run_in(folder, command, sidecar, {**os.environ, **(variables or {})}, None, time_limit, mappings)


def run_in(
    folder: Path,
    command: Sequence[str],
    sidecar: Sidecar,
    environment: Mapping[str, str],
    cwd: Path | None,
    time_limit: str | timedelta,
    mappings: Sequence[Location],
) -> Ran:
    command, seconds, readers = checked_command(command), seconds_of(time_limit), load_readers(mappings)
    (out := folder / "out").mkdir(parents=True)
    # Written first, so that a run whose machine dies is still a failed run, and no ingest reads half of one.
    sidecar.started = datetime.now(UTC)
    sidecar.deadline = sidecar.started + timedelta(seconds=seconds) + CLOCK_SLACK
    _write(sidecar, folder)
    status: int | None
    status, sidecar.error = _INTERRUPTED, "the command was interrupted"
    try:
        status = execute(command, folder, {**environment, "BENCHTRAIL_OUT": str(out)}, cwd, seconds)
        sidecar.error = f"the command was ended at its time limit of {time_limit}" if status is None else None
    except BenchtrailError as error:
        status, sidecar.error = _NOT_STARTED, redact(str(error))
        raise
    finally:
        sidecar.ended, sidecar.exit_status = datetime.now(UTC), _TIMED_OUT if status is None else status
        _write(sidecar, folder)
    with TemporaryDirectory(prefix="benchtrail-") as temporary:
        ingest(Scratch(folder), store := Store(temporary), readers=readers)
        records = list(store.records())
    failures = [record for record in records if record.status != "complete"]
    cause = (failures[-1].error or "a run never finished") if failures else None
    if failures and failures[-1].benchmark == COMMAND and (said := _last_line(folder)) not in (cause or ""):
        cause = f"{cause} (its last line: {said})"
    return Ran(str(folder), sidecar.exit_status, records, cause)


def current_commit() -> str | None:
    return _from_environment("commit") or Repository(".").find("HEAD")


def _write(sidecar: Sidecar, folder: Path) -> None:
    with publishing(folder / SIDECAR) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(sidecar)) + b"\n")


def _without_secrets(labels: Labels) -> dict[str, str | int | float]:
    return {key: redact(value) for key, value in parse_labels(labels).items() if not is_secret_label(key, value)}


def _machine() -> dict[str, str]:
    facts = {"host": socket.gethostname(), "job": _from_environment("job"), "commit": current_commit()}
    if shutil.which(_GPU_QUERY[0]):
        with suppress(subprocess.SubprocessError):  # A broken driver is for the benchmark to find.
            answer = subprocess.run(_GPU_QUERY, capture_output=True, text=True, timeout=30, check=True).stdout
            facts["gpu"], _, facts["driver"] = answer.partition("\n")[0].rpartition(", ")
    return {key: value for key, value in facts.items() if value}


def _from_environment(key: str) -> str | None:
    return next(filter(None, map(os.environ.get, _VARIABLES[key])), None)


def _last_line(folder: Path) -> str:
    for log in (folder / STDERR, folder / STDOUT):
        with log.open("rb") as file:
            file.seek(max(log.stat().st_size - 8192, 0))
            if lines := file.read().decode(errors="replace").strip().splitlines():
                return shorten(lines[-1], 200)
    return ""
