"""The complete runs of one series as columns, which is how the gate and the charts read them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from benchtrail.model.record import Record
from benchtrail.model.series import moment, sitting_numbers
from benchtrail.model.timelines import Timeline

Floats: TypeAlias = NDArray[np.float64]

RECENT_RUNS = 5  # A metric that none of these has is no longer measured.

_decode_context = msgspec.json.Decoder(dict[str, str]).decode


class RunRef(msgspec.Struct, frozen=True):
    id: str
    time: datetime
    path: str

    @classmethod
    def of(cls, record: Record) -> "RunRef":
        return cls(record.id, record.time, record.source.path)


@dataclass(kw_only=True)
class Series:
    """The runs come oldest first, and start with those of the series whose place this one has taken."""

    timeline: Timeline  # of the same runs, with the failures that count toward them
    rows: Sequence[tuple[str, str, str, dict[str, str]]]  # id, path, context as JSON, dimensions
    metrics: dict[str, Floats]  # NaN where a run did not measure one
    predecessors: "list[Series]" = field(default_factory=list)  # each with its own runs alone

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def times(self) -> Floats:
        return np.array(self.timeline.times, np.float64)

    @cached_property
    def sittings(self) -> list[int]:
        return sitting_numbers(self.timeline.times)

    def run(self, index: int) -> RunRef:
        return RunRef(self.rows[index][0], moment(self.timeline.times[index]), self.rows[index][1])

    def context(self, index: int) -> dict[str, str]:
        return _decode_context(self.rows[index][2])

    def settings(self, index: int) -> dict[str, str]:
        """All that a run states. Its dimensions differ from the next run's where one series gave way to another."""
        return self.context(index) | self.rows[index][3]

    def only(self, wanted: NDArray[np.bool_]) -> Self:
        if wanted.all():
            return self
        return replace(
            self,
            timeline=replace(self.timeline, times=self.times[wanted].tolist()),
            rows=[self.rows[index] for index in np.flatnonzero(wanted).tolist()],
            metrics={name: values[wanted] for name, values in self.metrics.items()},
        )
