"""Figures and Markdown tables for people to read."""

import re
from collections.abc import Iterable, Sequence
from math import floor, log10

from benchtrail.cli.terminal import harmless


def figure(value: float | None) -> str:
    """Show at least four significant digits, with no exponent, and a dash for what was not measured."""
    if not value:
        return "-" if value is None else "0"
    return f"{value:,.{max(0, 3 - floor(log10(abs(value))))}f}"


def print_markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(_literal, row)) + " |")


def _literal(text: str) -> str:
    """Names come from logs: in a code span they can be no link, image, HTML or @mention."""
    text = harmless(text)
    if not re.search(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|://|www\.", text):
        return text
    fence = "`" * (1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence} {text} {fence}".replace("|", r"\|")
