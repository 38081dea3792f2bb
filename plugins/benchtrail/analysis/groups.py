"""Sorts a stream of records into groups of repeats: the runs of one series, on one GPU model, under one load."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from math import nan
from sys import intern

from benchtrail.errors import BenchtrailError
from benchtrail.model.record import Record
from benchtrail.model.series import SeriesKey, series_key, series_title
from benchtrail.model.timelines import Timeline, position_of
from benchtrail.model.workloads import MEASURED_AS, Workload, load_metrics, model_name, workload_of

# Runs of a series whose measured load lies further apart than this are no repeats of each other.
_APART = 1.2
# A series whose load is different in every run would otherwise cost time and memory without bound.
NEWEST_LOADS = 16
_MEASURES = tuple(MEASURED_AS.values())
_NOTED = ("version", "commit", "gpu")


class RunGroup:
    """Holds eight bytes for each figure asked for, and no record."""

    __slots__ = (
        "_figures", "_loads", "_metrics", "_seen", "alias", "benchmark", "dimensions", "ids", "settings", "versions",
    )  # fmt: skip

    def __init__(self, record: Record, apart: dict[str, str], metrics: Sequence[str], loads: list[float]) -> None:
        self.benchmark, self.dimensions = record.benchmark, record.dimensions
        self.settings = {"benchmark": record.benchmark} | apart | record.dimensions
        self.alias: str | None = None  # of its model
        self.ids = array("q")  # hashed
        self.versions: list[str] = []
        self._metrics, self._figures = metrics, array("d")
        self._loads, self._seen = loads, 0

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def key(self) -> SeriesKey:
        return series_key(self.benchmark, self.dimensions)

    @property
    def title(self) -> str:
        return series_title(self.benchmark, {key: text for key, text in self.settings.items() if key != "benchmark"})

    def takes(self, loads: list[float]) -> bool:
        for mine, theirs in zip(self._loads, loads, strict=True):
            if mine > theirs * _APART or theirs > mine * _APART:
                return False
        return True

    def add(self, record: Record, loads: list[float], keep: int | None) -> None:
        self._seen += 1
        if loads != self._loads:
            self._loads = [mean + (new - mean) / self._seen for mean, new in zip(self._loads, loads, strict=True)]
        self.ids.append(hash(record.id))
        self.versions.append(intern(record.context.get("version", "")))
        self._figures.extend(map(record.metrics.get, self._metrics, repeat(nan)))
        if keep and len(self.ids) > keep:
            del self.ids[0], self.versions[0], self._figures[: len(self._metrics)]

    def values(self, metric: str, version: str | None = None) -> list[float]:
        """Return a metric from the runs that measured it, of any version or of one."""
        column = zip(self._figures[self._metrics.index(metric) :: len(self._metrics)], self.versions, strict=True)
        return [value for value, ran_on in column if value == value and version in (None, ran_on)]

    def workload(self, keys: Iterable[str]) -> Workload:
        measured = {key: load for key, load in zip(MEASURED_AS, self._loads, strict=True) if load}
        return workload_of(keys, self.settings | {"model": self.alias} if self.alias else self.settings, measured)


class GroupedRuns:
    """The groups in some records, which come oldest first, and what `trace` needs to hand out their failures.

    :param apart: Keys of the context, besides `gpu`, whose values are never pooled.
    :param keep: Hold only this many of the newest runs of each.
    :param aliases: The name that a model goes by in workloads, from `model_aliases`.
    """

    def __init__(
        self,
        records: Iterable[Record],
        metrics: Sequence[str],
        apart: Iterable[str] = (),
        keep: int | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.runs = 0
        self.timelines: dict[SeriesKey, Timeline] = {}
        self.unsuccessful: list[Record] = []
        self.noted: dict[str, dict[str, None]] = {key: {} for key in _NOTED}  # the values that complete runs state
        newest: dict[SeriesKey, Record] = {}
        keys = tuple(dict.fromkeys(("gpu", *apart)))
        found: dict[tuple[object, ...], list[RunGroup]] = {}
        for record in records:
            self.runs += 1
            if record.status != "complete":
                self.unsuccessful.append(record)
                continue
            if (series := series_key(record.benchmark, record.dimensions)) not in newest:
                self.timelines[series] = Timeline(record.benchmark, record.dimensions)
            newest[series] = record
            self.timelines[series].times.append(record.time.timestamp())
            if record.metrics.keys().isdisjoint(metrics):
                continue
            for key, values in self.noted.items():
                if value := record.context.get(key) or record.dimensions.get(key):
                    values[value] = None
            judged = load_metrics(record.dimensions)
            loads = [record.metrics.get(name, 0.0) if name in judged else 0.0 for name in _MEASURES]
            siblings = found.setdefault((series, *map(record.context.get, keys)), [])
            for group in siblings:
                if group.takes(loads):
                    siblings.remove(group)
                    break
            else:
                context = {key: record.context[key] for key in keys if key in record.context}
                group = RunGroup(record, context, metrics, loads)
                del siblings[NEWEST_LOADS - 1 :]
            siblings.insert(0, group)
            group.add(record, loads, keep)
        for series, record in newest.items():
            timeline = self.timelines[series]
            timeline.newest, timeline.duration = position_of(record), record.metrics.get("duration_s", 0)
            timeline.times.sort()
        self.groups = [group for siblings in found.values() for group in siblings]
        if aliases:
            for group in self.groups:
                group.alias = aliases.get(model_name(group.settings.get("model", "")))


def require_stated(keys: Iterable[str], everything: Sequence[RunGroup]) -> None:
    """Refuse a misspelt key, on which all runs would agree."""
    known = {key for group in everything for key in group.settings}
    for key in keys:
        if everything and key not in known and key not in MEASURED_AS:
            raise BenchtrailError(f"no selected run has a dimension or context {key!r}: try {', '.join(sorted(known))}")
