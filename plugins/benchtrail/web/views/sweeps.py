"""Finds the pairs of a comparison that differ only in their load. A mean over them would hide a crossover."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from benchtrail.analysis.compare import LENGTH_TOLERANCE, Pair, PairRatio, Side
from benchtrail.model.workloads import LENGTHS, LOADS, SWEEP_DIMENSIONS, mismatches

# A sweep often sends more prompts under a higher load, and names each point's file after it.
_MAY_VARY = frozenset({"name", "num_prompts", *LOADS, *LENGTHS, *SWEEP_DIMENSIONS.values()})
_LEAST_CHANGE = 0.02  # Without repeats, a smaller change either way is no crossover.


class Sweep(NamedTuple):
    pairs: list[Pair]  # by rising load
    load: str | None = None  # the key that it sweeps, if it has more than one pair

    @property
    def worst(self) -> float:
        return max(ratio.worse_by for pair in self.pairs for ratio in pair.ratios)

    def curves(self) -> dict[str, list[tuple[float, PairRatio]]]:
        """Return the load and the ratio of each point, by metric."""
        found = defaultdict(list)
        for pair in self.pairs if self.load else ():
            for ratio in pair.ratios:
                found[ratio.metric].append((_load(pair, self.load or ""), ratio))
        return {metric: points for metric, points in found.items() if len(points) > 1}


def crosses(ratios: Iterable[PairRatio]) -> bool:
    """Whether the candidate is clearly better in some, and clearly worse in others."""
    clear = [one.worse_by for one in ratios if one.verdict != "within noise" and abs(one.worse_by) > _LEAST_CHANGE]
    return min(clear, default=0) < 0 < max(clear, default=0)


def sweeps_in(pairs: Sequence[Pair]) -> list[Sweep]:
    """Return every pair in one sweep, if need be of its own. The worst sweep comes first."""
    found: list[Sweep] = []
    for alike in _grouped(pairs, lambda pair: (_setup(pair.baseline), _setup(pair.candidate))):
        for workload in _by_lengths(alike):
            found += _along_load(workload)
    return sorted(found, key=lambda sweep: -sweep.worst)


def _setup(side: Side) -> Hashable:
    return side.benchmark, side.gpu, frozenset(pair for pair in side.dimensions.items() if pair[0] not in _MAY_VARY)


def _grouped(pairs: Iterable[Pair], key: Callable[[Pair], Hashable]) -> Iterable[list[Pair]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[key(pair)].append(pair)
    return groups.values()


def _by_lengths(pairs: Iterable[Pair]) -> list[list[Pair]]:
    groups: list[list[Pair]] = []
    for pair in pairs:  # These come ordered by their lengths.
        sides = (pair.baseline, groups[-1][0].baseline if groups else pair.baseline)
        own, first = ({key: side.workload.get(key) for key in LENGTHS} for side in sides)
        if not groups or mismatches(own, first, LENGTH_TOLERANCE):
            groups.append([])
        groups[-1].append(pair)
    return groups


def _load(pair: Pair, key: str) -> float:
    value = pair.baseline.workload.get(key)
    return value if isinstance(value, float) else 0


def _along_load(pairs: list[Pair]) -> Iterator[Sweep]:
    load = max(LOADS, key=lambda key: len({_load(pair, key) for pair in pairs}))

    def others(pair: Pair) -> Hashable:
        return bool(_load(pair, load)), *(_load(pair, key) for key in LOADS if key != load)

    def is_sweep(points: list[Pair]) -> bool:
        return len({_load(pair, load) for pair in points}) == len(points) > 1

    for group in _grouped(pairs, others):
        by_name = _grouped(group, lambda pair: pair.baseline.dimensions.get("name"))
        for points in [group] if is_sweep(group) else by_name:
            if is_sweep(points):
                yield Sweep(sorted(points, key=lambda pair: _load(pair, load)), load)
            else:
                yield from (Sweep([pair]) for pair in points)
