"""Checks the series of a store."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta

import msgspec

from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import VERDICTS, Acceptance, Check, SeenEvents, SeriesVerdict
from benchtrail.gate.incidents import Fleet, incidents_of, vouched_for
from benchtrail.gate.levels import spikes_in
from benchtrail.gate.verdicts import STALE_AFTER_RUNS, Accepted, Rules, confirm, judge, listed
from benchtrail.model.columns import Series
from benchtrail.model.metrics import headlines, worse_sign
from benchtrail.model.record import TUNING_MERGE
from benchtrail.model.selection import EVERYTHING, Condition, Selection, Where
from benchtrail.model.series import series_id
from benchtrail.model.text import natural
from benchtrail.store import Store
from benchtrail.store.columns import read_series
from benchtrail.store.history import History

_LIVE_WITHIN = timedelta(days=2)
_DEFAULTS = Rules()


def check(store: Store, selection: Where = None, rules: Rules = _DEFAULTS) -> Check:
    with store.history() as history:
        return check_history(history, history.checked(Selection.parse(selection)), rules)


def check_history(history: History, selection: Selection = EVERYTHING, rules: Rules = _DEFAULTS) -> Check:
    """Judge every selected series. Refuse a selection or a limit that meets nothing: such a gate could not fail."""
    measured = set[str]()
    result = judge_all(history, selection, rules, lambda series, _: measured.update(series.metrics))
    if not result.series:
        raise BenchtrailError(f"there is nothing to check: {history.why_empty(selection)}")
    for limit in rules.limits:
        if measured and limit.metric not in measured:
            raise BenchtrailError(f"the limit {limit} cannot be checked: no selected series measures {limit.metric}")
    return result


def judge_all(
    history: History, selection: Selection, rules: Rules, observe: Callable[[Series, SeriesVerdict], object]
) -> Check:
    """`observe` sees the runs of each series, of which one at a time is in memory."""
    clocks, accepted = _staleness_clocks(history, selection.until), _acceptances(history)
    fleet, verdicts = Fleet(history.traced(selection.until).timelines), []
    gated = msgspec.structs.replace(selection, where=(*selection.where, Condition("benchmark", TUNING_MERGE, "!=")))
    for series in read_series(history, gated, rules.uses):
        own, *earlier = (
            series_id(one.timeline.benchmark, one.timeline.dimensions) for one in (series, *series.predecessors)
        )
        accepted[own] += (made for id_ in earlier for made in accepted[id_])
        for one in (series, *series.predecessors):
            now = clocks[one.timeline.benchmark]
            verdicts.append(judge(one, rules, now, accepted[own]) if one is series else listed(one, "retired", own))
            observe(one, verdicts[-1])
        for metric in headlines(series.metrics).values():
            spikes, runs = spikes_in(series.metrics[metric], worse_sign(metric))
            fleet.spikes[metric] += spikes
            fleet.runs[metric] += runs
    for verdict, event in list(vouched_for(verdicts, fleet)):
        confirm(verdict, event, accepted[verdict.id])
    verdicts.sort(key=lambda series: (VERDICTS.index(series.verdict), natural(series.title)))
    return Check(series=verdicts, incidents=incidents_of(verdicts, fleet))


def _acceptances(history: History) -> dict[str, list[Accepted]]:
    decisions = [
        (made, ids) for made in history.decisions if made.action == "accept" for ids in (made.runs, *made.more)
    ]
    runs = history.locate(run for _, ids in decisions for run in ids) if decisions else {}
    accepted = defaultdict(list)
    for made, ids in decisions:
        if made.finding and ids and all(run in runs for run in ids):
            *firsts, newest = (runs[run][1] for run in ids)
            seen = SeenEvents(tuple(firsts), max([newest, *firsts]))
            acceptance = Acceptance(made.id, made.user, made.time, made.reason)
            accepted[runs[ids[-1]][0].id].append(Accepted(made.finding, seen, acceptance))
    return accepted


def _staleness_clocks(history: History, until: datetime | None) -> dict[str, datetime]:
    """Return, for each benchmark, the moment up to which its series should have had runs.

    That is the clock, if its newest run was stored soon after it ran. Otherwise the store holds an archive of it,
    which promises nothing beyond the end of the archive. One-off runs, often dated by a copy, have no say.
    """
    clock = min(history.opened, until or history.opened)
    newest = history.last_stored(STALE_AFTER_RUNS)
    ends = {name: time for name, (time, delay) in newest.items() if delay > _LIVE_WITHIN}
    archive_end = min(clock, max(ends.values(), default=clock))
    return defaultdict(lambda: archive_end, dict.fromkeys(newest.keys() - ends.keys(), clock))
