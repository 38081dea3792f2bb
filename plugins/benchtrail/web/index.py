"""What the views read: an open history, and the verdicts on it."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from benchtrail.api.benchmarks import Benchmarks
from benchtrail.gate.check import Gate, Judged
from benchtrail.gate.findings import SeriesVerdict
from benchtrail.model.columns import Series
from benchtrail.model.metrics import headlines
from benchtrail.model.selection import EVERYTHING, Selection
from benchtrail.model.text import natural
from benchtrail.store.fold import StoredSeries
from benchtrail.store.history import History
from benchtrail.web.names import Names, labels_of

_TREND_RUNS = 30


class Glance(Struct):
    """The figures of a row of the overview."""

    latest: dict[str, tuple[str, float]]  # family: (metric, figure) of the newest complete run
    trend: list[tuple[float, float | None]]  # (seconds since 1970, the first metric of `latest`) of the newest runs


class Entry(Glance):
    verdict: SeriesVerdict


class Saved(Struct):
    """What takes a pass over every run to learn. The next index reads only the series that have changed since."""

    judged: dict[str, Judged] = {}  # by series id
    glances: dict[str, Glance] = {}


class Catalog:
    """What is known of all the series in a scope."""

    def __init__(self, history: History, scope: Selection, known: Saved) -> None:
        self._history, self._scope = history, scope
        self.version, self.checked = history.version, history.opened
        gate, glances = Gate(history, scope), dict(known.glances)
        judged = gate.judge_each(lambda series, verdict: glances.update({verdict.id: _glance(series)}), known.judged)
        self.check = gate.conclude(judged)
        self.saved = Saved(judged, {one.id: glances[one.id] for one in self.check.series})
        # The selected runs, with the failures that count toward their series.
        self.runs = scope if scope.is_everything else scope.having("series", *self.saved.glances or ["none"])

    @cached_property
    def statuses(self) -> Counter[str]:
        """Of the runs that are not excluded."""
        return Counter(dict(self._history.rows("status, count(*)", self.runs, "GROUP BY status")))

    @cached_property
    def versions(self) -> list[tuple[StoredSeries, str]]:
        """Of each series, newest first."""
        return self._history.stated("version", self._scope.having("status", "complete"))


class Index:
    """Threads may share it."""

    def __init__(self, history: History, scope: Selection = EVERYTHING, known: Saved | None = None) -> None:
        self.history, self.scope, self.benchmarks = history, scope, Benchmarks(history.store, history)
        self.catalog = Catalog(history, scope, known or Saved())
        self.runs, glances = self.catalog.runs, self.catalog.saved.glances
        self.entries = {
            one.id: Entry(glances[one.id].latest, glances[one.id].trend, one) for one in self.catalog.check.series
        }
        self.names = Names(map(labels_of, self.catalog.check.series))

    @cached_property
    def sort_keys(self) -> dict[str, str]:
        return {one.id: natural(self.names.of(labels_of(one)).lead.lower()) for one in self.catalog.check.series}

    def runs_of(self, ids: Iterable[str]) -> Selection:
        """Select the runs of these series, with the failures that count toward them."""
        return self.scope.having("series", *ids or ["none"])


def _glance(series: Series) -> Glance:
    newest = {name: float(values[-1]) for name, values in series.metrics.items() if not math.isnan(values[-1])}
    latest = {family: (name, newest[name]) for family, name in headlines(newest).items()}
    values = series.metrics[next(iter(latest.values()))[0]][-_TREND_RUNS:].tolist() if latest else []
    points = zip(series.timeline.times[-_TREND_RUNS:], values, strict=False)
    return Glance(latest, [(time, None if math.isnan(value) else value) for time, value in points])
