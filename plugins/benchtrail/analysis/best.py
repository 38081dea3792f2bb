"""For each workload, the configuration with most throughput a GPU within limits, and the Pareto front."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from msgspec import Struct

from benchtrail.analysis.groups import GroupedRuns, RunGroup, require_stated
from benchtrail.analysis.limits import Limit
from benchtrail.model.record import Record
from benchtrail.model.timelines import Timeline, trace
from benchtrail.model.workloads import (
    LENGTHS,
    LOADS,
    Workload,
    gpu_count,
    mismatches,
    plain,
    workload_keys,
    workload_order,
)

# A configuration is judged as it is now: by those of its newest runs that ran on its newest version.
NEWEST_RUNS = 10
# The points of a sweep each draw their own prompts, and real ones come out over 5% apart.
LENGTH_TOLERANCE = 0.1

_SYSTEM, _PER_GPU = "output_tokens_per_s", "output_tokens_per_s_per_gpu"
_POOLED_DECODE, _POOLED_PER_USER = "pooled_decode_speed_tokens_per_s", "pooled_output_tokens_per_s_per_user"
# Producers define a user's speed differently, and one front must use one definition.
_PER_USER = ("output_tokens_per_s_per_user", _POOLED_DECODE, _POOLED_PER_USER)
_NEEDED = (_SYSTEM, _PER_GPU, *_PER_USER, "tpot_mean_ms", "latency_mean_ms", "output_tokens_mean")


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


class Ranking(Struct):
    workload: Workload
    # Per GPU, unless no configuration states how many it used.
    throughput_metric: str
    per_user_metric: str | None
    best: Configuration | None
    configurations: list[Configuration]  # most throughput first

    @property
    def front(self) -> list[Configuration]:
        """Those that no other beats on both axes, limits aside, from most throughput to the fastest for a user."""
        return [configuration for configuration in self.configurations if configuration.on_front]


def best(
    records: Iterable[Record],
    limits: Sequence[Limit] = (),
    *,
    on: Sequence[str] = (),
    ignore: Sequence[str] = (),
    tolerance: float = LENGTH_TOLERANCE,
) -> list[Ranking]:
    """Rank the configurations of each model and pair of lengths. Records are read once, oldest first.

    :param on: Dimensions or context, such as `gpu`, to rank separately as well.
    :param ignore: Parts of the workload not to rank separately.
    :param tolerance: The fraction by which the lengths of one workload may differ.
    """
    keys = workload_keys(("model", *LENGTHS), on, ignore)
    names = tuple(dict.fromkeys([*_NEEDED, *(limit.metric for limit in limits)]))
    grouped = GroupedRuns(records, names, apart=on, keep=NEWEST_RUNS)
    require_stated(on, grouped.groups)
    trace(list(grouped.timelines.values()), grouped.unsuccessful, time.time())
    workloads = {group: group.workload(keys) for group in grouped.groups}
    by_model: dict[object, list[tuple[Workload, list[Configuration]]]] = defaultdict(list)
    for group, workload in sorted(workloads.items(), key=lambda item: workload_order(item[1], keys)):
        configuration = _judge(group, names, limits, grouped.timelines[group.key])
        if _SYSTEM not in configuration.metrics and _PER_GPU not in configuration.metrics:
            continue
        contests = by_model[workload.get("model")]
        for shared, members in reversed(contests):
            if not mismatches(shared, workload, tolerance):
                members.append(configuration)
                break
        else:
            contests.append((workload, [configuration]))
    return [_rank(plain(workload), members) for contests in by_model.values() for workload, members in contests]


def pareto_front(points: Sequence[tuple[float, float]]) -> list[int]:
    """Return the indices of the points that no other equals or beats on both axes and beats on one."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=points.__getitem__, reverse=True):
        if not front or points[index][1] > points[front[-1]][1] or points[index] == points[front[-1]]:
            front.append(index)
    return front


def _judge(group: RunGroup, names: Sequence[str], limits: Sequence[Limit], timeline: Timeline) -> Configuration:
    version, gpus = group.versions[-1], gpu_count(group.settings)
    metrics = {name: median(values) for name in names if (values := group.values(name, version))}
    if gpus and _SYSTEM in metrics:
        metrics.setdefault(_PER_GPU, metrics[_SYSTEM] / gpus)
    if metrics.get("tpot_mean_ms"):
        metrics.setdefault(_POOLED_DECODE, 1000 / metrics["tpot_mean_ms"])
    if metrics.get("latency_mean_ms") and "output_tokens_mean" in metrics:
        metrics.setdefault(_POOLED_PER_USER, 1000 * metrics["output_tokens_mean"] / metrics["latency_mean_ms"])
    runs = group.versions.count(version)
    rejected = [
        f"{limit.metric} is {metrics[limit.metric]:.6g}" if limit.metric in metrics else f"{limit.metric} not measured"
        for limit in limits
        if not limit.allows(metrics.get(limit.metric))
    ]
    if failing := len(timeline.streak()):
        rejected.append(f"its newest {failing} runs failed" if failing > 1 else "its newest run failed")
    elif often := timeline.frequent_failures():
        rejected.append(f"it fails often: {len(often)} times of late")
    load = plain(group.workload(LOADS))
    return Configuration(
        group.title, group.benchmark, group.dimensions, load, version or None, runs, gpus, metrics, rejected
    )


def _rank(workload: Workload, configurations: list[Configuration]) -> Ranking:
    throughput = _PER_GPU if any(_PER_GPU in one.metrics for one in configurations) else _SYSTEM
    per_user = max(_PER_USER, key=lambda name: sum(name in one.metrics for one in configurations))
    plotted, points = [], []
    for one in configurations:
        one.throughput, one.per_user = one.metrics.get(throughput), one.metrics.get(per_user)
        if one.throughput is None:
            one.rejected.append("GPU count not stated: label it gpus=N")
        elif one.per_user is not None:
            plotted.append(one)
            points.append((one.throughput, one.per_user))
    for index in pareto_front(points):
        plotted[index].on_front = True
    configurations.sort(key=lambda one: (-(one.throughput or 0), -(one.per_user or 0), one.title))
    winner = next((one for one in configurations if not one.rejected), None)
    return Ranking(workload, throughput, per_user if plotted else None, winner, configurations)
