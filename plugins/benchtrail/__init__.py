"""A trustworthy history of inference benchmarks. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from benchtrail.errors import BenchtrailError
from benchtrail.model.record import Record

if TYPE_CHECKING:
    from benchtrail.api import Benchmarks, parse, preview
    from benchtrail.store import Selection, Store

__all__ = ["Benchmarks", "BenchtrailError", "Record", "Selection", "Store", "parse", "preview"]


def __getattr__(name: str) -> object:
    # Airflow imports this package in every process, and most of them never read a file.
    if name in __all__:
        return getattr(import_module("benchtrail.store" if name in ("Selection", "Store") else "benchtrail.api"), name)
    raise AttributeError(f"module 'benchtrail' has no attribute {name!r}")
