"""Finds, for the repeats of one selection, the partner in another that ran the same workload."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from benchtrail.analysis.repeats import Repeats
from benchtrail.model.workloads import mismatches, plain, spell

Cause = Literal["no partner", "ambiguous", "failed", "no complete run", "no common metric"]


class Pairing:
    """Two repeats are partners if they ran one workload and each is the other's one closest match."""

    def __init__(
        self, baseline: Sequence[Repeats], candidate: Sequence[Repeats], keys: Sequence[str], tolerance: float
    ) -> None:
        self._tolerance = tolerance
        self.workloads = {repeats: repeats.workload(keys) for repeats in (*baseline, *candidate)}
        self._others: dict[Repeats, list[Repeats]] = {}  # those of the same model, on the other side, by input length
        self._twins: dict[Repeats, list[Repeats]] = {}  # those of the same series
        for side, other_side in ((baseline, candidate), (candidate, baseline)):
            by_model, by_series = defaultdict(list), defaultdict(list)
            for other in sorted(other_side, key=self._input_length):
                by_model[self.workloads[other].get("model")].append(other)
                by_series[frozenset(other.settings.items())].append(other)
            for repeats in side:
                self._others[repeats] = by_model[self.workloads[repeats].get("model")]
                self._twins[repeats] = by_series[frozenset(repeats.settings.items())]
        # What tells the two selections apart says nothing of which runs belong together.
        shared = _settings_in(baseline) & _settings_in(candidate)
        self.common_keys = {key for key, _ in shared}
        self._matches = {repeats: self._find_matches(repeats) for repeats in self.workloads}
        closest = {repeats: self._closest(repeats) for repeats in self.workloads}
        self.partners = {one: other for one, other in closest.items() if other and closest[other] is one}

    def explain(self, repeats: Repeats) -> tuple[Cause, str]:
        """Say why these repeats have no partner."""
        free = self._free(repeats)
        rivals = free if len(free) != 1 else self._free(free[0])
        if len(rivals) > 1:
            keys = {key for rival in rivals[:20] for key in differences(rival, rivals[0])}
            titles = "; ".join(rival.title for rival in rivals[:3]) + "; ..." * (len(rivals) > 3)
            remedy = f"select on {' or '.join(sorted(keys))}, or pair --on it" if keys else "lower the --tolerance"
            return "ambiguous", f"{len(rivals)} series of one side fit equally ({titles}): {remedy}"
        if matches := self._matches[repeats]:
            keys = {key for match in matches[:20] for key in differences(repeats, match)}
            return "no partner", f"the other side ran this workload only with another {', '.join(sorted(keys))}"
        mine = self.workloads[repeats]
        if not self._others[repeats]:
            model = mine.get("model")
            fact = f"the other side has no complete run of {model}" if model else "its runs name no model"
            return "no partner", f"{fact} (--ignore model pairs across models)"
        nearest = min(self._twins[repeats] or self._near(repeats), key=lambda other: len(self._gaps(repeats, other)))
        theirs = self.workloads[nearest]
        gaps = [f"{key} ({spell(mine[key])} here, {spell(theirs[key])} there)" for key in self._gaps(repeats, nearest)]
        if not gaps:
            return "no partner", "its runs state no model or lengths to pair on: label them, or pair --on a dimension"
        return "no partner", f"the nearest on the other side differs in {', '.join(gaps)}"

    def _input_length(self, repeats: Repeats) -> float:
        length = self.workloads[repeats].get("input_length")
        return length if isinstance(length, float) else 0

    def _near(self, repeats: Repeats) -> list[Repeats]:
        """Return the others with about this input length, and the next one each way."""
        others, length, factor = self._others[repeats], self._input_length(repeats), 1.001 + self._tolerance
        first = bisect_left(others, length / factor, key=self._input_length)
        return others[max(0, first - 1) : bisect_right(others, length * factor, key=self._input_length) + 1]

    def _gaps(self, one: Repeats, other: Repeats) -> list[str]:
        return mismatches(self.workloads[one], self.workloads[other], self._tolerance)

    def _find_matches(self, repeats: Repeats) -> list[Repeats]:
        if same_series := [twin for twin in self._twins[repeats] if not self._gaps(repeats, twin)]:
            return same_series
        matches = [other for other in self._near(repeats) if not self._gaps(repeats, other)]
        # Runs that state nothing of their workload have no more in common than their names.
        anonymous = self.workloads[repeats] and not plain(self.workloads[repeats])
        return [match for match in matches if _leaf(match) == _leaf(repeats)] if anonymous else matches

    def _closest(self, repeats: Repeats) -> Repeats | None:
        settings = [(key, text) for key, text in repeats.settings.items() if key in self.common_keys and key != "name"]
        by_distance = defaultdict(list)
        for match in self._matches[repeats]:
            conflict = any(match.settings.get(key, text) != text for key, text in settings)
            renamed = match.settings.get("name") != repeats.settings.get("name")
            unlike = match.settings.keys() != repeats.settings.keys()
            by_distance[conflict, renamed, _leaf(match) != _leaf(repeats), unlike].append(match)
        closest = by_distance[min(by_distance)] if by_distance else []
        return closest[0] if len(closest) == 1 else None

    def _free(self, repeats: Repeats) -> list[Repeats]:
        return [match for match in self._matches[repeats] if match not in self.partners]


def differences(one: Repeats, other: Repeats) -> dict[str, tuple[str | None, str | None]]:
    pairs = {key: (one.settings.get(key), other.settings.get(key)) for key in one.settings | other.settings}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _settings_in(side: Sequence[Repeats]) -> set[tuple[str, str]]:
    return {setting for repeats in side for setting in repeats.settings.items()}


def _leaf(repeats: Repeats) -> str:
    """`h100/chunked` is closer to `h200/chunked` than to `h200/plain`."""
    return repeats.settings.get("name", "").rpartition("/")[2]
