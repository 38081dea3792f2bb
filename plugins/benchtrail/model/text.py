"""How figures, lengths of time and tables are printed, for terminals, messages and pages alike."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from math import floor, log10
from textwrap import wrap

HOUR, DAY = 3600, 86400

_GAP = "  "
_NARROWEST = 16  # A column is never squeezed further, so figures, dates and short ids stay whole.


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


def table(header: Sequence[str], rows: Iterable[Sequence[str]], width: int = 0) -> list[str]:
    """Align columns, those of numbers to the right. No cell is ever cut: text wraps to fit a width, if one is given."""
    cells = [list(header), *([without_controls(cell) for cell in row] for row in rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    numeric = [all(re.fullmatch(r"[-+]?[\d.,]*[%x]?", cell) for cell in column[1:]) for column in columns]
    if width and (excess := sum(widths) + len(_GAP) * (len(widths) - 1) - width) > 0:
        for _ in range(excess):
            if widths[widest := widths.index(max(widths))] > _NARROWEST:
                widths[widest] -= 1
        cells = [list(line) for row in cells for line in zip_longest(*map(wrapped, row, widths), fillvalue="")]
    return [
        _GAP.join(
            c.rjust(w) if right else c.ljust(w) for c, w, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    ]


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
