"""Merges groups of equal execution provider and validators, and keeps account of where they disagree."""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from math import inf
from operator import ne
from typing import NamedTuple

from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.model.series import varying
from benchtrail.model.text import first_few, without_controls
from benchtrail.tuning.groups import TUNABLEOP, Group, Kernel, Timing

POLICIES = ("first", "last", "majority", "fastest", "error")

_FILES_NAMED = 3


class Candidate(Struct, omit_defaults=True, gc=False):
    kernel: Kernel
    files: list[str]
    time_ms: float | None = None  # the fastest that any of them recorded


class Conflict(Struct, gc=False):
    ep: str
    validators: dict[str, str]
    op: str
    params: str
    chosen: Kernel | None  # None under the policy `error`
    candidates: list[Candidate]

    def __str__(self) -> str:
        return f"{self.op} {self.params}: " + "; ".join(map(self._describe, self.candidates))

    def _describe(self, candidate: Candidate) -> str:
        files = candidate.files
        more = f" and {len(files) - _FILES_NAMED} more" if len(files) > _FILES_NAMED else ""
        time = f" ({candidate.time_ms:g} ms)" if candidate.time_ms else ""
        kept = "kept " if candidate.kernel == self.chosen else ""
        return f"{kept}{candidate.kernel}{time} in {', '.join(files[:_FILES_NAMED])}{more}"


class _Dispute(NamedTuple):
    """One op of a merged group. Candidates are gathered only when asked for: there can be millions."""

    merged: Group
    op: str
    voters: list[Group]  # those that have the op, in the order given
    params: list[str]  # on which they disagree

    def candidates(self, params: str) -> list[Candidate]:
        found: dict[Kernel, Candidate] = {}
        for group in self.voters:
            if (kernel := group.results[self.op].get(params)) is None:
                continue
            candidate = found.get(kernel) or found.setdefault(kernel, Candidate(kernel, []))
            if candidate.files[-1:] != [group.source]:  # A file that repeats a row has one vote.
                candidate.files.append(group.source)
            if group.timings and (ms := group.timings[self.op][params].ms) < (candidate.time_ms or inf):
                candidate.time_ms = ms
        return list(found.values())


# Ties go to the candidate that came first.
_RANKINGS: dict[str, Callable[[Candidate], float]] = {
    "majority": lambda candidate: -len(candidate.files),
    "fastest": lambda candidate: candidate.time_ms or inf,
}


class Merge:
    """`groups` has one group for each environment, in the order first seen."""

    def __init__(self, inputs: Iterable[Group], policy: str | None = None) -> None:
        environments: dict[object, list[Group]] = {}
        for group in inputs:
            environments.setdefault(group.environment, []).append(group)
        self.is_tunableop = is_tunableop([groups[0] for groups in environments.values()])
        self.policy = policy or ("fastest" if self.is_tunableop else "first")
        if self.policy not in POLICIES:
            raise BenchtrailError(f"{policy!r} is no policy: choose from {', '.join(POLICIES)}")
        if self.policy == "fastest" and environments and not self.is_tunableop:
            raise BenchtrailError("ONNX Runtime's results hold no timings, so the policy cannot be 'fastest'")
        self._disputes: list[_Dispute] = []
        self._sources = [list(dict.fromkeys(group.source for group in groups)) for groups in environments.values()]
        self.groups = [self._merged(groups) for groups in environments.values()]
        self.entries = sum(group.entries for group in self.groups)
        self.conflict_count = sum(len(dispute.params) for dispute in self._disputes)
        if self.policy == "error" and self.conflict_count:
            raise ConflictError(self)

    def conflicts(self) -> Iterator[Conflict]:
        for dispute in self._disputes:
            group, op = dispute.merged, dispute.op
            for params in dispute.params:
                chosen = None if self.policy == "error" else group.results[op][params]
                yield Conflict(group.ep, group.validators, op, params, chosen, dispute.candidates(params))

    def sets(self) -> Iterator[str]:
        """Name each set of validators by what tells it from the others, with its files."""
        differing = varying([group.validators for group in self.groups])
        for group, sources in zip(self.groups, self._sources, strict=True):
            telling = " ".join(f"{name}={group.validators.get(name, '')}" for name in sorted(differing))
            yield f"{without_controls(telling)}: {group.entries:,} entries from {first_few(sources)}"

    def _merged(self, groups: list[Group]) -> Group:
        merged = Group(groups[0].ep, groups[0].validators, {})
        by_op: dict[str, list[Group]] = {}
        for group in groups:
            for op in compress(group.results, group.results.values()):
                by_op.setdefault(op, []).append(group)
        for op, voters in by_op.items():
            kernels, disputed = _first_of_each([group.results[op] for group in voters])
            self._disputes.append(dispute := _Dispute(merged, op, voters, disputed))
            if self.policy == "last":
                for group in voters:
                    kernels.update(group.results[op])
            elif rank := _RANKINGS.get(self.policy):
                kernels.update({params: min(dispute.candidates(params), key=rank).kernel for params in disputed})
            merged.results[op] = kernels
            if self.is_tunableop:
                merged.timings[op] = _best_timings(op, kernels, voters)
        return merged


class ConflictError(BenchtrailError):
    """Inputs disagree under the policy `error`. It carries the merge, so that all its conflicts can be reported."""

    def __init__(self, merge: Merge) -> None:
        first = next(merge.conflicts())
        super().__init__(f"the policy is 'error', and {merge.conflict_count:,} keys conflict, such as {first}")
        self.merge = merge


def is_tunableop(groups: Iterable[Group]) -> bool:
    """Refuse a mix of the two runtimes."""
    sources = {group.ep == TUNABLEOP: group.source for group in groups}
    if len(sources) > 1:
        raise BenchtrailError(
            f"{sources[True]} is a PyTorch TunableOp file and {sources[False]} holds ONNX Runtime's results:"
            " neither runtime reads the other's, so keep them apart"
        )
    return True in sources


def _first_of_each(tables: list[dict[str, Kernel]]) -> tuple[dict[str, Kernel], list[str]]:
    """Return the first kernel of every key, and the keys that have another too. No Python runs for each entry."""
    first, disputed = tables[0].copy(), set[str]()
    for table in tables[1:]:
        disputed.update(compress(table, map(ne, map(first.setdefault, table, table.values()), table.values())))
    return first, list(filter(disputed.__contains__, first)) if disputed else []


def _best_timings(op: str, kernels: dict[str, Kernel], voters: list[Group]) -> dict[str, Timing]:
    """Keep each chosen kernel's fastest time, so that merging in stages gives what merging at once does."""
    best: dict[str, Timing] = {}
    for group in voters:
        named = group.results[op]
        for params, timing in group.timings[op].items():
            if named[params] == kernels[params] and (params not in best or timing.ms < best[params].ms):
                best[params] = timing
    return best
