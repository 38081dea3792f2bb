"""What all the statistics share: pushing, merging, and a state that travels as JSON.

An object holds what was pushed into it, and one part for each source that was merged into it. Parts keep their
source's name through any number of merges, so whatever arrives twice, by whatever route, counts once.
"""

import os
import time
from array import array
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from typing import Any, ClassVar, Generic, Self, SupportsFloat, TypeVar

import msgspec

from benchtrail.errors import BenchtrailError

Result = TypeVar("Result")

_VERSION = 1
_BUFFERED = 1024


class Part(msgspec.Struct, frozen=True):
    values: list[float]  # what stands for the values pushed
    count: int  # how many numbers that is
    pushes: int
    started: float  # wall clock
    ended: float


class _State(msgspec.Struct):
    version: int
    kind: str
    settings: dict[str, Any]
    source: str
    generation: int
    parts: dict[str, Part]


class Stats(Generic[Result]):
    """NaN is skipped, though it takes a place in a window. With no number to go by, the result is NaN.

    :param window: Keep only this many of the newest values of each source.
    :param source: A name, such as a task's. Of two objects with one name, the later replaces the earlier in a merge.
    :param started: With `ended`, the Unix times of the work. Default: from creation until the state is taken.
    """

    kind: ClassVar[str]
    _merged: dict[str, Part]
    _latest: dict[str, Part]  # of the last merge

    def __init__(
        self,
        window: int | None = None,
        *,
        source: str | None = None,
        started: float | None = None,
        ended: float | None = None,
    ) -> None:
        if window is not None and (not isinstance(window, int) or window < 1):
            raise BenchtrailError(f"a window is a whole number above 0, or None, not {window!r}")
        self.window = window
        self._source, self._generation = source or os.urandom(12).hex(), 0
        self._restart(started, ended)

    def push(self, value: SupportsFloat) -> None:
        # The array takes whatever has `__float__`, and raises TypeError for text, None and vectors.
        self._values.append(value)  # type: ignore[arg-type]
        if len(self._values) > self._full:
            self._settle()

    def peek(self, *, latest_merged_only: bool = False) -> Result:
        return self._result(list((self._latest if latest_merged_only else self._parts()).values()))

    def reduce(self) -> Result:
        """Return the result, and start afresh."""
        return self.drain().peek()

    def drain(self) -> Self:
        """Return everything held, as an object to merge into a parent, and start afresh."""
        drained = type(self)(**self._settings())
        drained._merged = self._parts()
        self._generation += 1
        self._restart(None, None)
        return drained

    def merge(self, others: Iterable[Self]) -> None:
        """Take in what others hold, and leave them as they are."""
        latest: dict[str, Part] = {}
        for other in others:
            if type(other) is not type(self):
                raise TypeError(f"cannot merge {type(other).__name__} into {type(self).__name__}")
            if other._settings() != self._settings():
                raise BenchtrailError(f"cannot merge {other._settings()} into {self._settings()}")
            _keep_later(latest, other._parts())
        latest.pop(self._own_name, None)  # Nothing knows more of this object's pushes than it does.
        _keep_later(self._merged, latest)
        self._latest = latest

    def __len__(self) -> int:
        """How many values are stored, which without a window is not how many were pushed."""
        return sum(len(part.values) for part in self._parts().values())

    def to_state(self) -> dict[str, Any]:
        """Return strict JSON, in which NaN and the infinities are text."""
        state = _State(_VERSION, self.kind, self._settings(), self._source, self._generation, self._parts())
        plain: dict[str, Any] = msgspec.to_builtins(state)
        for part in plain["parts"].values():
            part["values"] = [value if isfinite(value) else str(value) for value in part["values"]]
        return plain

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        try:
            read = msgspec.convert(state, _State, strict=False)
        except msgspec.ValidationError as error:
            raise BenchtrailError(f"this is no state of a statistic: {error}") from error
        if (read.kind, read.version) != (cls.kind, _VERSION):
            raise BenchtrailError(f"expected a {cls.kind} of version {_VERSION}, not a {read.kind} of {read.version}")
        stats = cls(**read.settings, source=read.source)
        stats._generation, stats._merged = read.generation, read.parts
        if own := read.parts.pop(stats._own_name, None):
            stats._values.extend(own.values)
            stats._settled = stats._restored = own
            stats._started = own.started
        return stats

    def _condense(self, numbers: list[float]) -> list[float]:
        """Return as few values as stand for these."""
        return numbers

    def _result(self, parts: Sequence[Part]) -> Result:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        return {"window": self.window}

    @property
    def _own_name(self) -> str:
        return f"{self._source}#{self._generation}"

    def _restart(self, started: float | None, ended: float | None) -> None:
        self._started, self._ended = time.time() if started is None else started, ended
        self._values, self._full = array("d"), _BUFFERED
        self._settled = Part([], 0, 0, self._started, self._started)
        self._restored: Part | None = None
        self._merged, self._latest = {}, {}

    def _settle(self) -> None:
        """Fold the newest pushes in. Doing so a thousand at a time is what makes a push cheap."""
        old, fresh = self._settled, self._values[len(self._settled.values) :]
        if self.window:
            values = self._values[-self.window :].tolist()
            count = len(without_nan(values))
        else:
            numbers = without_nan(fresh)
            values, count = self._condense(old.values + numbers), old.count + len(numbers)
        ended = time.time() if self._ended is None else self._ended
        self._settled = Part(values, count, old.pushes + len(fresh), self._started, ended)
        self._values, self._full = array("d", values), 2 * len(values) + _BUFFERED

    def _parts(self) -> dict[str, Part]:
        # The clock of a restored object stands still until it is pushed into again.
        if self._settled is not self._restored or len(self._values) > len(self._settled.values):
            self._settle()
        return self._merged | ({self._own_name: self._settled} if self._settled.pushes else {})


def _keep_later(held: dict[str, Part], arriving: Mapping[str, Part]) -> None:
    for name, part in arriving.items():
        if name not in held or (part.ended, part.pushes) > (held[name].ended, held[name].pushes):
            held[name] = part


def without_nan(values: Iterable[float]) -> list[float]:
    return [value for value in values if value == value]
