"""The record: one run of one benchmark."""

from datetime import datetime
from hashlib import sha256
from typing import Literal

from msgspec import Struct

SCHEMA = 1

Status = Literal["complete", "partial", "failed", "incomplete"]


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
    error: str | None = None
    replaces: tuple[str, ...] = ()
    # The reason that a user gave. Only selections that ask for excluded runs hold any.
    excluded: str | None = None


def make_id(identity: bytes) -> str:
    return sha256(identity).hexdigest()[:32]


def series_title(benchmark: str, dimensions: dict[str, str]) -> str:
    """Spell a series for people: `trtllm-bench nightly/c64 model=llama tp=1`."""
    name = [dimensions["name"]] if "name" in dimensions else []
    settings = [f"{key}={value}" for key, value in sorted(dimensions.items()) if key != "name"]
    return " ".join([benchmark, *name, *settings])
