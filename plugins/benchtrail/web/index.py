"""What the views read: an open history, and the verdicts on it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from benchtrail.api import Benchmarks
from benchtrail.gate.check import judge_all
from benchtrail.gate.findings import Check, SeriesVerdict
from benchtrail.gate.verdicts import Rules
from benchtrail.model.columns import Series
from benchtrail.model.metrics import headlines
from benchtrail.model.selection import EVERYTHING, Selection
from benchtrail.model.series import varying
from benchtrail.model.workloads import model_name
from benchtrail.store.history import History

_TREND_RUNS = 30


class Glance(Struct):
    """The figures of a row of the overview."""

    latest: dict[str, tuple[str, float]]  # family: (metric, figure) of the newest complete run
    trend: list[tuple[float, float | None]]  # (seconds since 1970, the first metric of `latest`) of the newest runs


class Entry(Glance):
    verdict: SeriesVerdict


class Catalog(Struct, kw_only=True):
    """All that takes a pass over the whole history to learn."""

    version: str  # of the store
    checked: datetime
    check: Check
    glances: dict[str, Glance]  # by series id
    statuses: dict[str, int]  # runs that are not excluded
    versions: dict[str, list[str]]  # of each model, newest first


class Index:
    """Threads may share it."""

    def __init__(self, history: History, scope: Selection = EVERYTHING, catalog: Catalog | None = None) -> None:
        self.history, self.scope, self.benchmarks = history, scope, Benchmarks(history.store, history)
        self.catalog = catalog or _catalog(history, scope)
        glances = self.catalog.glances
        self.entries = {
            one.id: Entry(glances[one.id].latest, glances[one.id].trend, one) for one in self.catalog.check.series
        }
        namesakes = defaultdict(list)
        for verdict in self.catalog.check.series:
            namesakes[verdict.dimensions.get("name")].append(verdict.dimensions)
        self._telling = {name: varying(dimensions) for name, dimensions in namesakes.items()}

    def telling(self, name: str | None) -> set[str]:
        """Return the dimensions that tell the series of one name apart."""
        return self._telling.get(name, set())

    def runs_of(self, ids: Iterable[str]) -> Selection:
        """Select the runs of these series, with the failures that count toward them."""
        return self.scope.having("series", *ids or ["none"])

    @property
    def runs(self) -> Selection:
        return self.scope if self.scope.is_everything else self.runs_of(list(self.entries))


def _catalog(history: History, scope: Selection) -> Catalog:
    glances = {}

    def glance(series: Series, verdict: SeriesVerdict) -> None:
        newest = {name: float(values[-1]) for name, values in series.metrics.items() if not math.isnan(values[-1])}
        latest = {family: (name, newest[name]) for family, name in headlines(newest).items()}
        values = series.metrics[next(iter(latest.values()))[0]][-_TREND_RUNS:].tolist() if latest else []
        points = zip(series.timeline.times[-_TREND_RUNS:], values, strict=False)
        glances[verdict.id] = Glance(latest, [(time, None if math.isnan(value) else value) for time, value in points])

    check, statuses = judge_all(history, scope, Rules(), glance), Counter[str]()
    runs = scope if scope.is_everything else scope.having("series", *glances or ["none"])
    for _, status, count, _ in history.counts(runs):
        statuses[status] += count
    versions: dict[str, dict[str, None]] = defaultdict(dict)
    for series, version in history.stated("version", scope.having("status", "complete")):
        versions[model_name(series.dimensions.get("model", ""))][version] = None
    return Catalog(
        version=history.version,
        checked=history.opened,
        check=check,
        glances=glances,
        statuses=dict(statuses),
        versions={model: list(own) for model, own in versions.items()},
    )
