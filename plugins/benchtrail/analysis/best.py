"""For each workload, the configuration to deploy within limits, what it costs, and the Pareto front."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import inf
from statistics import median
from typing import Literal, get_args

from msgspec import Struct

from benchtrail.analysis import sustained
from benchtrail.analysis.costs import Costing, Fleet, dollars_per_million
from benchtrail.analysis.groups import GroupedRuns, RunGroup, require_stated
from benchtrail.analysis.limits import Limit
from benchtrail.model.metrics import worse_sign
from benchtrail.model.record import Record
from benchtrail.model.text import first_few
from benchtrail.model.timelines import Timeline, trace
from benchtrail.model.workloads import (
    LENGTHS,
    LOADS,
    Workload,
    gpu_count,
    mismatches,
    plain,
    rate_per_gpu,
    workload_keys,
    workload_order,
)

# A configuration is judged as it is now: by those of its newest runs that ran on its newest version and level.
NEWEST_RUNS = 10
_RUNS_TO_SEE_A_STEP = 6
# The points of a sweep each draw their own prompts, and real ones come out over 5% apart.
LENGTH_TOLERANCE = 0.1

_SYSTEM, _PER_GPU = "output_tokens_per_s", "output_tokens_per_s_per_gpu"
_POOLED_DECODE, _POOLED_PER_USER = "pooled_decode_speed_tokens_per_s", "pooled_output_tokens_per_s_per_user"
# Producers define a user's speed differently, and one front must use one definition.
_PER_USER = ("output_tokens_per_s_per_user", _POOLED_DECODE, _POOLED_PER_USER)
_NEEDED = (_SYSTEM, _PER_GPU, *_PER_USER, "tpot_mean_ms", "latency_mean_ms", "output_tokens_mean", *sustained.METRICS)

Objective = Literal["dollars_per_hour", "gpus", "dollars_per_million_tokens", "throughput"]


class Configuration(Struct):
    title: str
    benchmark: str
    dimensions: dict[str, str]
    load: Workload  # concurrency, request rate and batch size
    version: str | None
    runs: int
    gpus: float | None
    metrics: dict[str, float]  # medians of its runs
    rejected: list[str]  # why it cannot be the best; empty if it can
    throughput: float | None = None  # the ranking's `throughput_metric`
    per_user: float | None = None  # the ranking's `per_user_metric`
    on_front: bool = False
    gpu: str | None = None
    requests_per_s: float | None = None  # as served
    sustained: bool = True  # whether it held the load that its settings name
    dollars_per_million_tokens: float | None = None  # of output
    fleet: Fleet | None = None  # for the demand

    def cost(self, objective: Objective) -> float | None:
        """Less is better."""
        if objective in ("dollars_per_hour", "gpus"):
            return getattr(self.fleet, objective, None)
        if objective == "throughput":
            return -self.throughput if self.throughput else None
        return self.dollars_per_million_tokens


class Ranking(Struct):
    workload: Workload
    # Per GPU, unless no configuration states how many it used.
    throughput_metric: str
    per_user_metric: str | None
    best: Configuration | None
    configurations: list[Configuration]  # in the order of `ranked_by`, those that lack it last
    ranked_by: Objective = "throughput"
    notes: list[str] = []  # what a reader must know to trust the ranking

    @property
    def front(self) -> list[Configuration]:
        """Those that no other beats on both axes, limits aside, from most throughput to the fastest for a user."""
        return sorted((one for one in self.configurations if one.on_front), key=lambda one: -(one.throughput or 0))

    def columns(self) -> dict[str, Callable[[Configuration], float | None]]:
        """Return, by heading, the figures of load, cost and capacity that any configuration has."""
        return {name: get for name, get in _COLUMNS.items() if any(map(get, self.configurations))}


_COLUMNS: dict[str, Callable[[Configuration], float | None]] = {
    "req/s": lambda one: one.requests_per_s,
    "$/M tok": lambda one: one.dollars_per_million_tokens,
    "replicas": lambda one: one.fleet.replicas if one.fleet else None,
    "GPUs": lambda one: one.cost("gpus"),
    "$/hour": lambda one: one.cost("dollars_per_hour"),
}


def best(
    records: Iterable[Record],
    limits: Sequence[Limit] = (),
    *,
    on: Sequence[str] = (),
    ignore: Sequence[str] = (),
    tolerance: float = LENGTH_TOLERANCE,
    aliases: Mapping[str, str] | None = None,
    costing: Costing | None = None,
) -> list[Ranking]:
    """Rank the configurations of each model and pair of lengths. Records are read once, oldest first.

    :param on: Dimensions or context, such as `gpu`, to rank separately as well.
    :param ignore: Parts of the workload not to rank separately.
    :param tolerance: The fraction by which the lengths of one workload may differ.
    :param aliases: Model names that stand for another, from `model_aliases`.
    :param costing: Prices and a demand, to rank by what they come to.
    """
    costing = costing or Costing()
    keys = workload_keys(("model", *LENGTHS), on, ignore)
    names = tuple(dict.fromkeys([*_NEEDED, *(limit.metric for limit in limits)]))
    grouped = GroupedRuns(records, names, apart=on, keep=NEWEST_RUNS, aliases=aliases)
    require_stated(on, grouped.groups)
    trace(list(grouped.timelines.values()), grouped.unsuccessful, time.time())
    workloads = {group: group.workload(keys) for group in grouped.groups}
    by_model: dict[object, list[tuple[Workload, list[Configuration]]]] = defaultdict(list)
    for group, workload in sorted(workloads.items(), key=lambda item: workload_order(item[1], keys)):
        configuration = _judge(group, names, limits, grouped.timelines[group.key])
        if _SYSTEM not in configuration.metrics and _PER_GPU not in configuration.metrics:
            continue
        _add_costs(configuration, costing)
        contests = by_model[workload.get("model")]
        for shared, members in reversed(contests):
            if not mismatches(shared, workload, tolerance):
                members.append(configuration)
                break
        else:
            contests.append((workload, [configuration]))
    rankings = [_rank(plain(shared), members, costing) for found in by_model.values() for shared, members in found]
    for ranking in rankings if "model" in keys else ():
        _withhold_among_unknown_models(ranking)
    return rankings


def pareto_front(points: Sequence[tuple[float, float]]) -> list[int]:
    """Return the indices of the points that no other equals or beats on both axes and beats on one."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=points.__getitem__, reverse=True):
        if not front or points[index][1] > points[front[-1]][1] or points[index] == points[front[-1]]:
            front.append(index)
    return front


