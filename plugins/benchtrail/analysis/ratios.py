"""Ratios of medians, with 95% intervals where there are repeats."""

from collections.abc import Sequence
from functools import lru_cache
from math import comb, exp, inf, log, pi, pow, sqrt
from statistics import NormalDist, fmean, median
from typing import NamedTuple, Self


class Estimate(NamedTuple):
    """The logarithm of a ratio, and the (variance, degrees of freedom) of each independent part of its error."""

    log_ratio: float
    errors: tuple[tuple[float, int], ...] | None

    @classmethod
    def of_medians(cls, baseline: Sequence[float], candidate: Sequence[float]) -> Self:
        """The baseline's median must be positive. A run that gave 0, as goodput may, leaves no interval."""
        log_ratio = log(median(candidate)) - log(median(baseline)) if median(candidate) else -inf
        if 0 in baseline or 0 in candidate:
            return cls(log_ratio, None)
        few, many = sorted((baseline, candidate), key=len)
        errors: tuple[tuple[float, int], ...] | None = None
        if len(few) > 1:
            errors = _error_of_log_median(baseline), _error_of_log_median(candidate)
        elif len(many) > 2:  # A single run is taken to be as noisy as one of the other side's.
            variance, df = _error_of_log_median(many)
            errors = ((variance * (1 + len(many) * 2 / pi), df),)
        return cls(log_ratio, errors)

    @classmethod
    def geometric_mean(cls, estimates: Sequence["Estimate"]) -> Self:
        errors = tuple((variance / len(estimates) ** 2, df) for one in estimates for variance, df in one.errors or ())
        return cls(fmean(one.log_ratio for one in estimates), errors if all(one.errors for one in estimates) else None)

    def interval(self) -> tuple[float, float] | None:
        if not self.errors:
            return None
        variance = sum(part for part, _ in self.errors)
        # Welch and Satterthwaite's degrees of freedom.
        df = 1 / sum((part / variance) ** 2 / df for part, df in self.errors) if variance else 1
        margin = min(_student_95(df) * sqrt(variance), 100)
        return exp(self.log_ratio - margin), exp(self.log_ratio + margin)


def _error_of_log_median(values: Sequence[float]) -> tuple[float, int]:
    """Price and Bonett's estimate, from two order statistics: from eight runs on, a lone spike does not widen it."""
    ordered = sorted(values)
    rank, z = _rank_and_z(len(ordered))
    return ((log(ordered[-rank]) - log(ordered[rank - 1])) / (2 * z)) ** 2, len(ordered) - 1


@lru_cache(maxsize=1024)
def _rank_and_z(count: int) -> tuple[int, float]:
    rank = max(1, round((count + 1) / 2 - sqrt(count)))
    if count > 200:  # The binomial is normal by then.
        return rank, (count + 1 - 2 * rank) / sqrt(count)
    return rank, -NormalDist().inv_cdf(sum(comb(count, below) for below in range(rank)) / 2**count)


def _student_95(df: float) -> float:
    """A fit to the 97.5% point of Student's t, within 0.3%."""
    return 1.96 + 2.37 / df + 3.2 / df**2 + 5.18 / pow(df, 3.9)
