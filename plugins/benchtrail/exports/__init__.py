"""Writes records in the formats that other systems read."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import BinaryIO

from benchtrail.errors import BenchtrailError
from benchtrail.files import Location, as_path, publishing
from benchtrail.record import Record

# Format: (module with `write(records, file)`, usual suffix). Each is loaded only when asked for.
FORMATS = {
    "jsonl": ("jsonl", ".jsonl"),
    "xlml": ("xlml", ".jsonl"),
}


def _entry(format: str) -> tuple[str, str]:
    if format not in FORMATS:
        raise BenchtrailError(f"{format!r} is no format: choose from {', '.join(FORMATS)}")
    return FORMATS[format]


def suffix_of(format: str) -> str:
    return _entry(format)[1]


def write_records(records: Iterable[Record], format: str, file: BinaryIO) -> int:
    """Stream records into an open file, and return how many there were."""
    module, _ = _entry(format)
    count = 0

    def counted() -> Iterator[Record]:
        nonlocal count
        for record in records:
            count += 1
            yield record

    import_module(f"{__name__}.{module}").write(counted(), file)
    return count


def export(records: Iterable[Record], format: str, target: Location) -> int:
    """Write a file that appears whole or not at all, and return how many records it holds."""
    with publishing(as_path(target)) as draft, draft.open("wb") as file:
        return write_records(records, format, file)
