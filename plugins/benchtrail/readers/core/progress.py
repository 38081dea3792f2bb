"""Progress bars, which are sometimes all that says how many requests there were."""

import re
from typing import NamedTuple

_BAR = rb"([A-Za-z)]: +)?\d{1,3}%\|[^|\r\n]*\| *\d+/(\d+)(?: \[(?:(\d+):)?(\d+):(\d\d)<)?"


class Bar(NamedTuple):
    total: int
    seconds: int | None
    has_title: bool


def last_bar(text: bytes) -> Bar | None:
    """Return the last tqdm bar in some text."""
    at = text.rfind(b"%|")
    bars = re.findall(_BAR, text[max(at - 10, 0) :]) if at >= 0 else ()
    if not bars:
        return None
    title, total, hours, minutes, seconds = bars[-1]
    elapsed = 3600 * int(hours or 0) + 60 * int(minutes) + int(seconds) if seconds else None
    return Bar(int(total), elapsed, bool(title))
