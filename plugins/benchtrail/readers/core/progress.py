"""Progress bars, which are sometimes all that says how many requests there were."""

import re

_BAR = r"(?:([A-Za-z][^\r\n:|]{0,60}): +)?\d{1,3}%\|[^|\r\n]*\| *\d+/(\d+) \["


def last_bar(text: bytes) -> tuple[str, int]:
    """Return the title and the total of the last tqdm bar in some text; the total is 0 if there is none."""
    at = text.rfind(b"%|")
    if at < 0:
        return "", 0
    start = max(text.rfind(b"\r", 0, at), text.rfind(b"\n", 0, at), at - 80, -1) + 1
    bars = re.findall(_BAR, text[start:].decode(errors="replace"))
    return (bars[-1][0], int(bars[-1][1])) if bars else ("", 0)
