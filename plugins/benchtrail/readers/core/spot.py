"""A place in a log where a marker stands, and the clean lines around it."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice

LOOK_BEHIND = 1 << 16
LOOK_AHEAD = 1 << 17
_NEARBY = 4096
_LONGEST_PREFIX = LOOK_BEHIND // 2

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Who printed a line: srun --label, mpirun --tag-output, kubectl logs --prefix, docker compose logs.
_STREAM = re.compile(r"\s*(?:\d+:(?= |$)|\[(?:[\w.@-]+,)?\d+\](?:<std(?:out|err)>:)?|\[pod/\S+\]|[\w.-]+ +\|(?= |$))")
_CONTAINER_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)"
_LOGGER_TIME = re.compile(rb"\[(\d\d)/(\d\d)/(\d{4})-(\d\d:\d\d:\d\d)\]")


def _clean(raw: bytes) -> str:
    text = raw.decode("utf-8", "replace")
    return _COLOUR.sub("", text) if "\x1b" in text else text


class Spot:
    """`prefix` is what stands before the marker on its line, `rest` the marker and what follows it."""

    __slots__ = ("_at", "_at_end", "_start", "_window", "line", "marker", "prefix", "ran_out", "taken")

    def __init__(self, window: bytes, at: int, marker: bytes, line: int, at_end: bool) -> None:
        self._window, self._at, self._at_end = window, at, at_end
        earliest = at - _LONGEST_PREFIX if at > _LONGEST_PREFIX else 0
        self._start = window.rfind(b"\n", earliest, at) + 1 or earliest
        self.marker, self.line = marker, line
        self.prefix = _clean(window[self._start : at]).rpartition("\r")[2]
        self.taken = 1  # A reader sets this to the number of lines that its report has.
        self.ran_out = False

    @property
    def rest(self) -> str:
        end = self._window.find(b"\n", self._at, self._at + LOOK_AHEAD)
        return _clean(self._window[self._at : end if end >= 0 else self._at + LOOK_AHEAD]).partition("\r")[0]

    @property
    def is_whole(self) -> bool:
        """Whether this line has its end, and so is not still being written."""
        return self._window.find(b"\n", self._at) >= 0

    @property
    def before(self) -> bytes:
        """The 4 KB ahead of this line."""
        return self._window[max(self._start - _NEARBY, 0) : self._start]

    @property
    def stream(self) -> str:
        """The rank or container that printed this line, where the log says."""
        found = self.prefix and _STREAM.match(self.prefix)
        return found[0].strip() if found else ""

    def time(self) -> datetime | None:
        """The last NVIDIA logger stamp up to here, else the container's stamp on this line."""
        start = max(self._start - _NEARBY, 0)
        close = self._at
        try:
            while (close := self._window.rfind(b"] [", start, close)) >= 20:
                if stamp := _LOGGER_TIME.match(self._window, close - 20):
                    return datetime.fromisoformat((b"%s-%s-%sT%s" % stamp.group(3, 1, 2, 4)).decode())
            found = self.prefix and re.search(_CONTAINER_TIME, self.prefix)
            return datetime.fromisoformat(found[0]) if found else None
        except ValueError:
            return None

    def lines(self, prefix: str, whole: str) -> Iterator[str]:
        """Yield this line and those after it, without colours, progress bars and prefixes like `prefix`.

        Other ranks' lines come out blank. A last line with no line end may be cut short, so it is yielded
        only if the pattern `whole` finds proof in it that it is not.
        """
        return chain.from_iterable(self._pieces(prefix, whole))

    def rows(self, pattern: str, whole: str) -> list[tuple[str, str]]:
        """Take the lines after this one for as long as they match a pattern, and return its two groups for each."""
        rows = []
        for number, line in islice(enumerate(self.lines(self.prefix, whole), 1), 1, None):
            if row := re.fullmatch(pattern, line.strip()):
                rows.append((row[1], row[2]))
                self.taken = number
            elif line.strip():
                break
        return rows

    def _pieces(self, prefix: str, whole: str) -> Iterator[list[str]]:
        window, start = self._window, self._start
        limit = min(self._at + LOOK_AHEAD, len(window))
        while start < limit:
            end = window.find(b"\n", start + _NEARBY, limit) + 1 or limit
            text = _clean(window[start:end])
            lines = text.split("\n")
            if "\r" in text:
                lines = [line.rstrip("\r").rpartition("\r")[2] for line in lines]
            if prefix and not prefix.isspace():
                lines = _without_prefix(lines, prefix)
            if not (lines[-1] and self._at_end and end == len(window) and re.search(whole, lines[-1].strip())):
                lines.pop()
            yield lines
            start = end
        self.ran_out = self._at_end and limit == len(window)


def _without_prefix(lines: list[str], prefix: str) -> list[str]:
    stream = found[0] if (found := _STREAM.match(prefix)) else ""
    # Numbers after the stream's name are times, which change from line to line.
    stamp = re.sub(r"\d+", r"\\d+", r"\s*".join(map(re.escape, prefix[len(stream) :].split())))
    own = re.compile(r"\s*".join(["", *map(re.escape, stream.split()), stamp]))
    return [
        line[found.end() :] if (found := own.match(line)) else "" if stream and _STREAM.match(line) else line
        for line in lines
    ]
