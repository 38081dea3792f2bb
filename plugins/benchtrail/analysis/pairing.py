"""Finds, for each group of runs in one selection, the partner in another that ran the same workload."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import islice
from math import ceil
from typing import Literal

from benchtrail.analysis.groups import RunGroup
from benchtrail.model.workloads import LENGTHS, OTHER_LOAD, Measured, mismatches, plain, spell

Cause = Literal["no partner", "ambiguous", "failed", "no complete run", "no common metric", "no default metric"]
_MOST_RIVALS = 24


class Pairing:
    """Two groups are partners if they ran one workload and each is the other's one closest match."""

    def __init__(
        self, baseline: Sequence[RunGroup], candidate: Sequence[RunGroup], keys: Sequence[str], tolerance: float
    ) -> None:
        self._tolerance = tolerance
        self.workloads = {group: group.workload(keys) for group in (*baseline, *candidate)}
        # What tells the two selections apart says nothing of which runs belong together.
        self.common_keys = {key for key, _ in _settings_in(baseline) & _settings_in(candidate)}
        # For each group, those of the other side that share something with it, by input length.
        self._others = self._sharing(baseline, candidate, lambda group: self.workloads[group].get("model"))
        self._twins = self._sharing(baseline, candidate, lambda group: frozenset(group.settings.items()))
        self._namesakes = self._sharing(
            baseline, candidate, lambda group: (group.benchmark, group.settings.get("name"))
        )
        self._same_file = self._sharing(baseline, candidate, _leaf)
        self._same_settings = self._sharing(baseline, candidate, lambda group: frozenset(self._common_settings(group)))
        self._matches = {group: self._find_matches(group) for group in self.workloads}
        closest = {group: self._closest(group) for group in self.workloads}
        self.partners = {one: other for one, other in closest.items() if other and closest[other] is one}
        # A change may itself shorten the answers or halve the requests in flight, and must not escape by that.
        moved = {group: self._namesake(group) for group in self.workloads if not self._matches[group]}
        self.partners |= {one: other for one, other in moved.items() if other and moved.get(other) is one}

    def explain(self, group: RunGroup) -> tuple[Cause, str]:
        """Say why this group has no partner."""
        free = self._free(group)
        rivals = free if len(free) != 1 else self._free(free[0])
        if len(rivals) > 1:
            keys = {key for rival in rivals[:20] for key in differences(rival, rivals[0])}
            titles = "; ".join(rival.title for rival in rivals[:3]) + ("; ..." if len(rivals) > 3 else "")
            remedy = f"select on {' or '.join(sorted(keys))}, or pair on it" if keys else "lower the tolerance"
            count = len(rivals) if len(rivals) < _MOST_RIVALS else "many"
            return "ambiguous", f"{count} series of one side fit equally ({titles}): {remedy}"
        if matches := self._matches[group]:
            keys = {key for match in matches[:20] for key in differences(group, match)}
            return "no partner", f"the other side ran this workload only with another {', '.join(sorted(keys))}"
        mine = self.workloads[group]
        if not self._others[group]:
            model = mine.get("model")
            fact = f"the other side has no complete run of {model}" if model else "its runs name no model"
            return "no partner", f"{fact} (ignore the model to pair across models)"
        nearest = min(
            self._twins[group] or self._near(group, self._others[group]),
            key=lambda other: len(self._gaps(group, other)),
        )
        theirs = self.workloads[nearest]
        gaps = [f"{key} ({spell(mine[key])} here, {spell(theirs[key])} there)" for key in self._gaps(group, nearest)]
        if not gaps:
            return "no partner", "its runs state no model or lengths to pair on: label them, or pair on a dimension"
        return "no partner", f"the nearest on the other side differs in {', '.join(gaps)}"

    def moved(self, one: RunGroup, other: RunGroup) -> dict[str, tuple[float, float]]:
        """Return the measured lengths and loads in which two groups differ."""
        pairs = {key: (self.workloads[one][key], self.workloads[other][key]) for key in self._gaps(one, other)}
        return {
            key: (float(old), float(new))
            for key, (old, new) in pairs.items()
            if isinstance(old, Measured) and isinstance(new, Measured)
        }

    def _namesake(self, group: RunGroup) -> RunGroup | None:
        """Return the one group of the same name that is left over, and that differs only in what was measured."""
        others = self._twins[group] or self._namesakes[group]
        free = [
            other
            for other in (others if len(others) <= _MOST_RIVALS else ())
            if not self._matches[other]
            and len(self.moved(group, other)) == len(self._gaps(group, other))
            and all(group.settings.get(key) == other.settings.get(key) for key in self.moved(group, other))
        ]
        return free[0] if len(free) == 1 else None

    def _sharing(
        self, baseline: Sequence[RunGroup], candidate: Sequence[RunGroup], trait: Callable[[RunGroup], Hashable]
    ) -> dict[RunGroup, list[RunGroup]]:
        found: dict[RunGroup, list[RunGroup]] = {}
        for side, other_side in ((baseline, candidate), (candidate, baseline)):
            having = defaultdict(list)
            for other in sorted(other_side, key=self._input_length):
                having[trait(other)].append(other)
            found |= {group: having[trait(group)] for group in side}
        return found

    def _common_settings(self, group: RunGroup) -> list[tuple[str, str]]:
        return [(key, text) for key, text in group.settings.items() if key in self.common_keys and key != "name"]

    def _input_length(self, group: RunGroup) -> float:
        length = self.workloads[group].get("input_length")
        return length if isinstance(length, float) else 0

    def _near(self, group: RunGroup, others: list[RunGroup]) -> Iterator[RunGroup]:
        """Yield the others with about this input length, and the next one each way."""
        length, factor = self._input_length(group), 1.001 + self._tolerance
        first = bisect_left(others, length / factor, key=self._input_length)
        end = bisect_right(others, length * factor, key=self._input_length)
        return map(others.__getitem__, range(max(0, first - 1), min(end + 1, len(others))))

    def _gaps(self, one: RunGroup, other: RunGroup) -> list[str]:
        return mismatches(self.workloads[one], self.workloads[other], self._tolerance)

    def _find_matches(self, group: RunGroup) -> list[RunGroup]:
        if same_series := [twin for twin in self._twins[group] if not self._gaps(group, twin)]:
            return same_series
        # Among thousands under one workload, the closest shares its name, file name or settings, or there is none.
        pools = (self._namesakes, self._same_file, self._same_settings, self._others)
        fitting = ((one for one in self._near(group, pool[group]) if not self._gaps(group, one)) for pool in pools)
        matches = list(dict.fromkeys(one for own in fitting for one in islice(own, _MOST_RIVALS)))
        # Runs that state nothing of their workload have no more in common than their names.
        anonymous = self.workloads[group] and not plain(self.workloads[group])
        return [match for match in matches if _leaf(match) == _leaf(group)] if anonymous else matches

    def _closest(self, group: RunGroup) -> RunGroup | None:
        settings = self._common_settings(group)
        by_distance = defaultdict(list)
        for match in self._matches[group]:
            conflict = any(match.settings.get(key, text) != text for key, text in settings)
            renamed = match.settings.get("name") != group.settings.get("name")
            unlike = match.settings.keys() != group.settings.keys()
            by_distance[conflict, renamed, _leaf(match) != _leaf(group), unlike].append(match)
        closest = by_distance[min(by_distance)] if by_distance else []
        return closest[0] if len(closest) == 1 else None

    def _free(self, group: RunGroup) -> list[RunGroup]:
        return [match for match in self._matches[group] if match not in self.partners]

    def option_for(self, group: RunGroup, sides: tuple[str, str]) -> str | None:
        """Return the option that removes what keeps a group from a partner, unless that is another load.

        :param sides: The names of its own side and of the other.
        """
        free = self._free(group)
        side, rivals = (sides[1], free) if len(free) != 1 else (sides[0], self._free(free[0]))
        if len(rivals) > 1:
            keys = {key for rival in rivals[:20] for key in differences(rival, rivals[0])}
            telling = sorted(keys, key=lambda key: (key == "name", key))
            return f"--{side} {telling[0]}=VALUE" if telling else "--tolerance 1%"
        if not self._others[group]:
            return "--ignore model"
        for other in () if self._matches[group] else self._others[group][:200]:
            if other not in self.partners and len(gaps := self._gaps(group, other)) == 1:
                mine, theirs = (self.workloads[one][gaps[0]] for one in (group, other))
                if mine is None or theirs is None:
                    return f"--ignore {gaps[0]}"
                if gaps[0] in LENGTHS and isinstance(mine, float) and isinstance(theirs, float):
                    shorter, longer = sorted((mine, theirs))
                    if longer < OTHER_LOAD * shorter:
                        return f"--tolerance {10 * ceil(10 * (longer / shorter - 1))}%"
        return None


def differences(one: RunGroup, other: RunGroup) -> dict[str, tuple[str | None, str | None]]:
    pairs = {key: (one.settings.get(key), other.settings.get(key)) for key in one.settings | other.settings}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _settings_in(side: Sequence[RunGroup]) -> set[tuple[str, str]]:
    return {setting for group in side for setting in group.settings.items()}


def _leaf(group: RunGroup) -> str:
    """`h100/chunked` is closer to `h200/chunked` than to `h200/plain`."""
    return group.settings.get("name", "").rpartition("/")[2]