def _judge(group: RunGroup, names: Sequence[str], limits: Sequence[Limit], timeline: Timeline) -> Configuration:
    version, gpus = group.versions[-1], gpu_count(group.settings)
    runs = _runs_at_this_level(group, [_SYSTEM, *(limit.metric for limit in limits)])
    metrics = {name: median(values[-runs:]) for name in names if (values := group.values(name, version))}
    if (per_gpu := rate_per_gpu(metrics, gpus)) is not None:
        metrics[_PER_GPU] = per_gpu
    if per_gpu and not gpus and _SYSTEM in metrics:
        gpus = float(round(metrics[_SYSTEM] / per_gpu))
    if metrics.get("tpot_mean_ms"):
        metrics.setdefault(_POOLED_DECODE, 1000 / metrics["tpot_mean_ms"])
    if metrics.get("latency_mean_ms") and "output_tokens_mean" in metrics:
        metrics.setdefault(_POOLED_PER_USER, 1000 * metrics["output_tokens_mean"] / metrics["latency_mean_ms"])
    rejected = [
        f"{limit.metric} is {metrics[limit.metric]:.6g}" if limit.metric in metrics else f"{limit.metric} not measured"
        for limit in limits
        if not limit.allows(metrics.get(limit.metric))
    ]
    if failing := len(timeline.streak()):
        rejected.append(f"its newest {failing} runs failed" if failing > 1 else "its newest run failed")
    elif often := timeline.frequent_failures():
        rejected.append(f"it fails often: {len(often)} times of late")
    load = group.workload(LOADS)
    if short := sustained.shortfall(load, metrics):
        rejected.append(short)
    return Configuration(
        *(group.title, group.benchmark, group.dimensions, plain(load), version or None, runs, gpus, metrics, rejected),
        gpu=group.settings.get("gpu"),
        requests_per_s=sustained.achieved_rate(metrics),
        sustained=not short,
    )


