"""Reads a store's file strictly, so that damage is named and never passed over."""

import io
import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from benchtrail.errors import StoreError
from benchtrail.files import AnyPath
from benchtrail.model.record import SCHEMA
from benchtrail.store.folder import checksum

Line = TypeVar("Line")


class _Versioned(msgspec.Struct):
    schema: int


def matches_its_name(content: bytes, name: str) -> bool:
    """A file that was named by hand has no checksum to differ from."""
    stated = re.search(r"-(crc[0-9a-f]{8})\.jsonl$", name)
    return not stated or stated[1] == checksum(content)


def read_file(content: bytes, kind: type[Line], path: AnyPath) -> Iterator[Line]:
    version_of, decode = msgspec.json.Decoder(_Versioned).decode, msgspec.json.Decoder(kind).decode
    for number, line in enumerate(io.BytesIO(content), 1):
        try:
            if (schema := version_of(line).schema) != SCHEMA:
                found = f"{path}, line {number}, has schema {schema}"
                raise StoreError(f"{found}, and this release reads schema {SCHEMA}: upgrade benchtrail")
            yield decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StoreError(f"{path}, line {number}, is damaged: {error}") from error
    if not matches_its_name(content, path.name):
        raise StoreError(f"{path} is damaged: it has changed since it was written")


def check_file(content: bytes, kind: type[Line], path: AnyPath) -> int:
    """Return how many lines a sound file has."""
    return sum(1 for _ in read_file(content, kind, path))
