"""Which runs of the history to work on: one grammar for options, forms, operators and Python."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from math import isfinite
from typing import Self, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from benchtrail.errors import BenchtrailError

# What every run has, besides its dimensions and context.
FIELDS = ("id", "series", "benchmark", "status", "path", "ingest", "dag")

_CONDITION = r"([^=!<>]+)(!=|<=|>=|[=<>])(.*)"
# An item ends at a line's end, or at a comma before the next KEY=, unless its value is in quotes.
_ITEM = r"""[^=<>\n]*[<>]?=?\s*(?:"[^"\n]*"|'[^'\n]*')[ \t]*(?=,|\n|$)|[^\s,](?:(?!,[^,=<>\n]+[=<>]|,\s*$)[^\n])*"""

Where: TypeAlias = "Selection | str | Iterable[str] | None"


def items(text: str | Iterable[str] | None) -> list[str]:
    """Split conditions or limits, which may come as a list, one a line, or parted by commas."""
    joined = text if isinstance(text, str) else "\n".join(text or ())
    # The quotes that a shell needs come along when a line is pasted into a form.
    return [_unquoted(item.strip(" \t\r,")) for item in re.findall(_ITEM, joined, re.MULTILINE)]


def _unquoted(text: str) -> str:
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", text)


class Condition(Struct, frozen=True):
    key: str
    value: str  # `*` stands for any text, and nothing for a key that is absent
    operator: str = "="

    def __str__(self) -> str:
        return f"{self.key}{self.operator}{self.value}"


class Selection(Struct, frozen=True):
    """All conditions must hold, except that `=` conditions on one key are alternatives."""

    where: tuple[Condition, ...] = ()
    since: datetime | None = None
    until: datetime | None = None  # exclusive
    with_excluded: bool = False

    @classmethod
    def parse(cls, where: Where = None, since: str | None = None, until: str | None = None) -> "Selection":
        """`since=` and `until=` may stand among the conditions too."""
        selection = where if isinstance(where, Selection) else cls(tuple(map(_condition, items(where))))
        times = {"since": since, "until": until}
        times |= {one.key: one.value for one in selection.where if one.key in times and one.operator == "="}
        return replace(
            selection,
            where=tuple(one for one in selection.where if one.key not in times or one.operator != "="),
            since=_moment(times["since"], end_of_day=False) if times["since"] else selection.since,
            until=_moment(times["until"], end_of_day=True) if times["until"] else selection.until,
        )

    def having(self, key: str, *values: str) -> Self:
        return replace(self, where=(*self.where, *(Condition(key, value) for value in values)))

    def narrowed(self, side: "Selection") -> Self:
        """Add one side of a comparison. Its own conditions take the place of those that would widen it."""
        keys = {one.key for one in side.where if one.operator == "="}
        kept = (one for one in self.where if one.operator != "=" or one.key not in keys)
        return replace(self, where=(*kept, *side.where), since=side.since or self.since, until=side.until or self.until)

    @property
    def is_everything(self) -> bool:
        return not (self.where or self.since or self.until)


EVERYTHING = Selection()
NOT_COMPLETE = Selection((Condition("status", "complete", "!="),))


def _condition(text: str) -> Condition:
    if not (found := re.fullmatch(_CONDITION, text)) or not found[1].strip():
        raise BenchtrailError(f"{text!r} is no condition: write KEY=VALUE, KEY!=VALUE, or KEY>=NUMBER")
    key, operator, value = found[1].strip(), found[2], _unquoted(found[3].strip())
    if operator[0] in "<>":
        try:
            is_number = isfinite(float(value))
        except ValueError:
            is_number = False
        if not is_number:
            raise BenchtrailError(f"{text!r} is no condition: {operator} compares numbers, and {value!r} is none")
    return Condition(key, value, operator)


def _moment(text: str, end_of_day: bool) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+)([hdw])", text):
            return datetime.now(UTC) - int(ago[1]) * timedelta(hours={"h": 1, "d": 24, "w": 168}[ago[2]])
        moment = datetime.fromisoformat(text)
        if end_of_day and len(text) <= len("2026-01-31"):
            moment += timedelta(days=1)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise BenchtrailError(f"{text!r} is no time: write 2026-06-02, 2026-06-02T04:00 or 30d") from None
