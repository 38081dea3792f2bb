"""Hard limits on metrics, such as `ttft_p99_ms<=200`."""

import re
from collections.abc import Iterable
from math import isfinite
from typing import Literal, Self

from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.model.metrics import known_metric
from benchtrail.model.selection import items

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


def parse_limits(texts: str | Iterable[str] | None) -> tuple[Limit, ...]:
    return tuple(map(Limit.parse, items(texts)))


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
