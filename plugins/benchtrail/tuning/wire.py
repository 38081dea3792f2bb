"""Steps over the fields of a protobuf file without reading them, and finds the files that its tensors name."""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from benchtrail.errors import UnreadableError

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_KEY, _VALUE = 1, 2  # the fields of a metadata entry
_MAX_DEPTH = 100  # protobuf's own limit
_SMALL_BYTES = 4096


class Field(NamedTuple):
    number: int
    start: int  # of its tag
    payload: int
    end: int
    is_sized: bool


def fields(file: IO[bytes], start: int, end: int) -> Iterator[Field]:
    while start < end:
        file.seek(start)
        head = file.read(20)
        tag, used = _varint(head, 0, start)
        number, kind = tag >> 3, tag & 7
        if number and kind in _FIXED_BYTES:
            payload, size = start + used, _FIXED_BYTES[kind]
        elif number and kind in (_VARINT, _SIZED):
            value, after = _varint(head, used, start)
            payload, size = (start + after, value) if kind == _SIZED else (start + used, after - used)
        else:
            raise UnreadableError(f"byte {start} starts no protobuf field")
        if payload + size > end:
            raise UnreadableError(f"the field at byte {start} runs past the end; was it cut short?")
        yield Field(number, start, payload, payload + size, kind == _SIZED)
        start = payload + size


def payload_of(file: IO[bytes], field: Field) -> bytes:
    file.seek(field.payload)
    return file.read(field.end - field.payload)


def whole(file: IO[bytes], field: Field) -> bytes:
    file.seek(field.start)
    return file.read(field.end - field.start)


def key_and_value(file: IO[bytes], field: Field) -> tuple[str | bytes, str | bytes]:
    """Read a metadata entry. Text that is not UTF-8 stays bytes."""
    try:
        parts = {part.number: part for part in fields(file, field.payload, field.end) if part.is_sized}
    except UnreadableError:
        raise UnreadableError(f"the entry at byte {field.start} is damaged") from None
    key, value = (_text(payload_of(file, parts[number])) if number in parts else "" for number in (_KEY, _VALUE))
    return key, value


def _text(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def external_locations(file: IO[bytes], start: int, end: int, message: Any, depth: int = 0) -> Iterator[str | bytes]:
    """Follow onnx's own schema to every tensor: initializers, attributes, subgraphs, functions and sparse ones."""
    if depth > _MAX_DEPTH:
        raise UnreadableError(f"messages nest too deeply at byte {start}")
    from onnx import TensorProto

    if message is TensorProto.DESCRIPTOR:
        parts = list(fields(file, start, end))
        stored = [payload_of(file, part) for part in parts if part.number == TensorProto.DATA_LOCATION_FIELD_NUMBER]
        if stored[-1:] == [bytes([TensorProto.EXTERNAL])]:
            entries = (
                key_and_value(file, part) for part in parts if part.number == TensorProto.EXTERNAL_DATA_FIELD_NUMBER
            )
            yield from (value for key, value in entries if key == "location")
        return
    inner = {field.number: field.message_type for field in message.fields if field.message_type}
    for field in fields(file, start, end):
        # Most of a graph is small nodes, and a glance rules one out.
        if (
            field.is_sized
            and field.number in inner
            and (field.end - field.payload > _SMALL_BYTES or b"location" in payload_of(file, field))
        ):
            yield from external_locations(file, field.payload, field.end, inner[field.number], depth + 1)


def _varint(data: bytes, position: int, field_start: int) -> tuple[int, int]:
    value = shift = 0
    for byte in data[position : position + 10]:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, position + shift // 7
    raise UnreadableError(f"the field at byte {field_start} is incomplete; was it cut short?")
