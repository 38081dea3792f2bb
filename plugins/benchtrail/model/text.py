"""How figures, lengths of time and tables are printed, for terminals, messages and pages alike."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from math import floor, log10
from textwrap import wrap

HOUR, DAY = 3600, 86400

_GAP = "  "
_SHORT_CELL, _LONG_WORD = 16, 32


def figure(value: float | None) -> str:
    """Show four significant digits or all those before the point, and a dash for what was not measured."""
    if not value:
        return "-" if value is None else "0"
    if not 1e-6 < abs(value) < 1e15:
        return f"{value:.4g}"
    decimals = max(3 - floor(log10(abs(value))), 0)
    return f"{value:,.{decimals}f}".rstrip("0").rstrip(".") if decimals else f"{value:,.0f}"


def percent(size: float | None) -> str:
    """Show a change of level. One from a level of zero has no size."""
    return "from zero" if size is None else f"{size:+,.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 or noun.endswith("s") else f"{count:,} {noun}s"


def span(seconds: float) -> str:
    unit, length = ("day", DAY) if seconds >= 23 * HOUR else ("hour", HOUR)
    count = f"{seconds / length:,.1f}".removesuffix(".0")
    return f"{count} {unit}" if count == "1" else f"{count} {unit}s"


def first_few(items: Sequence[str], most: int = 3) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def natural(text: str) -> str:
    """A sort key under which c8 comes before c32, and job-99 before job-100."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), text)


def without_controls(text: str) -> str:
    """Names and errors come from logs, and must not be able to steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], width: int = 0, keys: int = 1) -> list[str]:
    """Align columns, those of numbers to the right. No cell is ever cut.

    :param width: If given, text wraps to fit it. Columns that still do not fit go on in further tables.
    :param keys: How many leading columns say what a row is, and so stand in each of those.
    """
    columns = list(zip(header, *([without_controls(cell) for cell in row] for row in rows), strict=True))
    parts = [columns[:keys]]
    for column in columns[keys:]:
        if width and parts[-1][keys:] and _across(map(_least_width, [*parts[-1], column])) > width:
            parts.append(columns[:keys])
        parts[-1].append(column)
    return [line for part in parts for line in ("", *_aligned(part, width))][1:]


def _aligned(columns: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    widths = [max(map(len, column)) for column in columns]
    numeric = [all(re.fullmatch(r"[-+]?[\d.,]*[%x]?", cell) for cell in column[1:]) for column in columns]
    lines: Iterable[Sequence[str]] = zip(*columns, strict=True)
    if width and _across(widths) > width:
        least = list(map(_least_width, columns))
        while _across(widths) > width and (loose := [at for at, own in enumerate(widths) if own > least[at]]):
            widths[max(loose, key=widths.__getitem__)] -= 1
        lines = [line for row in lines for line in zip_longest(*map(wrapped, row, widths), fillvalue="")]
    for line in lines:
        cells = (c.rjust(w) if right else c.ljust(w) for c, w, right in zip(line, widths, numeric, strict=True))
        yield _GAP.join(cells).rstrip()


def _least_width(column: Sequence[str]) -> int:
    """Short cells, such as a date or a figure with its spread, stay whole. So do all but the longest words."""
    wholes = (part for cell in column for part in ([cell] if len(cell) <= _SHORT_CELL else cell.split()))
    return min(max(map(len, wholes), default=0), _LONG_WORD)


def _across(widths: Iterable[int]) -> int:
    return sum(own + len(_GAP) for own in widths) - len(_GAP)


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """Break text at spaces where it can be. A width of 0 is no limit."""
    if not width or len(text) <= width:
        return [text]
    return wrap(text, width, subsequent_indent=indent, break_on_hyphens=False)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return ["| " + " | ".join(map(markdown_text, row)) + " |" for row in (header, ["---"] * len(header), *rows)]


def markdown_text(text: str) -> str:
    """Names come from logs: in a code span they can be no link, image, HTML or @mention."""
    text = without_controls(text)
    if not re.search(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|://|www\.", text):
        return text
    fence = "`" * (1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence} {text} {fence}".replace("|", r"\|")