def _runs_at_this_level(group: RunGroup, metrics: Iterable[str]) -> int:
    """After a step in any of the metrics, earlier runs promise what is gone."""
    if (runs := group.versions.count(version := group.versions[-1])) < _RUNS_TO_SEE_A_STEP:
        return runs
    from benchtrail.analysis.changes import runs_since_step  # numpy is most of the start-up.

    return min(runs_since_step(group.values(metric, version), worse_sign(metric)) or runs for metric in metrics)


def _add_costs(one: Configuration, costing: Costing) -> None:
    price = costing.price_of(one.gpu)
    one.dollars_per_million_tokens = dollars_per_million(price, one.metrics.get(_PER_GPU))
    one.fleet = costing.fleet(one.requests_per_s, one.gpus, price)


def _rank(workload: Workload, configurations: list[Configuration], costing: Costing) -> Ranking:
    throughput = _PER_GPU if any(_PER_GPU in one.metrics for one in configurations) else _SYSTEM
    per_user = max(_PER_USER, key=lambda name: sum(name in one.metrics for one in configurations))
    plotted, points = [], []
    for one in configurations:
        one.throughput, one.per_user = one.metrics.get(throughput), one.metrics.get(per_user)
        if one.sustained and one.throughput is not None and one.per_user is not None:
            plotted.append(one)
            points.append((one.throughput, one.per_user))
    for index in pareto_front(points):
        plotted[index].on_front = True

    # Replicas come whole, so under a demand the cheapest tokens need not make the cheapest fleet.
    known = [name for name in get_args(Objective) if any(one.cost(name) is not None for one in configurations)]
    objectives: list[Objective] = known or ["throughput"]
    for one in configurations:
        if one.cost(objectives[0]) is None:
            one.rejected.append(_why_unranked(one, objectives[0]))
    configurations.sort(
        key=lambda one: ([one.cost(name) or inf for name in objectives], -(one.per_user or 0), one.title)
    )
    winner = next((one for one in configurations if not one.rejected), None)
    has_speeds = any(one.throughput is not None and one.per_user is not None for one in configurations)
    ranking = Ranking(workload, throughput, per_user if has_speeds else None, winner, configurations, objectives[0])
    ranking.notes = list(_notes(ranking, costing))
    return ranking


def _withhold_among_unknown_models(ranking: Ranking) -> None:
    """Runs of several names that state no model may be of several models, and the smallest would win."""
    names = {(one.benchmark, one.dimensions.get("name")) for one in ranking.configurations}
    if "model" not in ranking.workload and len(names) > 1:
        ranking.best = None
        for one in ranking.configurations:
            one.on_front = False
        ranking.notes.append("none is best, since they state no model: label them, or ignore the model if it is one")


def _why_unranked(one: Configuration, objective: Objective) -> str:
    if one.throughput == 0:
        return "it made no output"
    if one.throughput is None or (objective in ("dollars_per_hour", "gpus") and not one.gpus):
        return "GPU count not stated: label it gpus=N"
    if objective in ("dollars_per_hour", "gpus") and not one.fleet:
        return "requests a second not measured"
    return f"no price for {one.gpu}" if one.gpu else "no price, since its GPU is not stated: label it gpu=NAME"


def _notes(ranking: Ranking, costing: Costing) -> Iterator[str]:
    everything = ranking.configurations
    if ranking.throughput_metric == _SYSTEM:
        yield "no GPU count is stated, so whole systems are ranked"
    elif costing.prices and (unpriced := {one.gpu for one in everything if not costing.price_of(one.gpu)}):
        yield f"no price for {first_few(sorted(gpu or 'runs that state no GPU' for gpu in unpriced))}"
    if short := sum(not one.sustained for one in everything):
        yield f"{short:,} of {len(everything):,} did not sustain their load"
    if not ranking.best:
        yield "all are rejected"
