"""Gathers a stream of records into repeats: the runs of one series, on one GPU model, under one load."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import repeat
from math import nan
from sys import intern

from benchtrail.errors import BenchtrailError
from benchtrail.model.record import Record, series_title
from benchtrail.model.workloads import MEASURED_AS, Workload, workload_of

# Runs of a series whose measured load lies further apart than this are no repeats of each other.
_APART = 1.2
# A series whose load is different in every run would otherwise cost time and memory without bound.
NEWEST_LOADS = 16
_MEASURES = tuple(MEASURED_AS.values())

SeriesKey = tuple[str, frozenset[tuple[str, str]]]


class Repeats:
    """Holds eight bytes for each figure asked for, and no record."""

    __slots__ = ("_figures", "_loads", "_metrics", "_seen", "benchmark", "dimensions", "ids", "settings", "versions")

    def __init__(self, record: Record, apart: dict[str, str], metrics: Sequence[str], loads: list[float]) -> None:
        self.benchmark, self.dimensions = record.benchmark, record.dimensions
        self.settings = {"benchmark": record.benchmark} | apart | record.dimensions
        self.ids = array("q")  # hashed
        self.versions: list[str] = []
        self._metrics, self._figures = metrics, array("d")
        self._loads, self._seen = loads, 0

    def __len__(self) -> int:
        return len(self.ids)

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
        return workload_of(keys, self.settings, measured)


class Gathered:
    """The repeats in some records, which come oldest first, and the series that had runs of another status.

    :param apart: Keys of the context, besides `gpu`, whose values are never pooled.
    :param keep: Hold only this many of the newest runs of each.
    """

    def __init__(
        self, records: Iterable[Record], metrics: Sequence[str], apart: Iterable[str] = (), keep: int | None = None
    ) -> None:
        self.runs = 0
        # For each series, how many runs since its last complete one were partial or failed.
        self.failing: dict[SeriesKey, int] = {}
        keys = tuple(dict.fromkeys(("gpu", *apart)))
        found: dict[tuple[object, ...], list[Repeats]] = {}
        for record in records:
            self.runs += 1
            series = (record.benchmark, frozenset(record.dimensions.items()))
            if record.status in ("partial", "failed"):
                self.failing[series] = self.failing.get(series, 0) + 1
            if record.status != "complete" or record.metrics.keys().isdisjoint(metrics):
                continue
            self.failing.pop(series, None)
            loads = _measured_loads(record)
            siblings = found.setdefault((series, *map(record.context.get, keys)), [])
            for repeats in siblings:
                if repeats.takes(loads):
                    siblings.remove(repeats)
                    break
            else:
                context = {key: record.context[key] for key in keys if key in record.context}
                repeats = Repeats(record, context, metrics, loads)
                del siblings[NEWEST_LOADS - 1 :]
            siblings.insert(0, repeats)
            repeats.add(record, loads, keep)
        self.repeats = [repeats for siblings in found.values() for repeats in siblings]


def require_stated(keys: Iterable[str], everything: Sequence[Repeats]) -> None:
    """Refuse a misspelt key, on which all runs would agree."""
    known = {key for repeats in everything for key in repeats.settings}
    for key in keys:
        if everything and key not in known and key not in MEASURED_AS:
            raise BenchtrailError(f"no selected run has a dimension or context {key!r}: try {', '.join(sorted(known))}")


def _measured_loads(record: Record) -> list[float]:
    loads = list(map(record.metrics.get, _MEASURES, repeat(0.0)))
    # Under a set rate or limit, the concurrency that results is an outcome.
    if "concurrency" in record.dimensions or "request_rate" in record.dimensions:
        loads[-1] = 0.0
    return loads
