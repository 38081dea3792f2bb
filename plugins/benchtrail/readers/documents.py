"""JSON files: one object, a list of them, or one a line."""

import json
from collections.abc import Iterator
from typing import IO, Any

from benchtrail.errors import UnreadableError

MAX_JSON_BYTES = 256 << 20
_BOM = b"\xef\xbb\xbf"


def json_values(file: IO[bytes], problems: list[str]) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value with its line. A bad line costs only that line, and joins `problems`."""
    number = 0
    is_first = True
    while line := file.readline(MAX_JSON_BYTES + 1):
        number += 1
        if line.isspace():
            continue
        if is_first and line.removeprefix(_BOM).strip() in (b"{", b"["):
            line += file.read(MAX_JSON_BYTES + 1 - len(line))
        is_first = False
        if len(line) > MAX_JSON_BYTES:
            raise UnreadableError(f"a JSON value is larger than the limit of {MAX_JSON_BYTES >> 20} MB")
        yield from _values_in(line.decode("utf-8-sig", "replace"), number, problems)


def _values_in(text: str, line: int, problems: list[str]) -> Iterator[tuple[int, Any]]:
    """Appending to a file that has no final line end leaves values back to back."""
    while text := text.lstrip():
        try:
            value, end = _decode(text)
        except json.JSONDecodeError as error:
            problems.append(f"line {line + error.lineno - 1} is not valid JSON: {error.msg}")
            return
        except (RecursionError, ValueError) as error:
            raise UnreadableError(f"line {line}: JSON is nested too deeply or holds an endless number") from error
        yield line, value
        rest = text[end:].lstrip()
        line += text.count("\n", 0, len(text) - len(rest)) if rest else 0
        text = rest


_decode = json.JSONDecoder().raw_decode
