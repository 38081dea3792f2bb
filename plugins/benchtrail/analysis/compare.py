"""Compares two selections of runs, workload by workload."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import exp
from statistics import median
from typing import Literal

from msgspec import Struct

from benchtrail.analysis.limits import known_metric
from benchtrail.analysis.pairing import Cause, Pairing, differences
from benchtrail.analysis.ratios import Estimate
from benchtrail.analysis.repeats import Gathered, Repeats, SeriesKey, require_stated
from benchtrail.errors import BenchtrailError
from benchtrail.model.metrics import describe
from benchtrail.model.record import Record, series_title
from benchtrail.model.workloads import LENGTHS, LOADS, Workload, plain, workload_keys, workload_order

LENGTH_TOLERANCE = 0.05

# Of each family, the first that both partners measured.
_HEADLINES = (
    ("output_tokens_per_s", "total_tokens_per_s", "requests_per_s"),
    ("ttft_p50_ms", "ttft_mean_ms"),
    ("tpot_p50_ms", "tpot_mean_ms"),
    ("latency_p50_ms", "latency_mean_ms"),
)

SideName = Literal["baseline", "candidate"]


class Ratio(Struct, kw_only=True):
    metric: str
    better: Literal["higher", "lower"] | None
    ratio: float  # candidate / baseline
    interval: tuple[float, float] | None  # 95%; None without two runs on each side

    @property
    def worse_by(self) -> float:
        """The fraction by which the candidate is worse; negative if it is better."""
        # Rounded, so that 95 against 100 is not past a threshold of 5%.
        return round({"higher": 1 - self.ratio, "lower": self.ratio - 1, None: 0.0}[self.better], 12)

    @property
    def verdict(self) -> Literal["better", "worse", "within noise", ""]:
        """Empty where there is no better direction, or no repeats to tell the noise by."""
        if not self.interval or not self.better:
            return ""
        if self.interval[0] <= 1 <= self.interval[1]:
            return "within noise"
        return "worse" if self.worse_by > 0 else "better"


class PairRatio(Ratio, kw_only=True):
    baseline: float  # the median of its runs
    candidate: float


class MeanRatio(Ratio, kw_only=True):
    pairs: int


class Side(Struct):
    title: str
    benchmark: str
    dimensions: dict[str, str]
    workload: Workload
    runs: int


class Pair(Struct):
    baseline: Side
    candidate: Side
    differences: dict[str, tuple[str | None, str | None]]  # settings, as (baseline, candidate)
    ratios: list[PairRatio]


class Unpaired(Struct):
    side: SideName
    series: Side
    cause: Cause
    reason: str


class Comparison(Struct):
    pairs: list[Pair]
    geometric_means: list[MeanRatio]  # one a metric, over the pairs that have it
    unpaired: list[Unpaired]

    def past(self, threshold: float) -> list[tuple[Pair, PairRatio]]:
        """Return the ratios that are worse by more than a fraction."""
        return [(pair, ratio) for pair in self.pairs for ratio in pair.ratios if ratio.worse_by > threshold]


def compare(
    baseline: Iterable[Record],
    candidate: Iterable[Record],
    *,
    metrics: Sequence[str] = (),
    on: Sequence[str] = (),
    ignore: Sequence[str] = (),
    tolerance: float = LENGTH_TOLERANCE,
) -> Comparison:
    """Pair the complete runs of two selections on their workload. Each is read once, oldest run first.

    :param metrics: Default: a throughput, and the typical TTFT, TPOT and latency.
    :param on: Dimensions or context that partners must share as well.
    :param ignore: Parts of the workload that partners need not share.
    :param tolerance: The fraction by which the lengths of partners may differ.
    """
    families = [(known_metric(name),) for name in dict.fromkeys(metrics)] or _HEADLINES
    names = [name for family in families for name in family]
    keys = workload_keys(("model", *LENGTHS, *LOADS), on, ignore)
    before, after = _gather("baseline", baseline, names, on), _gather("candidate", candidate, names, on)
    require_stated(on, before.repeats + after.repeats)
    pairing = Pairing(before.repeats, after.repeats, keys, tolerance)

    def side(repeats: Repeats) -> Side:
        workload = plain(pairing.workloads[repeats])
        return Side(repeats.title, repeats.benchmark, repeats.dimensions, workload, len(repeats))

    pairs, unpaired, estimates = [], [], defaultdict(list)
    for old in before.repeats:
        if (new := pairing.partners.get(old)) is None:
            cause, reason = pairing.explain(old)
            if cause == "no partner" and _has_failed(old, after.failing, pairing.common_keys):
                cause, reason = "failed", "the candidate's runs of it failed, or lost over 1% of their requests"
            unpaired.append(Unpaired("baseline", side(old), cause, reason))
        elif found := _ratios(old, new, families):
            pairs.append(Pair(side(old), side(new), differences(old, new), [ratio for ratio, _ in found]))
            for ratio, estimate in found:
                estimates[ratio.metric].append(estimate)
        else:
            reason = f"it shares none of the metrics with {new.title}"
            unpaired.append(Unpaired("baseline", side(old), "no common metric", reason))
    for new in after.repeats:
        if new not in pairing.partners:
            unpaired.append(Unpaired("candidate", side(new), *pairing.explain(new)))
    unpaired += [*_never_complete("baseline", before), *_never_complete("candidate", after)]
    pairs.sort(key=lambda pair: (workload_order(pair.baseline.workload, keys), pair.baseline.title))
    return Comparison(pairs, [_mean(name, estimates[name]) for name in names if name in estimates], unpaired)


def _gather(name: SideName, records: Iterable[Record], metrics: Sequence[str], on: Sequence[str]) -> Gathered:
    gathered = Gathered(records, metrics, apart=on)
    if not gathered.runs:
        raise BenchtrailError(f"the {name} selects no runs")
    # A candidate that only crashed is a result.
    if not gathered.repeats and not (name == "candidate" and gathered.failing):
        raise BenchtrailError(f"the {name} has no complete run that measured any of {', '.join(metrics)}")
    return gathered


def _never_complete(name: SideName, gathered: Gathered) -> Iterator[Unpaired]:
    # By name, since a crash prints few settings.
    by_name = defaultdict(list)
    for repeats in gathered.repeats:
        by_name[repeats.benchmark, repeats.dimensions.get("name")].append(repeats.dimensions.items())
    for (benchmark, settings), runs in gathered.failing.items():
        dimensions = dict(sorted(settings))
        if not any(settings <= others for others in by_name[benchmark, dimensions.get("name")]):
            series = Side(series_title(benchmark, dimensions), benchmark, dimensions, {}, runs)
            yield Unpaired(name, series, "no complete run", "its runs failed, or lost over 1% of their requests")


def _ratios(old: Repeats, new: Repeats, families: Iterable[Sequence[str]]) -> list[tuple[PairRatio, Estimate]]:
    if not set(old.ids).isdisjoint(new.ids):
        raise BenchtrailError(f"both selections hold the same runs of {old.title}: make them exclude each other")
    found = []
    for family in families:
        for metric in family:
            before, after = ([value for value in side.values(metric) if value > 0] for side in (old, new))
            if before and after:
                estimate = Estimate.of_medians(before, after)
                ratio = PairRatio(
                    metric=metric,
                    better=_better(metric),
                    ratio=median(after) / median(before),
                    interval=estimate.interval(),
                    baseline=median(before),
                    candidate=median(after),
                )
                found.append((ratio, estimate))
                break
    return found


def _mean(metric: str, estimates: Sequence[Estimate]) -> MeanRatio:
    mean = Estimate.geometric_mean(estimates)
    return MeanRatio(
        metric=metric, better=_better(metric), ratio=exp(mean.log_ratio), interval=mean.interval(), pairs=len(estimates)
    )


def _better(metric: str) -> Literal["higher", "lower"] | None:
    return known.better if (known := describe(metric)) else None


def _has_failed(repeats: Repeats, failing: Iterable[SeriesKey], common_keys: set[str]) -> bool:
    """A crash prints few settings, so it counts toward every series that has all its own."""
    return any(
        benchmark == repeats.benchmark
        and all(repeats.dimensions.get(key) == text for key, text in dimensions if key in {"name", *common_keys})
        for benchmark, dimensions in failing
    )
