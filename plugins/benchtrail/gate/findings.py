"""What a check returns. Every type here goes to JSON and back with msgspec."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from benchtrail.model.columns import RunRef

Verdict = Literal["failing", "regressed", "stale", "suspect", "too few runs", "improved", "stable", "retired"]
Kind = Literal["failing", "flaky", "regression", "limit", "stale", "suspect", "workload"]

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # worst first
KINDS: tuple[Kind, ...] = get_args(Kind)
GATING: tuple[Kind, ...] = ("failing", "flaky", "regression", "limit", "stale")  # The others fail nothing.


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

    first: RunRef  # the first run that shows it: of a regression, the first bad run. Of a silence, the last one heard.
    previous: RunRef | None = None  # the last good run
    shifts: list[Shift] = []  # the plainest first
    context: list[ContextChange] = []  # between `previous` and `first`
    population: dict[str, str] = {}  # where the runs of a series are judged apart: which of them
    gradual: bool = False
    last_step: datetime | None = None  # of a creep that has taken several
    text: str = ""  # all of it, in a sentence
    accepted: Acceptance | None = None


class Finding(Struct, kw_only=True):
    """A series and a kind. It has an event for each step by which it got worse, oldest first."""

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
    runs: int  # the complete runs that were judged, with those of series whose place it has taken
    newest: RunRef  # the newest complete run, if there is one
    findings: list[Finding] = []
    changes: list[PastChange] = []  # oldest first
    successor: str | None = None  # the id of the series that has taken its place


class Check(Struct, kw_only=True):
    series: list[SeriesVerdict]  # worst first

    def counts(self) -> dict[str, int]:
        counts = Counter(series.verdict for series in self.series)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    def open_findings(self) -> Iterator[tuple[SeriesVerdict, Finding]]:
        return ((series, finding) for series in self.series for finding in series.findings if finding.open)


class SeenEvents(Struct, frozen=True):
    """What was known of a finding when someone accepted it, or a task reported it."""

    firsts: tuple[datetime, ...]  # of its events
    through: datetime  # the newest run then

    @classmethod
    def of(cls, series: SeriesVerdict, finding: Finding) -> "SeenEvents":
        firsts = tuple(event.first.time for event in finding.events)
        return cls(firsts, max(series.newest.time, *firsts))

    def covered(self, events: list[Event]) -> list[Event]:
        """Return those of today's events that were seen then. Later runs can move a start, so the nearest counts."""
        others = [event for event in events if (event.last_step or event.first.time) <= self.through]
        meant = []
        for first in self.firsts[: len(others)]:
            distances = [abs(event.first.time - first) for event in others]
            meant.append(others.pop(distances.index(min(distances))))
        # A creep is cut into steps anew at every check.
        return meant + [event for event in others if event.gradual]
