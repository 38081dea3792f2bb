"""The views of the history: all series, one incident and one series."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import VERDICTS, Check, Event, SeriesVerdict
from benchtrail.gate.outcomes import outcomes_of
from benchtrail.model.metrics import HEADLINES, describe, headlines
from benchtrail.model.text import natural
from benchtrail.model.workloads import names_model
from benchtrail.store import Selection
from benchtrail.store.fold import StoredSeries
from benchtrail.web import charts
from benchtrail.web.index import Entry, Index
from benchtrail.web.names import labels_of
from benchtrail.web.views import ROWS, NotFoundError, Page, View
from benchtrail.web.views.experiment import experiment_on

CHARTED_RUNS = 365
_CHARTED_MEMBERS = 2


def last_change(verdict: SeriesVerdict) -> tuple[str, Event] | None:
    """Return the newest change of level that still stands, with its outcome. An open regression comes first."""
    outcomes = ("regression",) if verdict.verdict == "regressed" else ("regression", "improvement")
    standing = [change for change in verdict.changes if change.outcome in outcomes]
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
    "change": lambda entry: harm(entry.verdict),
    "runs": lambda entry: entry.verdict.runs,
    "newest": lambda entry: entry.verdict.newest.time.timestamp(),
    **{family.lower(): _figure_of(family) for family in HEADLINES},
}


def matching(index: Index, query: str, verdict: str = "") -> list[Entry]:
    """A word such as `tp=2` is a condition, as in any selection. The others are looked for in a series' title."""
    words = [word.rstrip(",") for word in re.findall(r"""[^\s"']*(?:"[^"]*"|'[^']*')|\S+""", query)]
    conditions = [word for word in words if re.search("[=<>]", word)]
    found = [entry for entry in index.entries.values() if verdict in ("", entry.verdict.verdict)]
    if conditions:
        history = index.history
        selection = history.checked(index.scope.narrowed(Selection.parse(conditions)))
        numbers = history.rows("DISTINCT series", selection, "AND status = 'complete'")
        ids = {history.numbered[number].id for (number,) in numbers} | history.failures(selection).keys()
        found = [entry for entry in found if entry.verdict.id in ids]
    return [entry for entry in found if all(_has(entry.verdict, word) for word in words if word not in conditions)]


def _has(series: SeriesVerdict, word: str) -> bool:
    return word.lower() in series.title.lower() or names_model(word, series.dimensions.get("model", ""))


def overview(
    index: Index, words: str = "", verdict: str = "", sort: str = "verdict", page: int = 1, rows: int = ROWS
) -> View:
    """`sort` names a column, after a minus to descend."""
    sorts = {"series": lambda entry: index.sort_keys[entry.verdict.id], **SORTS}
    if not (value_of := sorts.get(sort.removeprefix("-"))):
        raise BenchtrailError(f"{sort!r} is no column: choose from {', '.join(sorts)}")
    try:
        found, problem = matching(index, words), None
    except BenchtrailError as error:
        found, problem = [], str(error)
    entries = sorted((entry for entry in found if verdict in ("", entry.verdict.verdict)), key=sorts["series"])
    having = sorted((entry for entry in entries if value_of(entry) is not None), key=value_of, reverse="-" in sort)
    ordered = having + [entry for entry in entries if value_of(entry) is None]
    shown = {entry.verdict.id for entry in entries}
    incidents = [one for one in index.catalog.check.incidents if any(m.series.id in shown for m in one.members)]
    paging = Page(len(ordered), page, rows)
    facts = {
        "counts": Counter(entry.verdict.verdict for entry in found),
        "incidents": incidents,
        "bisected": outcomes_of(index.history.store, [one.id for one in incidents]),
        "families": [family for family in HEADLINES if any(family in entry.latest for entry in entries)],
        "entries": paging.of(ordered),
        "paging": paging,
        "words": words,
        "problem": problem,
        "verdict": verdict,
        "sort": sort,
    }
    return View("overview", "Overview", facts, {"q": words, "verdict": verdict})


def gate_options(where: str, limits: str, min_change: str) -> dict[str, str]:
    """Those of the task that found an incident, if it had any."""
    return {name: text for name, text in {"where": where, "limits": limits, "min_change": min_change}.items() if text}


def checked(index: Index, gate: dict[str, str]) -> Check:
    return index.benchmarks.check(**gate) if gate else index.catalog.check


def incident(index: Index, id_: str, gate: dict[str, str], page: int = 1, rows: int = ROWS) -> View:
    if not (found := checked(index, gate).incident(id_)):
        raise NotFoundError("this incident is no longer open: it has recovered, or has been accepted")
    paging = Page(len(found.members), page, rows)
    facts = {"incident": found, "members": paging.of(found.members), "paging": paging, "gate": gate}
    return View("incident", f"Incident {found.id}", facts | {"experiment": experiment_on(index, found.id)})


def with_charts(index: Index, view: View) -> View:
    """Add the charts of an incident's worst series. The report does without, to stay small."""
    if view.facts["incident"].kind == "stale":  # A silence does not show in one.
        return view
    drawn = [
        (member.series, chart)
        for member in view.facts["incident"].members[:_CHARTED_MEMBERS]
        for metric in [member.event.shifts[0].metric if member.event.shifts else ""]
        for chart in series(index, member.series.id, metric).facts["charts"][:1]
    ]
    return view._replace(facts=view.facts | {"charts": drawn})


def shown_runs(index: Index, id_: str) -> Selection:
    """Select the runs of a series and of those whose place it has taken, excluded or not."""
    predecessors = [one.id for one in index.catalog.check.series if one.successor == id_]
    return replace(index.runs_of([id_, *predecessors]), with_excluded=True)


def key_of(index: Index, id_: str) -> StoredSeries:
    if id_ not in index.history.series:
        raise NotFoundError("there is no such series: its runs may have been relabelled")
    return index.history.series[id_]


def series(index: Index, id_: str, metric: str = "", page: int = 1, size: int = CHARTED_RUNS) -> View:
    key, entry, selection = key_of(index, id_), index.entries.get(id_), shown_runs(index, id_)
    paging = Page(sum(count for _, _, count, _ in index.history.counts(selection)), page, size)
    runs = index.history.newest(selection, size, paging.skip)
    counted = [run for run in runs if run.status == "complete" and not run.excluded]
    measured = {name for run in counted for name in run.metrics}
    columns = list(headlines(measured).values()) or sorted(measured, key=known_first)[:2]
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
    return View("series", index.names.of(labels_of(key)).lead, facts, {"series": id_})


def known_first(metric: str) -> tuple[bool, bool, str]:
    known = describe(metric)
    return not known, not (known and known.better), natural(metric)
