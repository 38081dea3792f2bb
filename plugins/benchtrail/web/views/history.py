"""The views of the history: all series, one series, one run, and what one DAG run added."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import VERDICTS, Check, Event, SeriesVerdict
from benchtrail.model.metrics import HEADLINES, describe, headlines
from benchtrail.model.record import Record
from benchtrail.model.series import series_id
from benchtrail.store import Selection
from benchtrail.store.fold import StoredSeries
from benchtrail.web import charts
from benchtrail.web.index import Entry, Index
from benchtrail.web.views import ROWS, NotFoundError, Page, View

CHARTED_RUNS = 365


def last_change(verdict: SeriesVerdict) -> tuple[str, Event] | None:
    """Return the newest change of level that still stands, with its outcome."""
    standing = [change for change in verdict.changes if change.outcome != "recovered"]
    return (standing[-1].outcome, standing[-1].event) if standing else None


def harm(verdict: SeriesVerdict) -> float | None:
    """The size of that change, negative for an improvement."""
    change = last_change(verdict)
    if not change or (size := change[1].shifts[0].size) is None:
        return None
    return abs(size) if change[0] == "regression" else -abs(size)


def _figure_of(family: str) -> Callable[[Entry], float | None]:
    return lambda entry: entry.latest[family][1] if family in entry.latest else None


SORTS: dict[str, Callable[[Entry], Any]] = {
    # A series with a history says more than one without.
    "verdict": lambda entry: 9 if entry.verdict.verdict == "too few runs" else VERDICTS.index(entry.verdict.verdict),
    "series": lambda entry: entry.verdict.dimensions.get("name", entry.verdict.title).lower(),
    "change": lambda entry: harm(entry.verdict),
    "runs": lambda entry: entry.verdict.runs,
    "newest": lambda entry: entry.verdict.newest.time.timestamp(),
    **{family.lower(): _figure_of(family) for family in HEADLINES},
}


def matching(entries: Iterable[Entry], words: str, verdict: str = "") -> list[Entry]:
    wanted = words.lower().split()
    return [
        entry
        for entry in entries
        if verdict in ("", entry.verdict.verdict) and all(word in entry.verdict.title.lower() for word in wanted)
    ]


def overview(
    index: Index, words: str = "", verdict: str = "", sort: str = "verdict", page: int = 1, rows: int = ROWS
) -> View:
    """`sort` names a column, after a minus to descend."""
    if not (value_of := SORTS.get(sort.removeprefix("-"))):
        raise BenchtrailError(f"{sort!r} is no column: choose from {', '.join(SORTS)}")
    found = matching(index.entries.values(), words)
    entries = matching(found, "", verdict)
    having = sorted((entry for entry in entries if value_of(entry) is not None), key=value_of, reverse="-" in sort)
    ordered = having + [entry for entry in entries if value_of(entry) is None]
    shown = {entry.verdict.id for entry in entries}
    incidents = [one for one in index.catalog.check.incidents if any(m.series.id in shown for m in one.members)]
    paging = Page(len(ordered), page, rows)
    facts = {
        "counts": Counter(entry.verdict.verdict for entry in found),
        "incidents": incidents,
        "families": [family for family in HEADLINES if any(family in entry.latest for entry in entries)],
        "entries": paging.of(ordered),
        "paging": paging,
        "words": words,
        "verdict": verdict,
        "sort": sort,
    }
    return View("overview", "Overview", facts, {"q": words, "verdict": verdict})


def checked(index: Index, gate: dict[str, str]) -> Check:
    """`gate` has the `where`, `limits` and `min_change` of the task that found an incident, if it had any."""
    return index.benchmarks.check(**gate) if gate else index.catalog.check


def incident(index: Index, id_: str, gate: dict[str, str], page: int = 1, rows: int = ROWS) -> View:
    if not (found := checked(index, gate).incident(id_)):
        raise NotFoundError("this incident is no longer open: it has recovered, or has been accepted")
    paging = Page(len(found.members), page, rows)
    facts = {"incident": found, "members": paging.of(found.members), "paging": paging, "gate": gate}
    return View("incident", f"Incident {found.id}", facts)


def key_of(index: Index, id_: str) -> StoredSeries:
    if id_ not in index.history.series:
        raise NotFoundError("there is no such series: its runs may have been relabelled")
    return index.history.series[id_]


def series(index: Index, id_: str, metric: str = "", page: int = 1, size: int = CHARTED_RUNS) -> View:
    key, entry = key_of(index, id_), index.entries.get(id_)
    predecessors = [one.id for one in index.catalog.check.series if one.successor == id_]
    selection = replace(index.runs_of([id_, *predecessors]), with_excluded=True)
    paging = Page(sum(count for _, _, count, _ in index.history.counts(selection)), page, size)
    runs = index.history.newest(selection, size, paging.skip)
    counted = [run for run in runs if run.status == "complete" and not run.excluded]
    measured = {name for run in counted for name in run.metrics}
    columns = list(headlines(measured).values()) or sorted(measured, key=_known_first)[:2]
    findings, changes = (entry.verdict.findings, entry.verdict.changes) if entry else ([], [])
    moved = [event.shifts[0].metric for finding in findings for event in finding.events[-1:] if event.shifts]
    charted = [name for name in dict.fromkeys([metric, *moved, *columns]) if name in measured]
    facts = {
        "key": key,
        "entry": entry,
        "runs": runs,
        "paging": paging,
        "columns": columns,
        "metric": metric,
        "measured": sorted(measured),
        "charts": [charts.history(name, runs[::-1], changes) for name in charted if len(runs) > 1],
    }
    return View("series", key.dimensions.get("name", key.benchmark), facts, {"series": id_})


def find_run(index: Index, id_: str) -> Record:
    for record in index.history.records(Selection(with_excluded=True).having("id", id_)):
        if record.id == id_:
            return record
    raise NotFoundError("there is no such run: a longer reading of its log may have replaced it")


def run(index: Index, record: Record) -> View:
    key = key_of(index, series_id(record.benchmark, record.dimensions))
    timelines = index.history.traced(index.scope.until).owners.get(record.id, ())
    owners = [key_of(index, series_id(one.benchmark, one.dimensions)) for one in timelines] or [key]
    facts = {
        "run": record,
        "key": key,
        "owners": owners[:ROWS],
        "metrics": sorted(record.metrics, key=_known_first),
    }
    return View("run", f"Run {record.id[:8]}", facts)


def added_by(dag: str, run_id: str) -> Selection:
    return Selection().having("dag", dag).having("ingest", run_id)


def added(index: Index, dag: str, run_id: str, page: int = 1) -> View:
    selection = added_by(dag, run_id)
    statuses, ids = Counter[str](), set()
    for key, status, count, _ in index.history.counts(selection):
        statuses[status] += count
        ids.add(key.id)
    paging, touched = Page(statuses.total(), page), map(index.entries.get, ids)
    facts = {
        "run_id": run_id,
        "statuses": statuses,
        "troubled": sum(any(finding.open for finding in entry.verdict.findings) for entry in touched if entry),
        "runs": index.history.newest(selection, paging.size, paging.skip),
        "paging": paging,
    }
    return View("added", "Runs added", facts, {"dag": dag, "run": run_id} if statuses else None)


def _known_first(metric: str) -> tuple[bool, bool, str]:
    known = describe(metric)
    return not known, not (known and known.better), metric
