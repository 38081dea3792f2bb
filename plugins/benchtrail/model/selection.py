"""Which runs of the history a command works on."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from benchtrail.errors import BenchtrailError

_COLUMNS = ("id", "benchmark", "status", "path", "ingest", "dag")


class Condition(Struct, frozen=True):
    key: str
    value: str  # `*` stands for any text, and nothing for a key that is absent
    negated: bool = False


class Selection(Struct, frozen=True):
    """Conditions on different keys must all hold; of `=` conditions on one key, any."""

    where: tuple[Condition, ...] = ()
    since: datetime | None = None
    until: datetime | None = None  # exclusive
    with_excluded: bool = False
    waived: frozenset[str] = frozenset()  # keys that a crash need not state

    @classmethod
    def parse(cls, where: Iterable[str] | None = None, since: str | None = None, until: str | None = None) -> Self:
        return cls(
            tuple(map(_condition, [where] if isinstance(where, str) else where or ())),
            _moment(since, end_of_day=False) if since else None,
            _moment(until, end_of_day=True) if until else None,
        )

    def with_crashes(self, against: "Selection | None" = None) -> Self:
        """Select as well the crashes that never printed a setting asked for, and contradict none.

        :param against: The other side of a comparison. A crash must still state what tells the two apart.
        """
        keys = {condition.key for condition in self.where}.difference(_COLUMNS)
        if against:
            differing = {condition.key for condition in set(self.where) ^ set(against.where)}
            keys -= differing & {condition.key for condition in against.where}
        return replace(self, waived=frozenset(keys))

    def sql(self) -> tuple[str, list[object]]:
        """Return a condition on the `history` view and its parameters. No user text enters the SQL."""
        groups: dict[object, list[Condition]] = {}
        for condition in self.where:
            groups.setdefault(condition if condition.negated else condition.key, []).append(condition)
        clauses = ["true" if self.with_excluded else "excluded IS NULL"]
        parameters: list[object] = []
        for group in groups.values():
            tests = [_test(condition, parameters) for condition in group]
            if (key := group[0].key) in self.waived:
                # A partial run printed all its settings.
                tests.append(f"status NOT IN ('complete', 'partial') AND {_test(Condition(key, ''), parameters)}")
            clauses.append("(" + " OR ".join(tests) + ")")
        for moment, operator in ((self.since, ">="), (self.until, "<")):
            if moment:
                clauses.append(f"time {operator} ?")
                parameters.append(moment.astimezone(UTC).replace(tzinfo=None))
        return " AND ".join(clauses), parameters


def _test(condition: Condition, parameters: list[object]) -> str:
    if condition.key in _COLUMNS:
        field = condition.key
    else:
        field = "json_extract_string(dimensions, ?), json_extract_string(context, ?)"
        parameters += 2 * ["/" + condition.key.replace("~", "~0").replace("/", "~1")]
    parameters.append(re.sub(r"([%_\\])", r"\\\1", condition.value).replace("*", "%"))
    return f"coalesce({field}, '') {'NOT ' * condition.negated}LIKE ? ESCAPE '\\'"


def _condition(text: str) -> Condition:
    found = re.fullmatch(r"([^=!]+)(!?)=(.*)", text, re.DOTALL)
    if not found:
        raise BenchtrailError(f"{text!r} is no condition: write KEY=VALUE or KEY!=VALUE")
    return Condition(found[1].strip(), found[3].strip(), bool(found[2]))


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
