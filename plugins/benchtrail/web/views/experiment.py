"""The part of an incident's view that shows its bisection: each trial by revision, and the culprit."""

from typing import NamedTuple

from benchtrail.gate.outcomes import Bisection, TrialResult, outcomes_of
from benchtrail.web.charts import BOTTOM, LEFT, RIGHT, TOP, Scale, around
from benchtrail.web.index import Index

_MOST_TICKS = 8


class ExperimentChart(NamedTuple):
    outcome: Bisection
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    points: list[tuple[float, float, TrialResult]]  # Trials with no figure lie below the axis.
    step: float | None  # the place between the last good revision and the first bad one


def experiment_on(index: Index, incident: str) -> ExperimentChart | None:
    """It is read anew each time, since an outcome changes nothing in the history that the index is built from."""
    if not (outcome := outcomes_of(index.history.store, [incident]).get(incident)):
        return None
    x = Scale(0, outcome.revisions - 1, LEFT + 8, RIGHT - 8)
    y = around([trial.value for trial in outcome.trials if trial.value] or [1], BOTTOM, TOP)
    points = [(x(one.position), y(one.value) if one.value else BOTTOM + 8, one) for one in outcome.trials]
    beside = [own[0].position for part, own in outcome.by_revision() if part]
    ticks = [(x(at), str(at)) for at in range(0, outcome.revisions, outcome.revisions // _MOST_TICKS + 1)]
    return ExperimentChart(outcome, ticks, y.ticks(), points, x(sum(beside) / 2) if beside else None)
