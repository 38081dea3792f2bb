"""What a check returns. Every type here goes to JSON and back with msgspec."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from math import inf, log
from typing import Literal, get_args

from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.gate.outcomes import Bisection
from benchtrail.model.columns import RunRef
from benchtrail.model.text import first_few

Verdict = Literal["failing", "regressed", "stale", "suspect", "too few runs", "improved", "stable", "retired"]
Kind = Literal["failing", "flaky", "regression", "limit", "stale", "suspect", "workload"]

_MOVES_BY_RUNS = 3
SHORTEST_ID = 6  # characters by which a run, series or incident may be named

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # worst first
KINDS: tuple[Kind, ...] = get_args(Kind)
GATING: tuple[Kind, ...] = ("failing", "flaky", "regression", "limit", "stale")  # The others fail nothing.


class Shift(Struct, frozen=True):
    """How one metric moved."""

    metric: str
    before: float
    after: float
    size: float | None  # after / before - 1, or None from a level of zero
    at_first: float | None = None  # the size before it partly recovered

    @property
    def harm(self) -> float:
        """How far it moved, on a scale where halving a rate equals doubling a time."""
        return abs(log(self.after / self.before)) if self.after * self.before > 0 else inf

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
    shifts: list[Shift] = []  # the worst first
    context: list[ContextChange] = []  # between `previous` and `first`
    cause: ContextChange | None = None  # the first of those that is neither a commit nor always changing
    commits: tuple[str, ...] = ()  # of the runs around it, which tell one repository from another
    window: tuple[datetime, datetime] | None = None  # of an uncertain start: last surely good, first surely bad
    error: str | None = None  # of a failure
    population: dict[str, str] = {}  # where the runs of a series are judged apart: which of them
    gradual: bool = False
    last_step: datetime | None = None  # of a creep that has taken several
    text: str = ""  # all of it, in a sentence
    accepted: Acceptance | None = None

    @property
    def harm(self) -> float:
        return max((shift.harm for shift in self.shifts), default=0)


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


class Member(Struct):
    series: SeriesVerdict
    finding: Finding
    event: Event


class Incident(Struct, kw_only=True):
    """The open findings of one kind that began together."""

    id: str
    kind: Kind
    title: str
    subject: str  # the start of the title: which series
    since: datetime  # the first bad run, or of a silence the last run
    metric: str | None  # that which was harmed most, in any series
    size: float | None
    context: list[ContextChange]  # the narrowest changes that fit all its series
    unmoved: list[str]  # like series that stayed as they were
    members: list[Member]  # worst first
    outcome: Bisection | None = None  # of the newest experiment on it


class Check(Struct, kw_only=True):
    series: list[SeriesVerdict]  # worst first
    incidents: list[Incident] = []  # the open ones, worst first

    def counts(self) -> dict[str, int]:
        counts = Counter(series.verdict for series in self.series)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    def incident(self, id_: str) -> Incident | None:
        """Return the open incident whose id starts so."""
        return next((one for one in self.incidents if len(id_) >= SHORTEST_ID and one.id.startswith(id_)), None)

    def require_incident(self, id_: str) -> Incident:
        if not (found := self.incident(id_)):
            others = first_few([one.id for one in self.incidents], 10)
            raise BenchtrailError(
                f"no open incident has the id {id_!r}: {f'there are {others}' if others else 'there is none'}"
            )
        return found

    def open_findings(self) -> Iterator[tuple[SeriesVerdict, Finding]]:
        return ((series, finding) for series in self.series for finding in series.findings if finding.open)


class SeenEvents(Struct, frozen=True):
    """What was known of a finding when someone accepted it, or a task reported it."""

    firsts: tuple[datetime, ...]  # of its events
    through: datetime  # the newest run then

    def covered(self, events: list[Event]) -> list[Event]:
        """Return those of today's events that were seen then. Later runs can move a start, so the nearest counts."""
        others = [event for event in events if (event.last_step or event.first.time) <= self.through]
        meant = []
        for first in self.firsts:
            near = [event for event in others if self._could_be(first, event)]
            # A creep is cut into steps anew at every check.
            meant += [event for event in near if event.gradual]
            meant += sorted((e for e in near if not e.gradual), key=lambda event: abs(event.first.time - first))[:1]
            others = [event for event in others if event not in meant]
        return meant

    def _could_be(self, first: datetime, event: Event) -> bool:
        """Another step must not inherit the acceptance of one that has since recovered."""
        if not event.previous:
            return True
        start, end = event.window or (event.previous.time, event.first.time)
        is_unsure = event.window or event.gradual
        slack = self.through - first if is_unsure else _MOVES_BY_RUNS * (event.first.time - event.previous.time)
        return start - slack <= first <= end + slack
