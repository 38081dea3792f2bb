"""Sums up runs by any dimensions and period."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from itertools import groupby, repeat
from math import nan

from msgspec import Struct

from benchtrail.analysis.mergeable import without_nan
from benchtrail.analysis.stats import percentile
from benchtrail.errors import BenchtrailError
from benchtrail.model.metrics import known_metric
from benchtrail.model.record import Record
from benchtrail.model.series import SeriesKey, series_key, series_title
from benchtrail.model.text import natural

DEFAULT_METRICS = ("output_tokens_per_s", "requests_per_s", "ttft_p99_ms", "tpot_mean_ms", "latency_mean_ms")
# Each gives the first day of the period that holds a UTC date.
PERIODS: dict[str, Callable[[date], date]] = {
    "day": lambda day: day,
    "week": lambda day: day - timedelta(days=day.weekday()),
    "month": lambda day: day.replace(day=1),
    "year": lambda day: day.replace(month=1, day=1),
}


class Spread(Struct):
    """How one figure varied from run to run. The median of several p99s is not the p99 of their requests."""

    runs: int
    min: float
    q1: float
    median: float
    q3: float
    max: float


class Summary(Struct):
    """Every run is counted; only complete runs enter the other figures."""

    period: date | None
    benchmark: str | None  # of a series; with `by`, it is in `group` if it was asked for
    group: dict[str, str]
    runs: int
    complete: int
    partial: int
    failed: int
    incomplete: int
    input_tokens: int | None
    output_tokens: int | None
    # Summed tokens over summed time, of the runs that state both.
    pooled_output_tokens_per_s: float | None
    across_runs: dict[str, Spread]


class _Group:
    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.figures = array("d")  # a row for each complete run: the metrics asked for
        self.input_tokens = self.output_tokens = self.timed_tokens = self.seconds = 0.0

    def add(self, record: Record, metrics: Sequence[str]) -> None:
        self.statuses[record.status] += 1
        if record.status != "complete":
            return
        measured = record.metrics
        self.figures.extend(map(measured.get, metrics, repeat(nan)))
        self.input_tokens += _tokens(measured, "input_tokens", "input_tokens_mean", "input_tokens_per_s")
        tokens = _tokens(measured, "output_tokens", "output_tokens_mean", "output_tokens_per_s")
        self.output_tokens += tokens
        if tokens and (seconds := measured.get("duration_s")):
            self.timed_tokens += tokens
            self.seconds += seconds

    def summary(
        self, period: date | None, benchmark: str | None, group: dict[str, str], metrics: Sequence[str]
    ) -> Summary:
        columns = {name: sorted(without_nan(self.figures[at :: len(metrics)])) for at, name in enumerate(metrics)}
        return Summary(
            period,
            benchmark,
            group,
            runs=self.statuses.total(),
            complete=self.statuses["complete"],
            partial=self.statuses["partial"],
            failed=self.statuses["failed"],
            incomplete=self.statuses["incomplete"],
            input_tokens=round(self.input_tokens) or None,
            output_tokens=round(self.output_tokens) or None,
            pooled_output_tokens_per_s=self.timed_tokens / self.seconds if self.seconds else None,
            across_runs={
                name: Spread(len(values), *(percentile(values, rank) for rank in (0, 25, 50, 75, 100)))
                for name, values in columns.items()
                if values
            },
        )


def summarize(
    records: Iterable[Record], by: Sequence[str] = (), period: str | None = None, metrics: Sequence[str] = ()
) -> Iterator[Summary]:
    """Yield a summary for each period and group. Records come oldest first, and one period is held at a time.

    :param by: Dimensions, context or `benchmark`. Default: each series by itself.
    """
    if period and period not in PERIODS:
        raise BenchtrailError(f"{period!r} is no period: choose from {', '.join(PERIODS)}")
    metrics = list(map(known_metric, dict.fromkeys(metrics))) or DEFAULT_METRICS
    unseen, last = set(by), None
    for start, runs in groupby(records, lambda record: PERIODS[period](record.time.date()) if period else None):
        groups: dict[SeriesKey, _Group] = defaultdict(_Group)
        for last in runs:
            key = series_key("", dict(_settings(last, by))) if by else series_key(last.benchmark, last.dimensions)
            groups[key].add(last, metrics)
        for benchmark, settings in sorted(groups, key=lambda key: natural(series_title(key[0], dict(key[1])))):
            unseen.difference_update(dict(settings))
            yield groups[benchmark, settings].summary(start, benchmark or None, dict(sorted(settings)), metrics)
    if unseen and last:
        known = ", ".join(["benchmark", *last.dimensions, *last.context])
        raise BenchtrailError(f"no selected run has a dimension or context {min(unseen)!r}: the newest has {known}")


def _settings(record: Record, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    for key in keys:
        if text := record.benchmark if key == "benchmark" else record.dimensions.get(key) or record.context.get(key):
            yield key, text


def _tokens(measured: dict[str, float], total: str, mean: str, rate: str) -> float:
    """Not every producer prints a total."""
    return (
        measured.get(total)
        or measured.get(mean, 0) * measured.get("requests", 0)
        or measured.get(rate, 0) * measured.get("duration_s", 0)
    )
