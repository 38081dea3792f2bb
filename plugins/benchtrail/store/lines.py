"""Reads the lines of a store's file strictly, so that damage is named and never passed over."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec

from benchtrail.errors import StoreError
from benchtrail.record import SCHEMA

Line = TypeVar("Line")


class _Versioned(msgspec.Struct):
    schema: int


def read_lines(lines: Iterable[bytes], kind: type[Line], where: object) -> Iterator[Line]:
    version_of, decode = msgspec.json.Decoder(_Versioned).decode, msgspec.json.Decoder(kind).decode
    for number, line in enumerate(lines, 1):
        try:
            if (schema := version_of(line).schema) != SCHEMA:
                raise StoreError(
                    f"{where}, line {number}, has schema {schema}, and this release reads schema {SCHEMA}:"
                    " upgrade benchtrail"
                )
            yield decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StoreError(f"{where}, line {number}, is damaged: {error}") from error


def check_lines(lines: Iterable[bytes], kind: type[Line], where: object) -> int:
    return sum(1 for _ in read_lines(lines, kind, where))
