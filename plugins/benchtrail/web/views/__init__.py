"""What every view returns, and how it cuts a long list into pages."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from benchtrail.errors import BenchtrailError
from benchtrail.web.tables import Table

Item = TypeVar("Item")
ROWS = 50


class View(NamedTuple):
    template: str
    title: str
    facts: dict[str, Any]
    download: dict[str, str] | None = None  # the parameters that select its runs
    table: Table | None = None  # its own figures, to download
    awaits: str = ""  # what it waits for. The page loads again when that has changed.


class NotFoundError(BenchtrailError):
    """An address names something that the store does not have."""


class Page(NamedTuple):
    total: int
    number: int = 1
    size: int = ROWS

    @property
    def last(self) -> int:
        return max(-(-self.total // self.size), 1)

    @property
    def shown(self) -> int:
        """An old address may name a page that is no more."""
        return min(max(self.number, 1), self.last)

    @property
    def skip(self) -> int:
        return (self.shown - 1) * self.size

    def of(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.skip : self.skip + self.size]
