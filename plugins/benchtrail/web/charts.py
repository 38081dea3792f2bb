"""Lays charts out. The templates draw them as SVG, in which every point is a link that a keyboard can reach."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from benchtrail.analysis.best import Configuration, Ranking
from benchtrail.analysis.compare import PairRatio
from benchtrail.gate.findings import PastChange
from benchtrail.model.record import Record

WIDTH, HEIGHT = 560, 210
LEFT, RIGHT, TOP, BOTTOM = 58, WIDTH - 14, 24, HEIGHT - 36
FRONT_BOTTOM = 290
_CHARACTER = 6.5  # the width of one, in a label
_MOST_BOUNDARIES = 40
_LARGEST = sys.float_info.max


class Scale:
    def __init__(self, low: float, high: float, start: float, end: float) -> None:
        self.low, self.high, self._start, self._end = low, high, start, end

    def __call__(self, value: float) -> float:
        # Halved, since the span between two finite figures need not be finite.
        share = (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2) if self.high / 2 > self.low / 2 else 0.5
        return round(self._start + share * (self._end - self._start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """About four round figures, each with its place."""
        rough = max(self.high / 4 - self.low / 4, 1e-12)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= 0.8 * rough)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        values = [count * step for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        return [(self(value), f"{value:,.{decimals}f}" if abs(value) < 1e7 else f"{value:.4g}") for value in values]


def around(values: Sequence[float], start: float, end: float) -> Scale:
    """Span at least a tenth of the level, so that noise does not look like an earthquake."""
    low, high = min(values), max(values)
    margin = max(high / 10 - low / 10, abs(high) / 20 - (high / 2 - low / 2)) or 1
    return Scale(max(low - margin, 0 if low >= 0 else -_LARGEST), min(high + margin, _LARGEST), start, end)


def line(points: Sequence[tuple[float, float | None]], x: Scale, y: Scale) -> str:
    """Return a path that breaks where a run is missing or measured nothing."""
    gaps = [later - earlier for (earlier, _), (later, _) in pairwise(points) if later > earlier]
    longest = 1.75 * median_high(gaps or [0.0])
    pieces, previous = [], None
    for time, value in points:
        if value is not None:
            joined = previous is not None and time - previous <= longest
            pieces.append(f"L{x(time)} {y(value)}" if joined else f"M{x(time)} {y(value)}h0")
        previous = None if value is None else time
    return "".join(pieces)


def sparkline(trend: Sequence[tuple[float, float | None]]) -> str:
    values = [value for _, value in trend if value is not None]
    return line(trend, Scale(trend[0][0], trend[-1][0], 2, 108), around(values, 25, 1)) if len(values) > 1 else ""


@dataclass
class History:
    metric: str
    path: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    boundaries: list[tuple[float, str]]  # The label is empty where there is no room for it.
    changes: list[tuple[float, str, float | None]] = field(default_factory=list)  # place, outcome and size
    points: list[tuple[float, float, Record]] = field(default_factory=list)  # Runs with no figure lie below the axis.


def history(metric: str, runs: Sequence[Record], changes: Iterable[PastChange]) -> History:
    """Lay out runs, oldest first, of which at least one is complete and measured the metric."""
    figures = [
        (run.time.timestamp(), run.metrics.get(metric) if run.status == "complete" and not run.excluded else None)
        for run in runs
    ]
    x = Scale(figures[0][0], figures[-1][0], LEFT + 8, RIGHT - 8)
    y = around([value for _, value in figures if value is not None], BOTTOM, TOP)
    chart = History(metric, line(figures, x, y), _dates(x), y.ticks(), _boundaries(runs, x))
    for run, (time, value) in zip(runs, figures, strict=True):
        if value is not None or run.status != "complete" or run.excluded:
            chart.points.append((x(time), BOTTOM + 8 if value is None else y(value), run))
    for change in changes:
        time = change.event.first.time.timestamp()
        for shift in change.event.shifts:
            if shift.metric == metric and x.low <= time <= x.high:
                chart.changes.append((x(time), change.outcome, shift.at_first or shift.size))
    return chart


def _dates(x: Scale) -> list[tuple[float, str]]:
    first, last = (datetime.fromtimestamp(time, UTC) for time in (x.low, x.high))
    if last - first < timedelta(days=3):
        times = sorted({x.low, (x.low + x.high) / 2, x.high})
        return [(x(time), f"{datetime.fromtimestamp(time, UTC):%b %d %H:%M}") for time in times]
    days = (last - first).days
    midnight = first.replace(hour=0, minute=0, second=0, microsecond=0)
    ticks = [midnight + timedelta(days=day) for day in range(1, days + 1, math.ceil(days / 5))]
    return [(x(tick.timestamp()), f"{tick:%b %d}" if days < 200 else f"{tick:%Y-%m-%d}") for tick in ticks]


def _boundaries(runs: Sequence[Record], x: Scale) -> list[tuple[float, str]]:
    """Where each version begins. If nearly every run has its own, lines would say nothing."""
    stated = [(x(run.time.timestamp()), run.context["version"]) for run in runs if "version" in run.context]
    starts = stated[:1] + [later for earlier, later in pairwise(stated) if earlier[1] != later[1]]
    if len(starts) > _MOST_BOUNDARIES:
        return []
    labelled, free = [], 0.0
    for place, version in starts:
        end = place + _CHARACTER * (len(version) + 1)
        fits = free <= place and end <= WIDTH + _CHARACTER
        labelled.append((place, version if fits else ""))
        free = end if fits else free
    return labelled


@dataclass
class Front:
    path: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    points: list[tuple[float, float, Configuration, int]]  # from left to right, each with its rank


def front(ranking: Ranking) -> Front | None:
    """Lay out throughput against a user's speed, if there is more than one point."""
    plotted = [
        (one.per_user, one.throughput, one, rank)
        for rank, one in enumerate(ranking.configurations)
        if one.per_user is not None and one.throughput is not None
    ]
    if len(plotted) < 2:
        return None
    x = around([speed for speed, *_ in plotted], LEFT, RIGHT)
    y = around([0, *(rate for _, rate, *_ in plotted)], FRONT_BOTTOM, TOP)
    points = [(x(speed), y(rate), one, rank) for speed, rate, one, rank in sorted(plotted, key=lambda it: it[:2])]
    path = "L".join(f"{across} {up}" for across, up, one, _ in points if one.on_front)
    return Front(path and f"M{path}", x.ticks(), y.ticks(), points)


class CurvePoint(NamedTuple):
    x: float
    baseline: float
    candidate: float
    load: float
    ratio: PairRatio
    is_labelled: bool


class Curves(NamedTuple):
    metric: str
    load: str
    crosses: bool
    y_ticks: list[tuple[float, str]]
    points: list[CurvePoint]


def curves(load: str, ratios: Sequence[tuple[float, PairRatio]], crosses: bool) -> Curves:
    """Lay out both sides over a rising load, which sweeps double from one point to the next."""
    x = Scale(math.log(ratios[0][0]), math.log(ratios[-1][0]), LEFT + 20, RIGHT - 20)
    y = around([0, *(value for _, one in ratios for value in (one.baseline, one.candidate))], BOTTOM, TOP)
    points, free = [], 0.0
    for amount, one in ratios:
        place = x(math.log(amount))
        points.append(CurvePoint(place, y(one.baseline), y(one.candidate), amount, one, fits := free <= place))
        free = place + 8 * _CHARACTER if fits else free
    return Curves(ratios[0][1].metric, load, crosses, y.ticks(), points)
