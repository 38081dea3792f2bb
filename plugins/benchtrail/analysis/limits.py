"""Hard limits on metrics, such as `ttft_p99_ms<=200`."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from math import isfinite
from typing import Literal, Self

from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.model.metrics import DISTRIBUTIONS, SCALARS, describe

_LIMIT = re.compile(r"\s*([\w.]+)\s*([<>]=)\s*(\d{1,18}\.?\d*|\.\d+)\s*", re.ASCII)


class Limit(Struct, frozen=True):
    metric: str
    operator: Literal["<=", ">="]
    bound: float

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _LIMIT.fullmatch(text)):
            # Unquoted, a shell takes `<=200` for a redirection.
            raise BenchtrailError(
                f"{text!r} is no limit: write 'METRIC<=NUMBER' or 'METRIC>=NUMBER', in quotes and with no unit,"
                " as in 'ttft_p99_ms<=200'"
            )
        return cls(known_metric(found[1]), "<=" if found[2] == "<=" else ">=", float(found[3]))

    def allows(self, value: float | None) -> bool:
        """What was not measured, None or NaN, never passes."""
        if value is None:
            return False
        return value <= self.bound if self.operator == "<=" else value >= self.bound

    def __str__(self) -> str:
        return f"{self.metric}{self.operator}{self.bound:.15g}"


def parse_limits(texts: Iterable[str] | None) -> tuple[Limit, ...]:
    return tuple(map(Limit.parse, [texts] if isinstance(texts, str) else texts or ()))


def parse_percent(percent: str) -> float:
    try:
        value = float(percent.strip().removesuffix("%"))
    except ValueError:
        value = -1
    if value < 0 or not isfinite(value):
        raise BenchtrailError(f"{percent!r} is no percentage: write 5%")
    if 0 < value < 1 and "%" not in percent:
        raise BenchtrailError(f"{percent!r} may mean {value:g}% or {value * 100:g}%: write it with a % sign")
    return value / 100


def known_metric(name: str) -> str:
    """Return a name of the vocabulary. Refuse any other: misspelt, it would read as never measured."""
    if describe(name):
        return name
    statistics = {"mean", "p50", "p99", *(found.replace(".", "_") for found in re.findall(r"p\d+(?:\.\d+)?", name))}
    names = [*SCALARS, *(family.format(statistic) for family in DISTRIBUTIONS for statistic in statistics)]
    nearest = get_close_matches(name.lower().replace("median", "p50").replace("avg", "mean"), names, cutoff=0.45)
    hint = f"did you mean {', '.join(nearest)}?" if nearest else "names look like output_tokens_per_s or ttft_p99_ms"
    raise BenchtrailError(f"{name!r} is no metric that benchtrail knows: {hint}")
