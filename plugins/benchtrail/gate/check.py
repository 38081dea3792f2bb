"""Checks the series of a store."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

import msgspec

from benchtrail.errors import BenchtrailError
from benchtrail.gate.findings import VERDICTS, Acceptance, Check, SeenEvents, SeriesVerdict
from benchtrail.gate.verdicts import STALE_AFTER_RUNS, Accepted, Rules, judge, listed
from benchtrail.model.columns import Series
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
    verdicts = []
    for series, verdict in _judge_each(history, selection, rules):
        observe(series, verdict)
        verdicts.append(verdict)
    return Check(series=sorted(verdicts, key=lambda series: (VERDICTS.index(series.verdict), natural(series.title))))


def _judge_each(history: History, selection: Selection, rules: Rules) -> Iterator[tuple[Series, SeriesVerdict]]:
    clocks, accepted = _staleness_clocks(history, selection.until), _acceptances(history)
    gated = msgspec.structs.replace(selection, where=(*selection.where, Condition("benchmark", TUNING_MERGE, "!=")))
    for series in read_series(history, gated, rules.uses):
        timelines = (one.timeline for one in (series, *series.predecessors))
        own = [made for one in timelines for made in accepted.get(series_id(one.benchmark, one.dimensions), ())]
        yield series, (verdict := judge(series, rules, clocks[series.timeline.benchmark], own))
        yield from ((earlier, listed(earlier, "retired", successor=verdict.id)) for earlier in series.predecessors)


def _acceptances(history: History) -> dict[str, list[Accepted]]:
    decisions = [made for made in history.decisions if made.action == "accept"]
    runs = history.locate(run for made in decisions for run in made.runs) if decisions else {}
    accepted = defaultdict(list)
    for made in decisions:
        if made.finding and made.runs and all(run in runs for run in made.runs):
            *firsts, newest = (runs[run][1] for run in made.runs)
            seen = SeenEvents(tuple(firsts), max([newest, *firsts]))
            acceptance = Acceptance(made.id, made.user, made.time, made.reason)
            accepted[runs[made.runs[-1]][0].id].append(Accepted(made.finding, seen, acceptance))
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
