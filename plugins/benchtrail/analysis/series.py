"""The runs of one series, as columns."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import compress
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from benchtrail.analysis.partition import Floats
from benchtrail.gate.findings import ContextChange, Event, Run
from benchtrail.model.record import Status, make_id

RECENT_RUNS = 5  # A metric that none of these has is no longer measured.

# These differ from every run to the next, and explain nothing.
_OCCASION_KEYS = frozenset({"occasion", "date", "time", "job", "run"})
_TELLING_KEYS = {"version": 0, "commit": 1}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_decode_context = msgspec.json.Decoder(dict[str, str]).decode


def series_id(benchmark: str, dimensions: dict[str, str]) -> str:
    return make_id(msgspec.json.encode([benchmark, dimensions], order="sorted"))[:12]


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


class Row(NamedTuple):
    """A run less its figures. Rows sort in the order of the history."""

    microseconds: int  # since 1970, UTC
    path: str
    line: int
    id: str
    context: str  # JSON

    @classmethod
    def unpack(cls, microseconds: int, packed: str) -> Self:
        path, line, id_, context = packed.rsplit("\n", 3)
        return cls(microseconds, path, int(line), id_, context)

    def run(self) -> Run:
        return Run(self.id, moment(self.microseconds), self.path)


class Setback(NamedTuple):
    """A run that did not complete."""

    row: Row
    status: Status
    error: str | None


class Series(msgspec.Struct, kw_only=True):
    """The columns hold the complete runs, oldest first."""

    benchmark: str
    dimensions: dict[str, str]
    times: NDArray[np.int64]  # microseconds
    packed: Sequence[str]  # the rest of each Row, one field a line: few are ever looked at
    metrics: dict[str, Floats]  # NaN where a run did not measure one
    setbacks: Sequence[Setback] = ()  # since the newest complete run, with crashes that print fewer settings

    def __len__(self) -> int:
        return len(self.times)

    def row(self, index: int) -> Row:
        return Row.unpack(int(self.times[index]), self.packed[index])

    def only(self, wanted: NDArray[np.bool_]) -> Self:
        if wanted.all():
            return self
        return msgspec.structs.replace(
            self,
            times=self.times[wanted],
            packed=list(compress(self.packed, wanted)),
            metrics={name: values[wanted] for name, values in self.metrics.items()},
        )

    def event_at(self, index: int) -> Event:
        return event_between(self.row(index - 1) if index else None, self.row(index))


def event_between(previous: Row | None, first: Row) -> Event:
    if previous is None:
        return Event(first=first.run())
    return Event(first=first.run(), previous=previous.run(), context=context_changes(previous, first))


def context_changes(earlier: Row, later: Row) -> list[ContextChange]:
    if earlier.context == later.context:
        return []
    before, after = _decode_context(earlier.context), _decode_context(later.context)
    changes = [
        ContextChange(key, before.get(key), after.get(key))
        for key in (before.keys() | after.keys()) - _OCCASION_KEYS
        if before.get(key) != after.get(key)
    ]
    # A setting that only one side prints is more often a new report format than a cause.
    return sorted(changes, key=lambda c: (None in (c.before, c.after), _TELLING_KEYS.get(c.key, 2), c.key))
