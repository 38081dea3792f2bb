"""JSON files: one object, a list of them, one a line, or several back to back."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

MAX_JSON_BYTES = 256 << 20
# Each takes up to 100 bytes once read, however few it took in the file. A real result of 256 MB has about as many.
MAX_JSON_PARTS = 12_000_000
MAX_PROBLEMS = 100  # With more bad lines than this, a file is not JSON.

# Inside valid JSON only a comma or a closing bracket follows `}`, and no string holds a line end.
_BETWEEN_VALUES = re.compile(rb"\}[ \t\r]*\n\s*(?=[^,}\]\s])")
_OPENS_A_VALUE = rb"(?:\xef\xbb\xbf)?\s*(?:[\[{]|$)"
# What a script echoes between results: up to three short lines, with nothing of torn JSON in them.
_CAPTION_LINE = r'(?:(?!":|\{")[^\n\x00}]){1,200}+(?:\n\s*+|\Z|(?=\{"))'
CAPTION = rf'(?!\{{|\[\s*(?:["{{\[\]]|\Z))(?:{_CAPTION_LINE}){{1,3}}?(?=\{{|\[\s*\{{|\Z)'
# Generated text can end in half of a character, which no encoder takes.
_SURROGATE = r"(?i)(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}"

_pack_sorted = msgspec.msgpack.Encoder(order="sorted").encode


class Caption(str):
    """Plain text between two JSON values."""


def identity(value: Any) -> bytes:
    """What an id is made from: the same however the JSON is indented or its keys are ordered."""
    try:
        return _pack_sorted(value)  # Unlike JSON, this tells NaN and the infinities from null.
    except OverflowError:
        return msgspec.json.encode(value, order="sorted")


def json_values(chunks: Iterable[bytes], problems: list[str]) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value or caption with its line. A bad line costs only that line, and joins `problems`."""
    from jiter import from_json  # as fast as msgspec, and it takes the bare NaN and Infinity that Python writes

    line, previous = 1, b""
    for piece in _pieces(chunks, problems):
        line += previous.count(b"\n")
        previous = piece
        if len(piece) > MAX_JSON_PARTS and sum(map(piece.count, b",:[{")) > MAX_JSON_PARTS:
            problems.append(f"a JSON value has more than the limit of {MAX_JSON_PARTS:,} keys, values and brackets")
            return
        try:
            value = from_json(piece, allow_inf_nan=True, cache_mode="keys")
        except ValueError:
            yield from _loose_values(piece.decode("utf-8", "replace"), line, problems)
        else:
            yield line + piece.count(b"\n", 0, len(piece) - len(piece.lstrip())), value


def _pieces(chunks: Iterable[bytes], problems: list[str]) -> Iterator[bytes]:
    """Cut a stream where one value surely ends, so that memory holds one value and not the file."""
    waiting: list[bytes] = []
    for chunk in chunks:
        if waiting and not re.match(_OPENS_A_VALUE, waiting[0]):
            rest_of_line, end, chunk = chunk.partition(b"\n")  # This is other text, which may go on and on.
            yield b"".join([*waiting, rest_of_line, end])
            waiting = []
        start = 0
        for gap in _BETWEEN_VALUES.finditer(chunk):
            yield b"".join([*waiting, chunk[start : gap.end()]])
            waiting, start = [], gap.end()
        waiting.append(chunk[start:])
        if len(waiting) > 1 and sum(map(len, waiting)) > MAX_JSON_BYTES:
            problems.append(f"a JSON value is larger than the limit of {MAX_JSON_BYTES >> 20} MB")
            return
    yield b"".join(waiting)


def _loose_values(text: str, line: int, problems: list[str]) -> Iterator[tuple[int, Any]]:
    """Save what can be saved of text that is not one sound value: values back to back, and those around damage."""
    import json

    if "\\ud" in text or "\\uD" in text:
        text = re.sub(_SURROGATE, lambda found: found[1] or "\\ufffd", text)
    decode, next_value = json.JSONDecoder().raw_decode, re.compile(r"[^\s\ufeff]").search
    counted = end = 0
    while found := next_value(text, end):
        start = found.start()
        line += text.count("\n", counted, start)
        counted = start
        if caption := re.compile(CAPTION).match(text, start):
            yield line, Caption(caption[0].strip())
            end = caption.end()
            continue
        try:
            value, end = decode(text, start)
        except (RecursionError, ValueError) as error:
            end = text.find("\n{", start)
            if isinstance(error, json.JSONDecodeError):
                # A torn line can swallow the next before the error shows.
                at = line + text.count("\n", start, error.pos if end < 0 else min(error.pos, end))
                problems.append(f"line {at} is not valid JSON: {error.msg.removesuffix(' at')}")
            else:
                problems.append(f"line {line}: JSON is nested too deeply or holds an endless number")
            if end < 0 or len(problems) > MAX_PROBLEMS:
                return
        else:
            yield line, value
