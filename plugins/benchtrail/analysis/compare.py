"""Compares two selections of runs, workload by workload."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from math import exp, inf
from statistics import fmean, median
from typing import Literal

from msgspec import Struct

from benchtrail.analysis.groups import GroupedRuns, RunGroup, require_stated
from benchtrail.analysis.pairing import Cause, Pairing, differences
from benchtrail.analysis.ratios import Estimate
from benchtrail.errors import BenchtrailError
from benchtrail.model.metrics import HEADLINES, TAILS, describe, known_metric
from benchtrail.model.record import Record
from benchtrail.model.series import SeriesKey, moment, series_key, series_title
from benchtrail.model.text import first_few
from benchtrail.model.timelines import Timeline, share_lost, trace
from benchtrail.model.workloads import LENGTHS, LOADS, Workload, plain, workload_keys, workload_order

LENGTH_TOLERANCE = 0.05

SideName = Literal["baseline", "candidate"]
Verdict = Literal["pass", "fail", "inconclusive"]
_Losses = dict[SeriesKey, list[float]]  # the share of its requests that each failed run lost

_FAILED = "crashed, hung, or lost over 1% of their requests"


class Ratio(Struct, kw_only=True):
    metric: str
    better: Literal["higher", "lower"] | None
    ratio: float  # candidate / baseline
    interval: tuple[float, float] | None  # 95%; None without repeats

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
    runs: int  # complete ones
    failed: int = 0  # runs of its series that did not complete
    gpu: str | None = None
    lost: float = 0  # the mean share of their requests that the failed runs lost


class Pair(Struct):
    baseline: Side
    candidate: Side
    differences: dict[str, tuple[str | None, str | None]]  # settings, as (baseline, candidate)
    ratios: list[PairRatio]
    moved: dict[str, tuple[float, float]] = {}  # measured lengths and loads that are not within the tolerance
    lacking: list[str] = []  # metrics that were asked for by name, and that only the baseline measured


class Unpaired(Struct):
    side: SideName
    series: Side
    cause: Cause
    reason: str
    option: str | None = None  # the one to add, if any could pair it


class Comparison(Struct):
    pairs: list[Pair]
    geometric_means: list[MeanRatio]  # one a metric, over the pairs that have it
    unpaired: list[Unpaired]
    also_differs: dict[str, tuple[str, str]] = {}  # version, commit, GPU and dates, as (baseline, candidate)
    verdict: Verdict | None = None  # under a threshold
    reasons: list[str] = []  # for a verdict other than `pass`

    def past(self, threshold: float) -> list[tuple[Pair, PairRatio]]:
        """Return the ratios that are worse by more than a fraction."""
        return [(pair, ratio) for pair in self.pairs for ratio in pair.ratios if ratio.worse_by > threshold]


def compare(
    baseline: Iterable[Record],
    candidate: Iterable[Record],
    *,
    metrics: Sequence[str] = (),
    also: Sequence[str] = (),
    on: Sequence[str] = (),
    ignore: Sequence[str] = (),
    tolerance: float = LENGTH_TOLERANCE,
    aliases: Mapping[str, str] | None = None,
) -> Comparison:
    """Pair the complete runs of two selections on their workload. Each is read once, oldest run first.

    :param metrics: Default: a throughput, and the typical and the tail TTFT, TPOT and latency.
    :param also: Metrics to add to those.
    :param on: Dimensions or context that partners must share as well.
    :param ignore: Parts of the workload that partners need not share.
    :param tolerance: The fraction by which the lengths of partners may differ.
    :param aliases: Model names that stand for another, from `model_aliases`.
    """
    families: list[tuple[str, ...]] = [(known_metric(name),) for name in dict.fromkeys(metrics)]
    asked = list(dict.fromkeys([*metrics, *also]))
    families = families or [*HEADLINES.values(), *TAILS]
    families += [(name,) for name in also if (name,) not in families]
    names = list(dict.fromkeys(name for family in families for name in family))
    keys = workload_keys(("model", *LENGTHS, *LOADS), on, ignore)
    before = _usable("baseline", GroupedRuns(baseline, names, apart=on, aliases=aliases), names)
    after = _usable("candidate", GroupedRuns(candidate, names, apart=on, aliases=aliases), names)
    require_stated(on, before.groups + after.groups)
    pairing = Pairing(before.groups, after.groups, keys, tolerance)

    failed = _failures(before, after)

    def side(name: SideName, group: RunGroup) -> Side:
        workload = plain(pairing.workloads[group])
        shares, gpu = failed[name].get(group.key, []), group.settings.get("gpu")
        return Side(
            group.title, group.benchmark, group.dimensions, workload, len(group), len(shares), gpu, fmean(shares or [0])
        )

    pairs, unpaired, estimates = [], [], defaultdict(list)
    for old in before.groups:
        if (new := pairing.partners.get(old)) is None:
            cause, reason = pairing.explain(old)
            option = pairing.option_for(old, ("baseline", "candidate"))
            if cause == "no partner" and old.key in failed["candidate"]:
                cause, reason, option = "failed", f"the candidate's runs of it {_FAILED}", None
            unpaired.append(Unpaired("baseline", side("baseline", old), cause, reason, option))
        elif found := _ratios(old, new, families):
            sides = side("baseline", old), side("candidate", new)
            lacking = [name for name in asked if old.values(name) and not new.values(name)]
            ratios = [ratio for ratio, _ in found]
            pairs.append(Pair(*sides, differences(old, new), ratios, pairing.moved(old, new), lacking))
            for ratio, estimate in found:
                estimates[ratio.metric].append(estimate)
        else:
            reason = f"it shares none of the metrics with {new.title}"
            unpaired.append(Unpaired("baseline", side("baseline", old), "no common metric", reason))
    for new in after.groups:
        if new not in pairing.partners:
            option = pairing.option_for(new, ("candidate", "baseline"))
            unpaired.append(Unpaired("candidate", side("candidate", new), *pairing.explain(new), option))
    named = {series_key(lone.series.benchmark, lone.series.dimensions) for lone in unpaired if lone.cause == "failed"}
    for name, grouped in zip(failed, (before, after), strict=True):
        unpaired += _never_completed(name, grouped, failed[name], named if name == "candidate" else ())
        unpaired += () if metrics else _without_default_metrics(name, grouped, failed[name])
    pairs.sort(key=lambda pair: (workload_order(pair.baseline.workload, keys), pair.baseline.title))
    means = [_mean(name, estimates[name]) for name in names if name in estimates]
    facts = zip(_facts(before).items(), _facts(after).values(), strict=True)
    return Comparison(pairs, means, unpaired, {key: (old, new) for (key, old), new in facts if old != new})


def _usable(name: SideName, grouped: GroupedRuns, metrics: Sequence[str]) -> GroupedRuns:
    if not grouped.runs:
        raise BenchtrailError(f"the {name} selects no runs")
    # A candidate that only crashed is a result.
    if not grouped.groups and not (name == "candidate" and grouped.unsuccessful):
        raise BenchtrailError(f"the {name} has no complete run that measured any of {', '.join(metrics)}")
    return grouped


def _never_completed(
    name: SideName, runs: GroupedRuns, failed: _Losses, named: Container[SeriesKey]
) -> Iterator[Unpaired]:
    for key, shares in failed.items():
        if key not in runs.timelines and key not in named:
            yield Unpaired(name, _without_figures(key, 0, shares), "no complete run", f"its runs {_FAILED}")


def _without_default_metrics(name: SideName, runs: GroupedRuns, failed: _Losses) -> Iterator[Unpaired]:
    measured = {group.key for group in runs.groups}
    for key, timeline in runs.timelines.items():
        if key not in measured:
            series = _without_figures(key, len(timeline.times), failed.get(key, []))
            yield Unpaired(name, series, "no default metric", "it has no rate or latency", "--metric NAME")


def _without_figures(key: SeriesKey, runs: int, shares: Sequence[float]) -> Side:
    title = series_title(key[0], dimensions := dict(sorted(key[1])))
    return Side(title, key[0], dimensions, {}, runs, len(shares), lost=fmean(shares or [0]))


def _failures(before: GroupedRuns, after: GroupedRuns) -> dict[SideName, _Losses]:
    """The work is over when it is compared, so an unfinished run has hung."""
    timelines: dict[SeriesKey, Timeline] = {}
    for key, own in (*before.timelines.items(), *after.timelines.items()):
        both = timelines.setdefault(key, Timeline(own.benchmark, own.dimensions))
        both.times = sorted(both.times + own.times)
    owners = trace(list(timelines.values()), before.unsuccessful + after.unsuccessful, now=inf)
    shares: dict[SideName, _Losses] = {"baseline": {}, "candidate": {}}
    for lost, side in zip(shares.values(), (before, after), strict=True):
        for run in side.unsuccessful:
            for owner in owners[run.id]:
                lost.setdefault(series_key(owner.benchmark, owner.dimensions), []).append(share_lost(run))
    return shares


def _facts(side: GroupedRuns) -> dict[str, str]:
    times = [time for one in side.timelines.values() for time in (one.times[0], one.times[-1])]
    days = dict.fromkeys(f"{moment(pick(times)):%Y-%m-%d}" for pick in (min, max) if times)
    return {key: first_few(list(values)) for key, values in side.noted.items()} | {"dates": " to ".join(days)}


def _ratios(old: RunGroup, new: RunGroup, families: Iterable[Sequence[str]]) -> list[tuple[PairRatio, Estimate]]:
    if not set(old.ids).isdisjoint(new.ids):
        raise BenchtrailError(f"both selections hold the same runs of {old.title}: make them exclude each other")
    found = {}
    for family in families:
        for metric in family:
            before, after = old.values(metric), new.values(metric)
            if before and after and median(before):
                estimate = Estimate.of_medians(before, after)
                ratio = PairRatio(
                    metric=metric,
                    better=_better(metric),
                    ratio=median(after) / median(before),
                    interval=estimate.interval(),
                    baseline=median(before),
                    candidate=median(after),
                )
                found[metric] = ratio, estimate
                break
    return list(found.values())


def _mean(metric: str, estimates: Sequence[Estimate]) -> MeanRatio:
    mean = Estimate.geometric_mean(estimates)
    return MeanRatio(
        metric=metric, better=_better(metric), ratio=exp(mean.log_ratio), interval=mean.interval(), pairs=len(estimates)
    )


def _better(metric: str) -> Literal["higher", "lower"] | None:
    return known.better if (known := describe(metric)) else None
