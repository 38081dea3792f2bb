"""A series is the runs with equal benchmark and dimensions. This is its identity, and its schedule."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import msgspec

from benchtrail.model.record import make_id
from benchtrail.model.text import HOUR

# Runs with shorter pauses between them are one sitting: they share the state of their machine.
SITTING_PAUSE = 2 * HOUR
LONGEST_SITTING = 8 * HOUR  # Runs that go on for longer are a schedule, such as an hourly one.
NIGHT = 12 * HOUR  # The jobs of one nightly lie within this of each other. Runs that span less are no schedule.
_RECENT_GAPS = 300
_OVERDUE_GAPS = 3
_REGULAR = 1.5  # On a schedule, most gaps are within this factor of the usual one.

SeriesKey = tuple[str, frozenset[tuple[str, str]]]


def series_key(benchmark: str, dimensions: Mapping[str, str]) -> SeriesKey:
    return benchmark, frozenset(dimensions.items())


def series_id(benchmark: str, dimensions: dict[str, str]) -> str:
    return make_id(msgspec.json.encode([benchmark, dimensions], order="sorted"))[:12]


def series_title(benchmark: str, dimensions: Mapping[str, str]) -> str:
    """Spell a series for people: `trtllm-bench nightly/c64 model=llama tp=1`."""
    name = [dimensions["name"]] if "name" in dimensions else []
    settings = [f"{key}={value}" for key, value in sorted(dimensions.items()) if key != "name"]
    return " ".join([benchmark, *name, *settings])


def varying(dimensions: Sequence[Mapping[str, str]]) -> set[str]:
    """Return the keys on which these differ."""
    return {key for other in dimensions[1:] for key, _ in other.items() ^ dimensions[0].items()}


def shared_and_own(series: Sequence[tuple[str, Mapping[str, str]]]) -> tuple[str, list[str]]:
    """Spell once what some benchmarks and their settings share, and for each of them the rest."""
    differing = varying([settings for _, settings in series])
    is_mixed = len({benchmark for benchmark, _ in series}) > 1

    def part(benchmark: str, settings: Mapping[str, str], own: bool) -> str:
        kept = {key: value for key, value in settings.items() if (key in differing) == own}
        return series_title(benchmark if is_mixed == own else "", kept).strip()

    return part(*series[0], own=False) if series else "", [part(*one, own=True) for one in series]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def sitting_numbers(times: Sequence[float]) -> list[int]:
    """Number the sittings of runs, which come oldest first.

    Runs that never pause, as hourly ones or files that were copied together, are each a sitting.
    """
    edges = [0, *(at for at, (old, new) in enumerate(pairwise(times), 1) if new - old > SITTING_PAUSE), len(times)]
    numbers: list[int] = []
    for start, end in pairwise(edges) if len(times) else ():
        first = numbers[-1] + 1 if numbers else 0
        is_sitting = len(edges) > 2 and times[end - 1] - times[start] <= LONGEST_SITTING
        numbers += [first] * (end - start) if is_sitting else range(first, first + end - start)
    return numbers


class Schedule(NamedTuple):
    """In seconds, as learnt from the runs themselves."""

    usual: float  # between sittings
    overdue: float  # A longer silence is no part of the schedule.

    @classmethod
    def of(cls, times: Sequence[float]) -> Self | None:
        gaps = sorted(new - old for old, new in pairwise(times[-_RECENT_GAPS:]))
        elapsed = list(accumulate(gaps[:-1]))  # One long break says nothing of the schedule.
        if not elapsed or elapsed[-1] < NIGHT:
            return None
        # The gap in which a typical moment falls: five repeats every night are a nightly series.
        usual = gaps[bisect_left(elapsed, elapsed[-1] / 2)]
        pauses = [gap for gap in gaps[:-1] if gap > usual / 10]
        if sum(usual / _REGULAR < gap < usual * _REGULAR for gap in pauses) < len(pauses) / 2:
            return cls(usual, _OVERDUE_GAPS * gaps[-1])  # It runs when somebody starts it.
        recurring = gaps[-1 - max(len(gaps) // 10, 1)]  # as a weekend does
        return cls(usual, max(_OVERDUE_GAPS * usual, recurring + usual))
