"""Writes records in the formats that other systems read."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import BinaryIO, NamedTuple

from benchtrail.errors import BenchtrailError
from benchtrail.files import Location, as_path, publishing
from benchtrail.model.record import Record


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


class Counted:
    """Counts records on their way through."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._records, self.count = records, 0

    def __iter__(self) -> Iterator[Record]:
        for record in self._records:
            self.count += 1
            yield record


def _format(name: str) -> Format:
    if name not in FORMATS:
        raise BenchtrailError(f"{name!r} is no format: choose from {', '.join(FORMATS)}")
    return FORMATS[name]


def suffix_of(format: str) -> str:
    return _format(format).suffix


def write_records(records: Iterable[Record], format: str, file: BinaryIO) -> int:
    """Stream records into an open file, and return how many were written."""
    module, _, complete_only = _format(format)
    written = Counted((record for record in records if record.status == "complete") if complete_only else records)
    import_module(f"{__name__}.{module}").write(written, file)
    return written.count


def export(records: Iterable[Record], format: str, target: Location) -> int:
    """Write a file that appears whole or not at all, and return how many records it holds."""
    with publishing(as_path(target)) as draft, draft.open("wb") as file:
        return write_records(records, format, file)
