"""Reads a team's own flat JSON or CSV by a TOML file that says which key is what. docs/readers.md has the format."""

import re
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from math import isfinite
from typing import Any

import msgspec
from msgspec import Struct

from benchtrail.errors import BenchtrailError, UnreadableError
from benchtrail.model.metrics import DISTRIBUTIONS, SCALARS, describe
from benchtrail.model.redaction import is_secret_key, redact, shorten
from benchtrail.readers.core.documents import identity
from benchtrail.readers.core.kinds import JsonReader, Reader, TableReader
from benchtrail.readers.core.labels import settings, spell
from benchtrail.readers.core.run import MS_IN, Run
from benchtrail.readers.core.tables import Table

_CUSTOM = "custom_"
_TIMES = MS_IN | {"min": 60_000.0}
_RATES = {"/s": 1.0, "/ms": 1000.0, "/min": 1 / 60}
# Our unit: the units that convert to it, each with its size in ours.
_UNITS = {
    "ms": _TIMES,
    "s": {unit: size / 1000 for unit, size in _TIMES.items()},
    "req/s": {f"req{per}": size for per, size in _RATES.items()},
    "tok/s": {f"tok{per}": size for per, size in _RATES.items()},
    "GB": {"B": 1e-9, "MB": 1e-3, "GB": 1.0, "MiB": 2**20 / 1e9, "GiB": 2**30 / 1e9},
    "fraction": {"fraction": 1.0, "%": 0.01},
}


class _Figure(Struct, forbid_unknown_fields=True):
    name: str
    unit: str | None = None


class _Mapping(Struct, forbid_unknown_fields=True):
    benchmark: str
    metrics: dict[str, str | _Figure]
    dimensions: dict[str, str] = {}
    context: dict[str, str] = {}
    match: list[str] = []
    time: str | None = None
    time_format: str | None = None
    error: str | None = None


def mapping_readers(content: bytes, origin: str) -> tuple[Reader, ...]:
    try:
        mapping = msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), _Mapping)
        reader = _MappedReader(mapping)
    except (ValueError, msgspec.ValidationError) as error:
        raise BenchtrailError(f"the mapping {origin} is not valid: {error}") from error
    return JsonReader(frozenset(reader.keys), reader.read), TableReader(reader.keys[0], reader.read_table)


class _MappedReader:
    def __init__(self, mapping: _Mapping) -> None:
        if not mapping.metrics or not mapping.benchmark.strip():
            raise ValueError("it needs a benchmark name and at least one line under [metrics]")
        for key, name in (*mapping.dimensions.items(), *mapping.context.items()):
            if is_secret_key(key) or is_secret_key(name):
                raise ValueError(f"{key!r} looks like a secret, which no record may hold")
            if name == "name":
                raise ValueError(f"{key!r} cannot be called 'name', which is the file's name")
        self._mapping = mapping
        self._figures = {key: _name_and_scale(key, figure) for key, figure in mapping.metrics.items()}
        names = [name for name, _ in self._figures.values()]
        if len(set(names)) < len(names):
            raise ValueError(f"two keys are both mapped to {max(names, key=names.count)}")
        self.keys = mapping.match or list(mapping.metrics)

    def read(self, fields: dict[str, Any]) -> Run:
        mapping = self._mapping
        run = Run(mapping.benchmark, settings(fields, mapping.dimensions), settings(fields, mapping.context))
        for key, (name, scale) in self._figures.items():
            if (value := fields.get(key)) is not None and isfinite(figure := _number(key, value)):
                run.metrics[name] = figure if scale == 1 else float(f"{figure * scale:.15g}")
        if mapping.time and fields.get(mapping.time):
            run.time = self._time(fields[mapping.time])
            series = sorted((key, redact(text)) for key, text in run.dimensions.items())
            run.fingerprint = f"{run.time} {series} {sum(run.metrics.values()):.9g}"
        # Without a time, nothing says that equal figures are the same run.
        run.full = run.time is not None
        if mapping.error and (cause := spell(fields.get(mapping.error) or None)) not in ("", "false"):
            run.status, run.error = "failed", cause
        elif not any(run.metrics.values()) and "requests" not in run.metrics:
            run.status = "incomplete"
        return run

    def read_table(self, table: Table) -> Iterator[Run]:
        if not set(self.keys).issubset(table.header):
            return
        numeric = self._mapping.dimensions.keys() | {self._mapping.time}
        for row in table.records():
            fields = {
                key: table.number(cell, row.line) if key in self._figures else table.setting(cell, key in numeric)
                for key, cell in row.cells.items()
            }
            try:
                run = self.read(fields)
            except UnreadableError as error:
                raise UnreadableError(f"line {row.line}: {error}") from error
            run.line, run.text = row.line, identity(fields)
            yield run

    def _time(self, value: Any) -> datetime:
        text, layout = spell(value), self._mapping.time_format
        try:
            if layout:
                return datetime.strptime(text, layout)
            if re.fullmatch(r"\d{10}(?:\.\d+)?|\d{13}", text):
                return datetime.fromtimestamp(int(text[:10]), UTC)
            return datetime.fromisoformat(text)
        except ValueError as error:
            expected = f"does not fit time_format {layout!r}" if layout else "is not ISO 8601: set time_format"
            raise UnreadableError(f"the time {shorten(text, 40)!r} {expected}") from error


def _number(key: str, value: Any) -> float:
    try:
        if type(value) is not bool:
            return float("nan" if isinstance(value, str) and Table.is_absent(value) else value)
    except (TypeError, ValueError):
        pass
    raise UnreadableError(f"{key} is {shorten(spell(value), 40)!r}, which is not a number")


def _name_and_scale(key: str, figure: str | _Figure) -> tuple[str, float]:
    name, unit = (figure, None) if isinstance(figure, str) else (figure.name, figure.unit)
    metric = describe(name)
    if not metric:
        if re.fullmatch(rf"{_CUSTOM}[a-z0-9_]+", name) and not unit:
            return name, 1.0
        known = [*SCALARS, *(family.format(stat) for family in DISTRIBUTIONS for stat in ("mean", "p50", "p99"))]
        hint = "".join(f"{close}, or " for close in get_close_matches(name, known, 1))
        raise ValueError(f"{name!r} is no metric: use {hint}a name that starts with {_CUSTOM} and has no unit")
    units = _UNITS.get(metric.unit, {metric.unit: 1.0})
    # A guessed unit would be a wrong number, so one that could be another must be stated.
    if unit not in units and (unit or len(units) > 1):
        raise ValueError(f"{key!r} needs its unit, one of {', '.join(units)}: {{ name = {name!r}, unit = ... }}")
    return name, units[unit or metric.unit]
