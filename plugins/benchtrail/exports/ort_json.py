"""The file that BenchmarkRecord.save_as_json writes."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import msgspec

from benchtrail.exports.ort import PATHS, batches
from benchtrail.model.record import Record


def write(records: Iterable[Record], file: BinaryIO) -> None:
    file.write(b"[")
    separator = b""
    for batch in batches(records, _nested):
        listed = msgspec.json.format(msgspec.json.encode(batch), indent=4)
        file.writelines((separator, listed[len(b"[") : -len(b"\n]")]))
        separator = b","
    file.write(b"\n]\n")


def _nested(fields: dict[str, object]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for path, value in fields.items():
        owner, _, field = path.rpartition(".") if path in PATHS else ("", "", path)
        (config.setdefault(owner, {}) if owner else config)[field] = value
    return config
