"""Checks the series of a store."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import datetime, timedelta

import msgspec

from benchtrail.errors import BenchtrailError, NothingToCheckError
from benchtrail.gate.findings import VERDICTS, Acceptance, Check, SeenEvents, SeriesVerdict
from benchtrail.gate.incidents import Fleet, incidents_of, vouched_for
from benchtrail.gate.levels import spikes_in
from benchtrail.gate.outcomes import outcomes_of
from benchtrail.gate.verdicts import STALE_AFTER_RUNS, Accepted, Rules, confirm, judge, listed
from benchtrail.model.columns import Series
from benchtrail.model.metrics import headlines, worse_sign
from benchtrail.model.record import TUNING_MERGE, make_id
from benchtrail.model.selection import EVERYTHING, Condition, Selection, Where
from benchtrail.model.series import series_id
from benchtrail.model.text import HOUR, natural
from benchtrail.store import Store
from benchtrail.store.columns import SelectedSeries
from benchtrail.store.history import History

_LIVE_WITHIN = timedelta(days=2)
_DEFAULTS = Rules()


def check(store: Store, selection: Where = None, rules: Rules = _DEFAULTS) -> Check:
    with store.history() as history:
        return check_history(history, history.checked(Selection.parse(selection)), rules)


def check_history(history: History, selection: Selection = EVERYTHING, rules: Rules = _DEFAULTS) -> Check:
    """Judge every selected series. Refuse a selection or a limit that meets nothing: such a gate could not fail."""
    measured = set[str]()
    gate = Gate(history, selection, rules)
    result = gate.conclude(gate.judge_each(lambda series, _: measured.update(series.metrics)))
    if not result.series:
        raise NothingToCheckError(f"there is nothing to check: {history.why_empty(selection)}")
    for limit in rules.limits:
        if measured and limit.metric not in measured:
            raise BenchtrailError(f"the limit {limit} cannot be checked: no selected series measures {limit.metric}")
    outcomes = outcomes_of(history.store, [incident.id for incident in result.incidents])
    for incident in result.incidents:
        incident.outcome = outcomes.get(incident.id)
    return result


class Judged(msgspec.Struct):
    """One series by itself, before any other has vouched for it."""

    state: str  # a hash of all that the verdict rests on
    verdicts: list[SeriesVerdict]  # its own, and those of its predecessors
    spikes: dict[str, tuple[int, int]]  # by metric: among its recent runs, and their number


class Gate:
    def __init__(self, history: History, selection: Selection = EVERYTHING, rules: Rules = _DEFAULTS) -> None:
        gated = (*selection.where, Condition("benchmark", TUNING_MERGE, "!="))
        self._selected = SelectedSeries(history, msgspec.structs.replace(selection, where=gated))
        self._timelines, self._rules = history.traced(selection.until).timelines, rules
        self._clocks, accepted = _staleness_clocks(history, selection.until), _acceptances(history)
        self._accepted = {
            id_: [made for one in ids for made in accepted[one]] for id_, ids in self._selected.members.items()
        }

    def judge_each(
        self, observe: Callable[[Series, SeriesVerdict], object], known: Mapping[str, Judged] | None = None
    ) -> dict[str, Judged]:
        """Judge each series, unless `known` has it as it still is. `observe` sees the runs of those that are judged."""
        states = {id_: self._state(id_) for id_ in self._selected.members}
        judged = {id_: one for id_, one in (known or {}).items() if states.get(id_) == one.state}
        for series in self._selected.read([id_ for id_ in states if id_ not in judged], self._rules.uses):
            id_ = series_id(series.timeline.benchmark, series.timeline.dimensions)
            verdicts = [judge(series, self._rules, self._clocks[series.timeline.benchmark], self._accepted[id_])]
            verdicts += (listed(earlier, "retired", id_) for earlier in series.predecessors)
            for one, verdict in zip((series, *series.predecessors), verdicts, strict=True):
                observe(one, verdict)
            spikes = {
                name: spikes_in(series.metrics[name], worse_sign(name)) for name in headlines(series.metrics).values()
            }
            judged[id_] = Judged(states[id_], verdicts, spikes)
        return judged

    def conclude(self, judged: Mapping[str, Judged]) -> Check:
        """Let series vouch for each other, and gather their findings into incidents."""
        fleet, verdicts = Fleet(self._timelines), list[SeriesVerdict]()
        for one in judged.values():
            verdicts += (
                deepcopy(own) if any(f.kind == "suspect" for f in own.findings) else own for own in one.verdicts
            )
            fleet.spikes.update({metric: spikes for metric, (spikes, _) in one.spikes.items()})
            fleet.runs.update({metric: runs for metric, (_, runs) in one.spikes.items()})
        for verdict, event in list(vouched_for(verdicts, fleet)):
            confirm(verdict, event, self._accepted[verdict.id])
        verdicts.sort(key=lambda series: (VERDICTS.index(series.verdict), natural(series.title)))
        return Check(series=verdicts, incidents=incidents_of(verdicts, fleet))

    def _state(self, id_: str) -> str:
        """A series goes stale by the clock alone, so the length of a silence counts once it could matter."""
        timeline = self._timelines[id_]
        silence = self._clocks[timeline.benchmark].timestamp() - timeline.newest[0]
        is_late = bool(timeline.times) and silence > (timeline.schedule.usual if timeline.schedule else 0)
        facts = self._selected.state(id_), self._accepted[id_], silence // HOUR if is_late else None
        return make_id(msgspec.json.encode(facts))[:16]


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
