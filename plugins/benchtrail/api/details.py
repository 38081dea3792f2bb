"""Finds what an id names, and gathers what there is to say of it."""

import re
from collections.abc import Callable

from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import SHORTEST_ID, Check, Incident, SeriesVerdict
from benchtrail.model.record import Record
from benchtrail.model.selection import Selection
from benchtrail.model.series import series_id, series_title
from benchtrail.model.text import first_few
from benchtrail.store.history import History

NEWEST_RUNS = 10

_ANY_RUN = Selection(with_excluded=True)


class RunDetails(Struct, tag="run", tag_field="is"):
    run: Record
    series: dict[str, str]  # titles by id: its own, or those that a crash counts toward


class SeriesDetails(Struct, tag="series", tag_field="is"):
    id: str
    title: str
    verdict: SeriesVerdict | None  # None if the gate does not judge it, as when all its runs are excluded
    incidents: list[str]  # the ids of its open ones
    newest: list[Record]  # newest first


Details = RunDetails | SeriesDetails | Incident


def details_of(history: History, start: str, check: Callable[[], Check]) -> Details:
    """Take the first characters of an id. `check` is slow on a long history, and a run needs none."""
    if len(start) < SHORTEST_ID or not re.fullmatch(r"[\w.:-]+", start):
        raise BenchtrailError(f"{start!r} is no id: give at least its first {SHORTEST_ID} characters")
    runs = history.newest(_ANY_RUN.having("id", f"{start}*"), NEWEST_RUNS)
    runs = [run for run in runs if run.id == start] or runs
    series = [id_ for id_ in history.series if id_.startswith(start)]
    if len(found := [*(f"run {run.id}" for run in runs), *(f"series {id_}" for id_ in series)]) > 1:
        raise BenchtrailError(f"several ids start with {start}: {first_few(found)}")
    if runs:
        return _of_run(history, runs[0])
    if series:
        return _of_series(history, series[0], check())
    if incident := check().incident(start):
        return incident
    raise BenchtrailError(
        f"no run, series or open incident has an id that starts with {start}:"
        " `benchtrail series` and `benchtrail check` list them"
    )


def _of_run(history: History, run: Record) -> RunDetails:
    timelines = history.traced().owners.get(run.id, []) if run.status != "complete" else []
    owners = [(one.benchmark, one.dimensions) for one in timelines] or [(run.benchmark, run.dimensions)]
    return RunDetails(run, {series_id(*owner): series_title(*owner) for owner in owners})


def _of_series(history: History, id_: str, result: Check) -> SeriesDetails:
    stored = history.series[id_]
    return SeriesDetails(
        id_,
        series_title(stored.benchmark, stored.dimensions),
        verdict=next((one for one in result.series if one.id == id_), None),
        incidents=[one.id for one in result.incidents if any(member.series.id == id_ for member in one.members)],
        newest=history.newest(_ANY_RUN.having("series", id_), NEWEST_RUNS),
    )
