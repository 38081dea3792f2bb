"""A trustworthy history of inference benchmarks."""

from typing import TYPE_CHECKING

from benchtrail.errors import BenchtrailError
from benchtrail.model.record import Record

if TYPE_CHECKING:
    from benchtrail.ingest.parsing import parse
    from benchtrail.store import Store

__all__ = ["BenchtrailError", "Record", "Store", "parse"]


def __getattr__(name: str) -> object:
    # Airflow imports this package in every process, and most of them never read a file.
    if name == "parse":
        from benchtrail.ingest.parsing import parse

        return parse
    if name == "Store":
        from benchtrail.store import Store

        return Store
    raise AttributeError(f"module 'benchtrail' has no attribute {name!r}")
