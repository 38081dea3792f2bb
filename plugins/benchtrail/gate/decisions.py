"""What a decision applies to: the findings to accept, the runs to exclude or relabel, the decisions to take back."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import KINDS, SHORTEST_ID, Check, Finding, SeriesVerdict
from benchtrail.model.redaction import is_secret_label
from benchtrail.model.series import series_title
from benchtrail.model.text import counted
from benchtrail.store import Decision, Selection, Store
from benchtrail.store.history import OLDEST_FIRST, History


class Chosen(NamedTuple):
    ids: list[str]
    by_series: dict[str, int]  # runs, by title
    decision: Decision | None = None  # None in a dry run


def choose_findings(result: Check, ids: Sequence[str], kind: str | None) -> list[tuple[SeriesVerdict, Finding]]:
    """Return the open findings, or the unaccepted ones of a kind: all of them, or those with these ids."""
    if kind and kind not in KINDS:
        raise BenchtrailError(f"{kind!r} is no kind of finding: choose one of {', '.join(KINDS)}")
    waiting = [
        (series, finding)
        for series in result.series
        for finding in series.findings
        if (finding.kind == kind and not all(event.accepted for event in finding.events) if kind else finding.open)
    ]
    what = f"{kind} finding" if kind else "open finding"
    if not waiting:
        raise BenchtrailError(f"the selection has no {what} to accept")
    chosen = [] if ids else waiting
    for start in ids:
        if incident := result.incident(start):
            # A series may have steps in several incidents.
            chosen += ((one.series, replace(one.finding, events=[one.event])) for one in incident.members)
        elif named := [pair for pair in waiting if _has_id(*pair, start)]:
            chosen += (pair for pair in named if pair not in chosen)
        else:
            raise BenchtrailError(
                f"no open incident has the id {start}, and no {what} a series or first bad run with it"
            )
    return chosen


def _has_id(series: SeriesVerdict, finding: Finding, start: str) -> bool:
    own = (series.id, *(event.first.id for event in finding.events))
    return len(start) >= SHORTEST_ID and any(id_.startswith(start) for id_ in own)


def accept(store: Store, chosen: Sequence[tuple[SeriesVerdict, Finding]], *, reason: str, user: str) -> list[Decision]:
    """Close findings as they stand, in one decision for each kind. A further step opens them again."""
    by_name = defaultdict(list)
    for series, finding in chosen:
        # The last run names the series, even after a relabel. The others may be crashes that many series share.
        by_name[finding.name].append((*(event.first.id for event in finding.events), series.newest.id))
    return [
        store.decide("accept", first, finding=name, more=more, reason=reason, user=user)
        for name, (first, *more) in by_name.items()
    ]


def choose_runs(history: History, ids: Sequence[str], selection: Selection) -> Chosen:
    """Return the selected runs, or those of them whose ids start so. Each id must name exactly one."""
    if not ids and selection.is_everything:
        raise BenchtrailError("say which runs: give their ids, or --where, --since or --until")
    for start in ids:
        if len(start) < SHORTEST_ID or not re.fullmatch(r"[\w.:-]+", start):
            raise BenchtrailError(f"{start!r} is no run id: give at least its first {SHORTEST_ID} characters")
    if ids and any(condition.key == "id" for condition in selection.where):
        raise BenchtrailError("give run ids or --where id=..., not both")
    runs = dict(
        history.rows("id, series", selection.having("id", *(f"{start}*" for start in ids)), f"ORDER BY {OLDEST_FIRST}")
    )
    for start in ids:
        count = sum(run.startswith(start) for run in runs)
        if count > 1:
            raise BenchtrailError(f"{count} runs have an id that starts with {start}: give more of it")
        if not count:
            raise BenchtrailError(f"no selected run has an id that starts with {start}; it may be excluded already")
    if not runs:
        raise BenchtrailError(history.why_empty(selection))
    counts = ((history.numbered[number], count) for number, count in Counter(runs.values()).items())
    return Chosen(list(runs), {series_title(series.benchmark, series.dimensions): count for series, count in counts})


def label_changes(labels: Mapping[str, str], removed: Sequence[str]) -> dict[str, str | None]:
    if not labels and not removed:
        raise BenchtrailError("say what to change: give --label KEY=VALUE or --remove KEY")
    for key, value in labels.items():
        if is_secret_label(key, value):
            raise BenchtrailError(f"the label {key!r} looks like a secret, which a store must not hold")
        if key in removed:
            raise BenchtrailError(f"{key!r} is both set and removed")
    return {**labels, **dict.fromkeys(removed)}


def undo(store: Store, ids: Sequence[str], *, reason: str, user: str) -> list[Decision]:
    """Take decisions back, and return them. If one is unknown, none is taken back. Doing it twice is harmless."""
    store.require()
    made = {decision.id: decision for decision in store.all_decisions() if decision.action != "undo"}
    if unknown := [id_ for id_ in ids if id_ not in made]:
        raise BenchtrailError(f"no decision in force has the id {unknown[0]}: `benchtrail decisions` lists them")
    undone = [made[id_] for id_ in dict.fromkeys(ids)]
    for decision in undone:
        store.decide("undo", undoes=decision.id, reason=reason, user=user)
    return undone


def describe(decision: Decision) -> str:
    if decision.action == "accept":
        others = f" and in {len(decision.more):,} more series" if decision.more else ""
        return f"accept {decision.finding} from run {decision.runs[0][:8]}{others}"
    changes = decision.labels | decision.context
    labels = (f"without {key}" if value is None else f"{key}={value}" for key, value in changes.items())
    return " ".join([decision.action, counted(len(decision.runs), "run"), *labels])
