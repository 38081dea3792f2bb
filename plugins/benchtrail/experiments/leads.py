"""What an incident tells a bisection: which series and metric to follow, their noise, and the ends of the range."""

import re
from dataclasses import dataclass, field
from math import inf

import numpy as np

from benchtrail.analysis.noise import jitter, relative
from benchtrail.errors import BenchtrailError
from benchtrail.experiments.revisions import Repository, checked_revision
from benchtrail.gate.check import check_history
from benchtrail.gate.findings import ContextChange, Incident, Member
from benchtrail.model.labels import names_commit
from benchtrail.model.metrics import headlines, worse_sign
from benchtrail.model.record import Record
from benchtrail.model.selection import Selection, Where
from benchtrail.model.series import SeriesKey, series_key
from benchtrail.model.workloads import (
    LENGTHS,
    LOADS,
    MEASURED_AS,
    Workload,
    is_other_load,
    load_metrics,
    spell,
    workload_of,
)
from benchtrail.store import Store
from benchtrail.store.history import History

_SEARCHED_KINDS = ("regression", "failing", "flaky")
_MOST_SERIES, _RECENT_RUNS, _LEAST_RUNS = 20, 60, 5
_UNKNOWN_NOISE = 0.02


@dataclass
class Lead:
    incident: str | None = None
    series: SeriesKey | None = None
    metric: str | None = None
    harm: float = inf  # the size of the step that the history shows
    noise: float | None = None
    is_crash: bool = False
    changes: list[ContextChange] = field(default_factory=list)
    load: Workload = field(default_factory=dict)  # of the last good run

    @property
    def variables(self) -> dict[str, str]:
        """Tell the command which configuration to measure."""
        if not self.series:
            return {}
        benchmark, dimensions = self.series
        named = {f"DIMENSION_{re.sub('[^A-Z0-9]', '_', key.upper())}": value for key, value in sorted(dimensions)}
        return {
            f"BENCHTRAIL_{key}": value.replace("\0", "") for key, value in ({"BENCHMARK": benchmark} | named).items()
        }

    def require_load(self, run: Record) -> None:
        """Some reports state their load only as measured, so it is no part of their series."""
        theirs = _load_of(run)
        for key, mine in self.load.items():
            if isinstance(mine, float) and isinstance(other := theirs[key], float) and is_other_load(mine, other):
                facts = f"{key} was {spell(mine)} there, and is {spell(other)}"
                raise BenchtrailError(f"the command must measure the incident's load: {facts}")

    def range_in(self, repository: Repository | None, listed: list[str] | None) -> list[str]:
        """Return the revisions of the first change whose ends are known. With no list, they are just those two."""
        for change in self.changes:
            ends = [checked_revision(str(end)) for end in (change.before, change.after)]
            if repository:
                good, bad = (repository.find(end) or repository.find(f"v{end}") for end in ends)
                if good and bad:
                    return repository.between(good, bad)
            elif listed:
                low, high = (_place(end, listed, names_commit(change.key)) for end in ends)
                if 0 <= low < high:
                    return listed[low : high + 1]
                if 0 <= high < low:
                    raise BenchtrailError(f"{ends[1]} comes before {ends[0]} in the list: put the oldest first")
            else:
                return ends
        if not self.changes:
            raise BenchtrailError(
                "no commit, version or image changed with this incident: give --git, --good and --bad"
            )
        tried = "; ".join(f"{change.key} {change.before} to {change.after}" for change in self.changes)
        raise BenchtrailError(f"{repository.path if repository else 'the list'} lacks the incident's range: {tried}")


def can_be_bisected(incident: Incident) -> bool:
    return incident.kind in _SEARCHED_KINDS and bool(_ranges(incident))


def lead_of(store: Store | None, id_: str, where: Where, metric: str | None) -> Lead:
    """Follow the series and metric whose step stands out most from its noise."""
    if not store:
        raise BenchtrailError("an incident lives in a store: give --store")
    with store.history() as history:
        incident = check_history(history, history.checked(Selection.parse(where))).require_incident(id_)
        member, lead = _clearest(history, incident, metric)
        lead.incident, lead.changes, lead.load = incident.id, _ranges(incident), _last_good_load(history, member)
    return lead


def _clearest(history: History, incident: Incident, metric: str | None) -> tuple[Member, Lead]:
    if incident.kind not in _SEARCHED_KINDS:
        raise BenchtrailError(
            f"the incident {incident.id} is of kind {incident.kind}: bisect finds slowdowns and crashes"
        )
    if incident.kind != "regression":
        worst = incident.members[0]
        return worst, Lead(series=series_key(worst.series.benchmark, worst.series.dimensions), is_crash=True)
    leads = [(member, lead) for member in incident.members[:_MOST_SERIES] for lead in _leads(history, member, metric)]
    if not leads:
        raise BenchtrailError(f"{metric} did not get worse in the incident {incident.id}")
    return max(leads, key=lambda found: found[1].harm / (found[1].noise or _UNKNOWN_NOISE))


def _leads(history: History, member: Member, metric: str | None) -> list[Lead]:
    runs = history.newest(Selection().having("series", member.series.id).having("status", "complete"), _RECENT_RUNS)
    worse = {s.metric: s for s in member.event.shifts if worse_sign(s.metric) * (s.after - s.before) > 0}
    leads = []
    # Any form of a report has the headline metrics, and the command may write another than the nightly does.
    for name in ({metric} & worse.keys()) if metric else headlines(worse).values() or worse:
        values = np.array([run.metrics[name] for run in runs if name in run.metrics])
        noise = jitter(relative(values)) if len(values) >= _LEAST_RUNS else None
        series = series_key(member.series.benchmark, member.series.dimensions)
        leads.append(Lead(series=series, metric=name, harm=worse[name].harm, noise=noise))
    return leads


def _last_good_load(history: History, member: Member) -> Workload:
    good = member.event.previous
    return next(map(_load_of, history.newest(Selection().having("id", good.id), 1) if good else ()), {})


def _load_of(run: Record) -> Workload:
    names = [name for name in load_metrics(run.dimensions) if run.metrics.get(name)]
    measured = {key: run.metrics[name] for key, name in MEASURED_AS.items() if name in names}
    return workload_of((*LENGTHS, *LOADS), run.dimensions, measured)


def _ranges(incident: Incident) -> list[ContextChange]:
    """A commit is the finest of the things that name a revision. A host or a driver is none."""
    changes = [
        change
        for change in incident.context
        if change.before and change.after
        if names_commit(change.key) or re.search(r"(?i)^version$|image|^build", change.key)
    ]
    return sorted(changes, key=lambda change: not names_commit(change.key))


def _place(name: str, listed: list[str], is_commit: bool) -> int:
    def fits(one: str) -> bool:
        return one in (name, f"v{name}") or (is_commit and (one.startswith(name) or name.startswith(one)))

    return next((at for at, one in enumerate(listed) if fits(one)), -1)
