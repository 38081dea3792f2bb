"""Runs in one file that differ only in a load which their reports do not state are points of a sweep."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from math import floor, log2

from benchtrail.model.record import Record
from benchtrail.model.series import series_key
from benchtrail.model.workloads import OTHER_LOAD, SWEEP_DIMENSIONS, load_metrics
from benchtrail.readers.core.run import Run

SWEEP_KEYS = frozenset(SWEEP_DIMENSIONS.values())
_BORDER = 1.06  # small enough that two points of one sweep never get the same name


def mark_sweep_points(runs: Sequence[Run]) -> None:
    groups = defaultdict(list)
    for run in runs:
        groups[series_key(run.benchmark, run.dimensions)].append(run)
    for group in groups.values():
        for metric in load_metrics(group[0].dimensions):
            points = _points(group, metric)
            for point in points if len(points) > 1 else ():
                value = _rounded_load(point[len(point) // 2].metrics[metric])
                for run in point:
                    run.dimensions[SWEEP_DIMENSIONS[metric]] = value


class KnownPoints:
    """Keeps a point whose load wavers on the border between two names under the name that it had first."""

    def __init__(self, series: Iterable[tuple[str, dict[str, str]]] = ()) -> None:
        self._series = {series_key(benchmark, dimensions) for benchmark, dimensions in series}

    def join(self, run: Record) -> None:
        names = [
            [
                (key, run.dimensions[key]),
                *((key, _rounded_load(run.metrics[metric] * by)) for by in (_BORDER, 1 / _BORDER)),
            ]
            for metric, key in SWEEP_DIMENSIONS.items()
            if key in run.dimensions and run.metrics.get(metric)
        ]
        options = (run.dimensions | dict(choice) for choice in product(*names))
        known = (option for option in options if series_key(run.benchmark, option) in self._series)
        run.dimensions = next(known, run.dimensions)
        self._series.add(series_key(run.benchmark, run.dimensions))


def _points(runs: Sequence[Run], metric: str) -> list[list[Run]]:
    points: list[list[Run]] = []
    for run in sorted((run for run in runs if run.metrics.get(metric, 0) > 0), key=lambda run: run.metrics[metric]):
        if not points or run.metrics[metric] > OTHER_LOAD * points[-1][0].metrics[metric]:
            points.append([])
        points[-1].append(run)
    return points


def _rounded_load(value: float) -> str:
    """Name a load by the nearest of 1, 1.5, 2, 3, 4, 6, 8, 12..., so that it keeps its name the next night."""
    step = floor(2 * log2(value) + 0.5)
    return f"~{2 ** (step // 2) * (1.5 if step % 2 else 1):.10g}"
