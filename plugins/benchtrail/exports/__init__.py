"""Writes records in the formats that other systems read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import BinaryIO, NamedTuple, cast

from benchtrail.errors import BenchtrailError
from benchtrail.files import Location, as_path, publishing
from benchtrail.model.record import Record
from benchtrail.model.text import counted


class Format(NamedTuple):
    module: str  # has `write(records, file)`, and is loaded only when asked for
    suffix: str
    # With no place for a status, a crashed or partial run would pass for a result.
    complete_only: bool = False


FORMATS = {
    "jsonl": Format("jsonl", ".jsonl"),
    "xlml": Format("xlml", ".jsonl"),
    "pytorch": Format("pytorch", ".pytorch.json", complete_only=True),
    "ort-json": Format("ort_json", ".json", complete_only=True),
    "ort-csv": Format("ort_csv", ".csv", complete_only=True),
    "csv": Format("csv", ".csv"),
    "parquet": Format("parquet", ".parquet"),
}


class Written(NamedTuple):
    records: int
    left_out: int = 0  # runs that are not complete, in a format with no place for a status
    hint: str | None = None  # why there are none

    def lines(self, target: object = None) -> list[str]:
        lines = [f"Exported {counted(self.records, 'run')}" + (f" to {target}" if target else "")]
        if self.left_out:
            lines.append(f"Left out {self.left_out:,} that are not complete: this format has no place for a status.")
        return [*lines, self.hint] if self.hint else lines


def _format(name: str) -> Format:
    if name not in FORMATS:
        raise BenchtrailError(f"{name!r} is no format: choose from {', '.join(FORMATS)}")
    return FORMATS[name]


def suffix_of(format: str) -> str:
    return _format(format).suffix


def export(records: Iterable[Record], format: str, target: "Location | BinaryIO") -> Written:
    module, _, complete_only = _format(format)
    counts = Counter[bool]()

    def wanted() -> Iterator[Record]:
        for record in records:
            counts[is_wanted := not complete_only or record.status == "complete"] += 1
            if is_wanted:
                yield record

    with opened(target) as file:
        import_module(f"{__name__}.{module}").write(wanted(), file)
    return Written(counts[True], counts[False])


@contextmanager
def opened(target: "Location | BinaryIO") -> Iterator[BinaryIO]:
    """Yield an open file itself, or for a path one that appears whole or not at all."""
    if hasattr(target, "write"):
        yield cast(BinaryIO, target)
    else:
        with publishing(as_path(target)) as draft, draft.open("wb") as file:
            yield file
