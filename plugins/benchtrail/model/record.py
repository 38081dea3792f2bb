"""The record: one run of one benchmark."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256
from math import isfinite
from typing import Literal

import msgspec
from msgspec import Struct

from benchtrail.errors import BenchtrailError

SCHEMA = 1
TUNING_MERGE = "tuning-merge"  # the benchmark of records that describe a merge, and are never judged
COMMAND = "command"  # the benchmark of a failure that only a sidecar tells of. Its name is that of a folder.
# A run cannot be later than its ingest, but two clocks may disagree by this much.
CLOCK_SLACK = timedelta(minutes=5)

Status = Literal["complete", "partial", "failed", "incomplete"]
# Where a time comes from. All but the first are guesses.
DatedBy = Literal["file", "path", "mtime", "ingest"]


class Source(Struct, omit_defaults=True, gc=False):
    path: str
    line: int
    ingest: str | None = None  # the Airflow run id, or the time of the command
    dag: str | None = None  # run ids repeat from one DAG to another


class Record(Struct, kw_only=True, omit_defaults=True, gc=False):
    schema: int
    id: str
    benchmark: str
    status: Status
    time: datetime
    dimensions: dict[str, str]
    context: dict[str, str]
    metrics: dict[str, float]
    source: Source
    dated_by: DatedBy = "file"
    error: str | None = None
    replaces: tuple[str, ...] = ()
    # The reason that a user gave. Only selections that ask for excluded runs hold any.
    excluded: str | None = None


def make_id(identity: bytes) -> str:
    return sha256(identity).hexdigest()[:32]


def validated(record: Record) -> Record:
    """Return a copy that is safe to store, with its time in UTC. One bad line would break every later read."""
    try:
        fields = msgspec.structs.asdict(record)
        fields["metrics"] = {name: _finite(name, value) for name, value in record.metrics.items()}
        if not record.time.tzinfo:
            raise ValueError("its time has no zone")
        fields["time"] = record.time.astimezone(UTC)
        if record.schema != SCHEMA or not (record.id and record.benchmark):
            raise ValueError(f"it needs schema {SCHEMA}, an id and a benchmark")
        return msgspec.json.decode(msgspec.json.encode(fields), type=type(record))
    except (ValueError, TypeError, AttributeError, OverflowError, msgspec.MsgspecError) as error:
        raise BenchtrailError(f"the record {getattr(record, 'id', record)!r} cannot be stored: {error}") from error


def _finite(name: str, value: float) -> float:
    if isinstance(value, str) or not isfinite(value):
        raise ValueError(f"{name} is {value!r}: leave out what was not measured")
    return float(value)
