"""Statistics that travel between processes as JSON and merge, in the manner of RLlib's."""

from collections.abc import Iterable, Sequence
from math import fsum, isfinite, isinf, nan
from typing import Any

from benchtrail.analysis.mergeable import Part, Stats, without_nan
from benchtrail.errors import BenchtrailError


class SumStats(Stats[float]):
    """The correctly rounded sum, in whatever order values and sources come."""

    kind = "sum"

    def seconds(self) -> float:
        """Return the wall-clock time from the first source's start to the last one's end."""
        parts = self._parts().values()
        return max(part.ended for part in parts) - min(part.started for part in parts) if parts else 0.0

    def throughput(self) -> float:
        if self.window:
            raise BenchtrailError("a sum over a window has no throughput: it covers an unknown part of the time")
        return self.peek() / seconds if (seconds := self.seconds()) > 0 else nan

    def _condense(self, numbers: list[float]) -> list[float]:
        return _exact_terms(numbers)

    def _result(self, parts: Sequence[Part]) -> float:
        return _total(_pooled(parts))


class LifetimeSumStats(SumStats):
    """A sum that `reduce` leaves as it is."""

    kind = "lifetime_sum"

    def reduce(self) -> float:
        return self.peek()


class MeanStats(Stats[float]):
    """The mean of all the values, never a mean of the sources' means."""

    kind = "mean"

    def _condense(self, numbers: list[float]) -> list[float]:
        return _exact_terms(numbers)

    def _result(self, parts: Sequence[Part]) -> float:
        return _total(_pooled(parts)) / max(1, sum(part.count for part in parts))


class MinStats(Stats[float]):
    kind = "min"

    def _condense(self, numbers: list[float]) -> list[float]:
        return [min(numbers)] if numbers else []

    def _result(self, parts: Sequence[Part]) -> float:
        return min(_pooled(parts), default=nan)


class MaxStats(Stats[float]):
    kind = "max"

    def _condense(self, numbers: list[float]) -> list[float]:
        return [max(numbers)] if numbers else []

    def _result(self, parts: Sequence[Part]) -> float:
        return max(_pooled(parts), default=nan)


class PercentilesStats(Stats[dict[float, float]]):
    """Percentiles of all the values, which it therefore keeps."""

    kind = "percentiles"

    def __init__(self, percentiles: Iterable[float] = (0, 50, 75, 90, 95, 99, 100), **options: Any) -> None:
        super().__init__(**options)
        self.percentiles = list(map(float, percentiles))
        if not all(0 <= percentile <= 100 for percentile in self.percentiles):
            raise BenchtrailError(f"percentiles lie from 0 to 100, and {self.percentiles} do not")

    def _settings(self) -> dict[str, Any]:
        return {"window": self.window, "percentiles": self.percentiles}

    def _result(self, parts: Sequence[Part]) -> dict[float, float]:
        ordered = sorted(_pooled(parts))
        return {rank: percentile(ordered, rank) if ordered else nan for rank in self.percentiles}


class EmaStats(Stats[float]):
    """An exponential moving average, which `reduce` leaves as it is. Sources weigh the same in a merge."""

    kind = "ema"

    def __init__(self, ema_coeff: float = 0.01, *, source: str | None = None) -> None:
        super().__init__(source=source)
        if not 0 < ema_coeff <= 1:
            raise BenchtrailError(f"ema_coeff lies above 0 and up to 1, and {ema_coeff} does not")
        self.ema_coeff = float(ema_coeff)

    def reduce(self) -> float:
        return self.peek()

    def _settings(self) -> dict[str, Any]:
        return {"ema_coeff": self.ema_coeff}

    def _condense(self, numbers: list[float]) -> list[float]:
        average = numbers[:1]
        for number in numbers[1:]:
            average[0] = self.ema_coeff * number + (1 - self.ema_coeff) * average[0]
        return average

    def _result(self, parts: Sequence[Part]) -> float:
        averages = _pooled(parts)
        return _total(averages) / max(1, len(averages))


def percentile(ordered: Sequence[float], rank: float) -> float:
    """Interpolate linearly between the two nearest values, as numpy does by default."""
    index, fraction = divmod(rank * (len(ordered) - 1) / 100, 1)
    below = ordered[int(index)]
    return below + fraction * (ordered[int(index) + 1] - below) if fraction else below


def _pooled(parts: Iterable[Part]) -> list[float]:
    return without_nan(value for part in parts for value in part.values)


def _total(numbers: list[float]) -> float:
    try:
        return fsum(numbers) if numbers else nan
    except (ValueError, OverflowError):  # Infinities of both signs, or a sum too large for a float.
        return sum(numbers)


def _exact_terms(numbers: list[float]) -> list[float]:
    """Return the sum, then what rounding took from it, and so on: seldom more than two terms."""
    if not numbers:
        return []
    if not isfinite(total := _total(numbers)):
        return sorted(set(filter(isinf, numbers))) or [total]
    terms = [total]
    while remainder := fsum([*numbers, *(-term for term in terms)]):
        terms.append(remainder)
    return terms
