"""Checks the series of a store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from benchtrail.analysis.series import Series, moment, series_id
from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import VERDICTS, Acceptance, Check, Finding, Mark, SeriesVerdict
from benchtrail.gate.runs import SHORTEST_ID
from benchtrail.gate.verdicts import STALE_AFTER_RUNS, Accepted, Rules, judge
from benchtrail.model.selection import Condition
from benchtrail.store import Decision, Selection, Store
from benchtrail.store.database import Database
from benchtrail.store.series import read_series

_NEVER_GATED = Condition("benchmark", "tuning-merge", negated=True)
_MEMORY_MB = 128
_LIVE_WITHIN = timedelta(days=2)
_EVERYTHING, _DEFAULTS = Selection(), Rules()


def check(store: Store, selection: Selection = _EVERYTHING, rules: Rules = _DEFAULTS) -> Check:
    """Judge every selected series. Refuse a selection or a limit that meets nothing: such a gate could not fail."""
    verdicts, measured = [], set[str]()
    for series, verdict in judge_each(store, selection, rules):
        verdicts.append(verdict)
        measured.update(series.metrics)
    if not verdicts and selection != _EVERYTHING:
        raise BenchtrailError(f"no run in {store.path} matches the selection, so there is nothing to check")
    for limit in rules.limits:
        if measured and limit.metric not in measured:
            raise BenchtrailError(f"the limit {limit} cannot be checked: no selected series measures {limit.metric}")
    return Check(series=sorted(verdicts, key=lambda series: (VERDICTS.index(series.verdict), series.title)))


def judge_each(
    store: Store, selection: Selection = _EVERYTHING, rules: Rules = _DEFAULTS
) -> Iterator[tuple[Series, SeriesVerdict]]:
    """Yield each series with its verdict, in no order, holding one in memory at a time."""
    store.require()
    with store.history(_MEMORY_MB) as database:
        present = _present(database, selection.until)
        accepted = _acceptances(database, [made for made in store.decisions() if made.action == "accept"])
        gated = msgspec.structs.replace(selection, where=(*selection.where, _NEVER_GATED))
        for series in read_series(database, gated, rules.uses):
            own = accepted.get(series_id(series.benchmark, series.dimensions), ())
            yield series, judge(series, rules, present[series.benchmark], own)


def choose_findings(result: Check, ids: Sequence[str], kind: str | None) -> list[tuple[SeriesVerdict, Finding]]:
    """Return the open findings, or the unaccepted ones of a kind: all of them, or those with these ids."""
    waiting = [
        (series, finding)
        for series in result.series
        for finding in series.findings
        if (finding.kind == kind and not all(event.accepted for event in finding.events) if kind else finding.open)
    ]
    what = f"{kind} finding" if kind else "open finding"
    for start in ids:
        if not any(_has_id(*pair, start) for pair in waiting):
            raise BenchtrailError(f"no {what} has a series or a first bad run with the id {start}")
    if not waiting:
        raise BenchtrailError(f"the selection has no {what} to accept")
    return [pair for pair in waiting if not ids or any(_has_id(*pair, start) for start in ids)]


def _has_id(series: SeriesVerdict, finding: Finding, start: str) -> bool:
    own = (series.id, *(event.first.id for event in finding.events))
    return len(start) >= SHORTEST_ID and any(id_.startswith(start) for id_ in own)


def accept(store: Store, series: SeriesVerdict, finding: Finding, *, reason: str, user: str) -> Decision:
    """Close a finding as it stands. A further step opens it again."""
    # The last run names the series, even after a relabel. The others may be crashes that many series share.
    runs = [*(event.first.id for event in finding.events), series.newest.id]
    return store.decide("accept", runs, finding=finding.name, reason=reason, user=user)


def _acceptances(database: Database, decisions: Sequence[Decision]) -> dict[str, list[Accepted]]:
    if not decisions:
        return {}
    database.define_list("wanted", [run for decision in decisions for run in decision.runs])
    rows = database.sql.execute("""
        SELECT * FROM (
            SELECT unnest(list_append(replaces, id)) AS run, benchmark, dimensions, epoch_us(time) FROM history
        ) WHERE run IN (FROM wanted)
    """).fetchall()
    times = {run: moment(time) for run, _, _, time in rows}
    owners = {run: series_id(benchmark, msgspec.json.decode(dimensions)) for run, benchmark, dimensions, _ in rows}
    accepted = defaultdict(list)
    for decision in decisions:
        if decision.finding and decision.runs and all(run in times for run in decision.runs):
            *firsts, newest = (times[run] for run in decision.runs)
            acceptance = Acceptance(decision.id, decision.user, decision.time, decision.reason)
            mark = Mark(tuple(firsts), max([newest, *firsts]))
            accepted[owners[decision.runs[-1]]].append(Accepted(decision.finding, mark, acceptance))
    return accepted


def _present(database: Database, until: datetime | None) -> dict[str, datetime]:
    """Return, for each benchmark, the moment up to which its series should have had runs.

    That is the clock, if its newest run was stored soon after it ran. Otherwise the store holds an archive of it,
    which promises nothing beyond the end of the archive. One-off runs, often dated by a copy, have no say.
    """
    clock = datetime.now(UTC)
    rows = database.sql.execute(f"""
        SELECT benchmark, epoch_us(max(newest)), arg_max(batch, newest) FROM (
            SELECT benchmark, max(time) AS newest, arg_max(batch, time) AS batch FROM observations
            WHERE revision = 0 AND time <= '{clock + _LIVE_WITHIN:%Y-%m-%d %H:%M:%S}'
            GROUP BY benchmark, dimensions HAVING count(*) >= {STALE_AFTER_RUNS}
        ) GROUP BY benchmark
    """).fetchall()
    # The name of a record file starts with the time when it was stored.
    ends = {name: moment(time) for name, time, batch in rows if batch > f"{moment(time) + _LIVE_WITHIN:%Y%m%dT%H%M%S}"}
    clock = min(clock, until or clock)
    archive_end = min(clock, max(ends.values(), default=clock))
    live = {name for name, _, _ in rows} - ends.keys()
    return defaultdict(lambda: archive_end, dict.fromkeys(live, clock))
