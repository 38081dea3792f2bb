"""The lines of a store: observations of runs, and users' decisions about them."""

import io
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, TypeVar

import msgspec

from benchtrail.errors import StoreError
from benchtrail.files import AnyPath
from benchtrail.model.record import SCHEMA, Record
from benchtrail.model.redaction import without_secrets
from benchtrail.store.folder import matches_its_name

Line = TypeVar("Line")
Action = Literal["exclude", "accept", "relabel", "undo"]


class Extent(msgspec.Struct, omit_defaults=True, gc=False):
    """The file that a run was read from, as it was then: enough to tell an append, an overwrite and a move apart."""

    first_line: int
    size: int
    digest: str
    mtime: float | None = None
    root: str | None = None  # a hash of the scratch root's address
    text: str | None = None  # a hash of the run's own text
    moved_to: str | None = None


class Observation(Record, kw_only=True, omit_defaults=True, gc=False):
    """One reading of a run, with what the fold needs to choose among readings."""

    form: str = "console"
    fingerprint: str | None = None
    labels: tuple[str, ...] = ()  # the keys of dimensions and context that the user gave
    path_labels: tuple[str, ...] = ()  # and those that came from the path
    revision: int = 0
    # Of a run whose text does not identify it: one that may go on, a failure, or a short report.
    extent: Extent | None = msgspec.field(default=None, name="unfinished")

    def record(self) -> Record:
        return Record(**{name: getattr(self, name) for name in Record.__struct_fields__})


class Decision(msgspec.Struct, kw_only=True, omit_defaults=True):
    schema: int
    id: str
    action: Action
    time: datetime
    user: str
    reason: str
    runs: tuple[str, ...] = ()
    labels: dict[str, str | None] = {}  # of `relabel`; None removes one
    context: dict[str, str] = {}  # of `relabel`: labels that are context, whatever their keys
    finding: str | None = None  # the kind of finding that `accept` closes
    more: tuple[tuple[str, ...], ...] = ()  # of `accept`: like `runs`, for each further series
    undoes: str | None = None  # the id of the decision that `undo` takes back

    @property
    def effect(self) -> tuple[object, ...]:
        """What it does, whoever made it and why."""
        return self.action, self.runs, self.labels, self.context, self.finding, self.more, self.undoes


class _Versioned(msgspec.Struct):
    schema: int


_encode = msgspec.json.Encoder().encode


def to_line(record: Record) -> bytes:
    without_secrets(record)
    record.dimensions = dict(sorted(record.dimensions.items()))  # so that one series is one text
    return _encode(record) + b"\n"


def read_file(content: bytes, kind: type[Line], path: AnyPath) -> Iterator[Line]:
    """Read strictly, so that damage is named and never passed over."""
    version_of, decode = msgspec.json.Decoder(_Versioned).decode, msgspec.json.Decoder(kind).decode
    for number, line in enumerate(io.BytesIO(content), 1):
        try:
            if (schema := version_of(line).schema) != SCHEMA:
                found = f"{path}, line {number}, has schema {schema}"
                raise StoreError(f"{found}, and this release reads schema {SCHEMA}: upgrade benchtrail")
            yield decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StoreError(f"{path}, line {number}, is damaged: {error}") from error
    if not matches_its_name(content, path.name):
        raise StoreError(f"{path} is damaged: it has changed since it was written")


def check_file(content: bytes, kind: type[Line], path: AnyPath) -> int:
    """Return how many lines a sound file has."""
    # Store.add once wrote a NaN as null. It reads as not measured.
    return sum(1 for _ in read_file(content, _WithGaps if kind is Observation else kind, path))


class _WithGaps(Observation, kw_only=True):
    metrics: dict[str, float | None]  # type: ignore[assignment]
