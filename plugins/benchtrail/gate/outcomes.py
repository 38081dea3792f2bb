"""What a bisection came to. One that was run for an incident is kept with it."""

from datetime import datetime
from itertools import groupby
from typing import Literal

import msgspec
from msgspec import Struct

from benchtrail.model.metrics import spoken
from benchtrail.model.text import counted, figure, percent, table
from benchtrail.store import Store
from benchtrail.store.folder import Folder


class TrialResult(Struct):
    revision: str
    position: int  # of the revision in the range
    value: float | None  # None if it gave no result
    error: str | None = None


class Bisection(Struct, kw_only=True):
    verdict: Literal["found", "not reproduced", "undecided"]
    confidence: float  # in the range from `last_good` to `first_bad`, or that the ends do not differ
    last_good: str | None = None
    first_bad: str | None = None
    subject: str | None = None  # of the first bad commit
    untested: list[str] = []  # revisions between the two: any of them may be the first bad one
    more_remains: bool = False  # The range has another step.
    series: str
    metric: str | None  # None for a crash
    before: float | None = None  # the median at `last_good`, or else at the good end
    after: float | None = None
    size: float | None = None  # after / before - 1
    reason: str | None = None  # why nothing was found, or the error of a crash
    revisions: int
    runs: int
    trials: list[TrialResult]  # in the order in which they ran
    experiment: str  # the name of the folder with their records
    incident: str | None = None
    variables: dict[str, str] = {}  # what the command was told of the incident's series
    ended: datetime

    def sentence(self) -> str:
        runs = counted(self.runs, "run")
        if self.verdict != "found":
            return f"{self.verdict} after {runs}: {self.reason}"
        culprit = f"{self.first_bad}{f' ({self.subject})' if self.subject else ''}"
        if self.untested:
            culprit += f" or {counted(len(self.untested), 'revision')} just before it that gave no result"
        effect = f"it fails: {self.reason}"
        if self.metric:
            effect = f"{spoken(self.metric)} {percent(self.size)} ({figure(self.before)} to {figure(self.after)})"
        more = "; more remains: the range has another step" if self.more_remains else ""
        return f"found {culprit}: {effect}; {min(self.confidence, 0.999):.1%} sure after {runs}{more}"

    def by_revision(self) -> list[tuple[str, list[TrialResult]]]:
        """Return each tried revision's trials, oldest revision first, after a word for its part in the outcome."""
        ordered = groupby(sorted(self.trials, key=lambda trial: trial.position), lambda trial: trial.revision)
        parts = {self.last_good: "last good", self.first_bad: "first bad"} if self.verdict == "found" else {}
        return [(parts.get(revision, ""), list(trials)) for revision, trials in ordered]


def evidence_lines(outcome: Bisection) -> list[str]:
    rows = [
        (str(own[0].position), own[0].revision, part, ", ".join(one.error or figure(one.value) for one in own))
        for part, own in outcome.by_revision()
    ]
    sentence = outcome.sentence()
    header = ["#", "revision", "", outcome.metric or "runs"]
    return [sentence[0].upper() + sentence[1:], f"Series: {outcome.series}", "", *table(header, rows)]


def attach(store: Store, outcome: Bisection) -> None:
    _folder(store, f".{outcome.incident}.json").publish(msgspec.json.encode(outcome))


def outcomes_of(store: Store, incidents: list[str]) -> dict[str, Bisection]:
    """Return the newest outcome of each of these incidents that has one."""
    folder = _folder(store, ".json")
    newest = {name.split(".")[-2]: name for name in folder.names()} if incidents else {}
    found = folder.read_derived([newest[id_] for id_ in incidents if id_ in newest], Bisection)
    return {str(outcome.incident): outcome for outcome in found.values()}


def _folder(store: Store, suffix: str) -> Folder:
    return Folder(store.path / "experiments" / "outcomes", suffix)
