"""What a check returns. Every type here goes to JSON and back with msgspec."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

Verdict = Literal["failing", "regressed", "stale", "too few runs", "improved", "stable"]
Kind = Literal["failing", "regression", "limit", "stale", "suspect", "workload"]

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # worst first
KINDS: tuple[Kind, ...] = get_args(Kind)
GATING: tuple[Kind, ...] = ("failing", "regression", "limit", "stale")  # The others are shown, and fail nothing.


class Run(Struct, frozen=True):
    id: str
    time: datetime
    path: str


class Shift(Struct, frozen=True):
    """How one metric moved."""

    metric: str
    before: float
    after: float
    size: float | None  # after / before - 1, or None from a level of zero

    @classmethod
    def between(cls, metric: str, before: float, after: float) -> "Shift":
        return cls(metric, before, after, (after - before) / abs(before) if before else None)


class ContextChange(Struct, frozen=True):
    key: str
    before: str | None
    after: str | None


class Acceptance(Struct, frozen=True):
    decision: str  # the id that `undo` takes
    user: str
    time: datetime
    reason: str


class Event(Struct, kw_only=True):
    """One thing that happened to a series, however many metrics show it."""

    first: Run  # the first run that shows it: of a regression, the first bad run. Of a silence, the last one heard.
    previous: Run | None = None  # the last good run
    shifts: list[Shift] = []  # the plainest first
    context: list[ContextChange] = []  # between `previous` and `first`
    gradual: bool = False
    last_step: datetime | None = None  # of a creep that has taken several
    text: str = ""  # all of it, in a sentence
    accepted: Acceptance | None = None


class Finding(Struct, kw_only=True):
    """A series and a kind. Only a regression can have several events: one for each step, oldest first."""

    kind: Kind
    events: list[Event]
    limit: str | None = None  # Each limit has a finding of its own.
    open: bool = False  # of a gating kind, with an event that nobody has accepted

    @property
    def name(self) -> str:
        return self.limit or self.kind


class PastChange(Struct):
    """A change of level anywhere in the history, as for a mark on a chart."""

    outcome: Literal["regression", "recovered", "improvement"]  # `recovered` is a regression that has closed
    event: Event


class SeriesVerdict(Struct, kw_only=True):
    id: str
    title: str
    benchmark: str
    dimensions: dict[str, str]
    verdict: Verdict
    runs: int  # the complete runs of the present workload, which are the ones judged
    newest: Run  # the newest complete run, if there is one
    findings: list[Finding] = []
    changes: list[PastChange] = []  # oldest first


class Check(Struct, kw_only=True):
    series: list[SeriesVerdict]  # worst first

    def counts(self) -> dict[str, int]:
        counts = Counter(series.verdict for series in self.series)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    def open_findings(self) -> Iterator[tuple[SeriesVerdict, Finding]]:
        return ((series, finding) for series in self.series for finding in series.findings if finding.open)


class Mark(Struct, frozen=True):
    """What was known of a finding when someone accepted it, or a task reported it."""

    firsts: tuple[datetime, ...]  # of its events
    through: datetime  # the newest run then

    @classmethod
    def of(cls, series: SeriesVerdict, finding: Finding) -> "Mark":
        firsts = tuple(event.first.time for event in finding.events)
        return cls(firsts, max(series.newest.time, *firsts))

    def covered(self, events: list[Event]) -> list[Event]:
        """Return the events that this meant. Later runs can move the start of one, so each takes the nearest."""
        others = [event for event in events if (event.last_step or event.first.time) <= self.through]
        meant = []
        for first in self.firsts[: len(others)]:
            distances = [abs(event.first.time - first) for event in others]
            meant.append(others.pop(distances.index(min(distances))))
        # A creep is cut into steps anew at every check.
        return meant + [event for event in others if event.gradual]
