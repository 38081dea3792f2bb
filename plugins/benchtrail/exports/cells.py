"""Cells of CSV that a spreadsheet can open safely. The csv module alone would take longer than all the rest."""

import re
from collections.abc import Iterable
from functools import lru_cache

import msgspec

_looks_like_a_formula = re.compile(r"(?![-+]?\d+(?:\.\d+)?\Z)(?:[\t\r]|\s*[-=+@\uff0b\uff0d\uff1d\uff20])").match
_needs_quotes = re.compile(r'[",;\t\r\n]').search
_encode = msgspec.json.Encoder().encode


def text_cells(texts: Iterable[str | None]) -> bytes:
    return b",".join(map(_cell, texts))


def figure_cells(figures: Iterable[float | None]) -> bytes:
    return _encode(list(figures))[1:-1].replace(b"null", b"")


@lru_cache(maxsize=16384)
def _cell(text: str | None) -> bytes:
    if not text:
        return b""
    if text.isalnum():
        return text.encode()
    if _looks_like_a_formula(text):
        text = f"'{text}"
    return ('"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text).encode()
