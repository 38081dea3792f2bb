"""The lines of a store: observations of runs, and users' decisions about them."""

from datetime import datetime
from typing import Literal

import msgspec

from benchtrail.model.record import Record
from benchtrail.model.redaction import without_secrets


class Unfinished(msgspec.Struct, gc=False):
    """What had been read of a file that may still grow: enough to tell an append from an overwrite."""

    first_line: int
    size: int
    digest: str


class Observation(Record, kw_only=True, omit_defaults=True, gc=False):
    """One reading of a run, with what the fold needs to choose among readings."""

    form: str = "console"
    fingerprint: str | None = None
    dated_by: Literal["file", "path", "mtime"] = "file"
    labels: tuple[str, ...] = ()  # the keys of dimensions and context that the user gave
    path_labels: tuple[str, ...] = ()  # and those that came from the path
    revision: int = 0
    unfinished: Unfinished | None = None

    def record(self) -> Record:
        return Record(**{name: getattr(self, name) for name in Record.__struct_fields__})


class Decision(msgspec.Struct, kw_only=True, omit_defaults=True):
    schema: int
    id: str
    action: Literal["exclude", "accept", "relabel", "undo"]
    time: datetime
    user: str
    reason: str
    runs: tuple[str, ...] = ()
    labels: dict[str, str | None] = {}  # of `relabel`; None removes a dimension
    finding: str | None = None  # the kind of finding that `accept` closes
    undoes: str | None = None  # the id of the decision that `undo` takes back


_encode = msgspec.json.Encoder().encode


def to_line(record: Record) -> bytes:
    without_secrets(record)
    # The fold takes equal text for the same series.
    record.dimensions = dict(sorted(record.dimensions.items()))
    return _encode(record) + b"\n"
