"""What an index knows of every series without reading a run."""

from collections.abc import Container, Sequence
from datetime import datetime

from msgspec import Struct

from benchtrail.gate.findings import SeriesVerdict

# Of each family, a series is shown by the first that it measures.
HEADLINES = {
    "Throughput": ("output_tokens_per_s", "total_tokens_per_s", "requests_per_s", "generation_tokens_per_s"),
    "TTFT": ("ttft_p50_ms", "ttft_mean_ms"),
    "TPOT": ("tpot_p50_ms", "tpot_mean_ms"),
    "Latency": ("latency_p50_ms", "latency_mean_ms"),
}
# Where one column holds several metrics, these are the units that tell them apart.
SHORT_UNITS = {
    "total_tokens_per_s": "total tok/s",
    "generation_tokens_per_s": "decode tok/s",
    **{f"{family}_mean_ms": "ms mean" for family in ("ttft", "tpot", "latency")},
}


def headlines(measured: Container[str]) -> dict[str, str]:
    """Return {family: metric}."""
    found = {family: [name for name in names if name in measured] for family, names in HEADLINES.items()}
    return {family: names[0] for family, names in found.items() if names}


def varying(dimensions: Sequence[dict[str, str]]) -> set[str]:
    """Return the keys on which these differ."""
    return {key for other in dimensions[1:] for key, _ in other.items() ^ dimensions[0].items()}


class Key(Struct, frozen=True):
    """A benchmark with its dimensions. That of a crash has fewer than the series which it counts toward."""

    number: int
    id: str
    benchmark: str
    dimensions: dict[str, str]
    model: str  # in one spelling, or empty
    complete: int  # runs
    only_crashes: bool

    def counts_toward(self, other: "Key") -> bool:
        return self.benchmark == other.benchmark and self.dimensions.items() <= other.dimensions.items()


class Entry(Struct):
    """A row of the overview."""

    verdict: SeriesVerdict
    latest: dict[str, tuple[str, float]]  # family: (metric, figure) of the newest complete run
    trend: list[tuple[float, float | None]]  # (seconds since 1970, the first metric of `latest`) of the newest runs


class Catalog(Struct, kw_only=True):
    version: str  # of the store
    checked: datetime
    keys: list[Key]  # by number
    entries: list[Entry]  # worst first
    statuses: dict[str, int]  # runs that are not excluded
    versions: dict[str, list[str]]  # of each model, newest first
    memory_mb: int  # what DuckDB needs for runs as wide as these
