"""The tables of a warehouse. Dashboards are built on these names: change none."""

import re
from typing import NamedTuple, Self

from sqlalchemy import BigInteger, Boolean, Column, DateTime, Double, Index, Integer, MetaData, String, Table, Text

from benchtrail.errors import BenchtrailError
from benchtrail.model.flat import FIGURES, NUMERIC_SETTINGS, SETTINGS

_KEY = String(128)  # Some databases index no text without a length.
_MOMENT = DateTime(timezone=True)


class Tables(NamedTuple):
    runs: Table
    metrics: Table
    incidents: Table
    incident_series: Table

    @classmethod
    def named(cls, prefix: str, schema: str | None = None) -> Self:
        if not re.fullmatch(r"(?:[a-z_][a-z0-9_]{0,29})?", prefix):
            raise BenchtrailError(f"{prefix!r} cannot start a table's name: use up to 30 of a-z, 0-9 and _")
        together = MetaData(schema=schema or None)
        runs = Table(
            f"{prefix}runs",
            together,
            Column("id", _KEY, primary_key=True),
            Column("series_id", _KEY, nullable=False),
            Column("series", Text),
            Column("time", _MOMENT, nullable=False),
            Column("benchmark", Text),
            Column("status", Text),
            *(Column(name, Double() if name in NUMERIC_SETTINGS else Text()) for name in SETTINGS),
            Column("gpu_count", Double),
            *(Column(name, Double) for name in FIGURES),
            Column("error", Text),
            Column("path", Text),
            Column("line", BigInteger),
            Column("dimensions", Text),
            Column("context", Text),
            Column("digest", _KEY, nullable=False),
            Index(f"{prefix}runs_by_series", "series_id", "time"),
            Index(f"{prefix}runs_by_time", "time"),
        )
        metrics = Table(
            f"{prefix}metrics",
            together,
            Column("run_id", _KEY, nullable=False),
            Column("metric", Text, nullable=False),
            Column("value", Double, nullable=False),
            Index(f"{prefix}metrics_by_run", "run_id"),
        )
        incidents = Table(
            f"{prefix}incidents",
            together,
            Column("id", _KEY, primary_key=True),
            Column("kind", Text),
            Column("title", Text),
            Column("since", _MOMENT),
            Column("metric", Text),
            Column("size", Double),
            Column("context", Text),
            Column("series_count", Integer),
            Column("is_open", Boolean, nullable=False),
            Column("closed", _MOMENT),
        )
        incident_series = Table(
            f"{prefix}incident_series",
            together,
            Column("incident_id", _KEY, primary_key=True),
            Column("series_id", _KEY, primary_key=True),
        )
        return cls(runs, metrics, incidents, incident_series)
