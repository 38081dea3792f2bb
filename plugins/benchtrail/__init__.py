"""A trustworthy history of inference benchmarks. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from benchtrail.errors import BenchtrailError
from benchtrail.model.record import Record

if TYPE_CHECKING:
    from benchtrail.api.benchmarks import Benchmarks
    from benchtrail.api.scanning import parse, preview
    from benchtrail.api.tuning import diff_tuning, embed_tuning, extract_tuning, measure_onnx, merge_tuning
    from benchtrail.experiments.ab import ab
    from benchtrail.experiments.bisect import bisect
    from benchtrail.experiments.running import run
    from benchtrail.store import Selection, Store

__all__ = [
    "Benchmarks", "BenchtrailError", "Record", "Selection", "Store", "ab", "bisect", "diff_tuning", "embed_tuning",
    "extract_tuning", "measure_onnx", "merge_tuning", "parse", "preview", "run",
]  # fmt: skip

_HOMES = {
    "api.benchmarks": ("Benchmarks",),
    "api.scanning": ("parse", "preview"),
    "api.tuning": ("diff_tuning", "embed_tuning", "extract_tuning", "measure_onnx", "merge_tuning"),
    "experiments.ab": ("ab",),
    "experiments.bisect": ("bisect",),
    "experiments.running": ("run",),
    "store": ("Selection", "Store"),
}


def __getattr__(name: str) -> object:
    # Airflow imports this package in every process, and most of them never read a file.
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"benchtrail.{module}"), name)
    raise AttributeError(f"module 'benchtrail' has no attribute {name!r}")
