"""Streams a log of any size past all log readers in one search, and pairs starts with reports or crashes."""

from collections.abc import Iterable, Iterator, Sequence

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from benchtrail.errors import UnreadableError
from benchtrail.readers.core.crashes import SIGNS, Crash
from benchtrail.readers.core.kinds import Finding, LogReader, Note, Start, Withdrawal
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import LOOK_AHEAD, LOOK_BEHIND, Spot

MAX_LINE_BYTES = 64 << 20


class LogScanner:
    def __init__(self, readers: Sequence[LogReader]) -> None:
        owners: dict[bytes, list[LogReader]] = {sign: [] for sign in SIGNS}
        for reader in readers:
            for marker in reader.markers:
                owners.setdefault(marker, []).append(reader)
        self._owners = sorted(owners.items(), key=lambda item: -len(item[0]))
        self.markers = [marker for marker, _ in self._owners]
        # The leftmost kinds search with SIMD, ten times faster, for up to 64 markers.
        self._search = BytesAhoCorasick(self.markers, MatchKind.LeftmostFirst)

    def has_marker(self, text: bytes, of_crashes: bool = False) -> bool:
        return any(of_crashes or self._owners[index][1] for index, _, _ in self._search.find_matches_as_indexes(text))

    def runs(self, chunks: Iterable[bytes], stray: Run | None = None) -> Iterator[Run]:
        """`stray` takes the cause of a crash that comes before any sign of a benchmark."""
        started = _StartedRuns(stray)
        taken_through: dict[str, int] = {}
        line = 1
        for window, start, end, at_end in _windows(chunks):
            counted = start
            searched = memoryview(window)[start : end + len(self.markers[0])]
            for index, offset, _ in self._search.find_matches_as_indexes(searched):
                (marker, readers), at = self._owners[index], start + offset
                if at >= end or not (readers or started.starts or started.stray):
                    continue
                line += _line_ends(window[counted:at])
                counted = at
                if line <= taken_through.get("", 0):
                    continue
                spot = Spot(window, at, marker, line, at_end)
                stream = spot.stream
                if line <= taken_through.get(stream, 0):
                    continue
                if not readers:
                    started.note_failure(spot)
                for reader in readers:
                    if found := reader.read(spot):
                        taken_through[stream] = line + spot.taken - 1
                        yield from started.advance(reader, stream, spot, found)
                        break
            if not at_end:
                line += _line_ends(window[counted:end])
        for run in _unreported(*started.starts.values()):
            run.unfinished = True
            yield run


def _line_ends(text: bytes) -> int:
    return len(text) - len(text.replace(b"\n", b""))  # `count` looks at one byte at a time, and takes thrice as long.


class _StartedRuns:
    """The runs that a log has announced and not yet reported, one for each reader and rank or container."""

    def __init__(self, stray: Run | None) -> None:
        self.stray = stray
        self.starts: dict[tuple[int, str], Start] = {}
        self._crashes: dict[int, Crash] = {}  # by the line on which a run began
        self._notes: dict[tuple[int, str], dict[bytes, Note]] = {}  # the latest for each marker

    def advance(self, reader: LogReader, stream: str, spot: Spot, found: Finding) -> list[Run]:
        """Take in what a reader found, and return the runs that are over."""
        key = id(reader), stream
        if isinstance(found, Note):
            self._notes.setdefault(key, {})[spot.marker] = found
            return []
        self.stray = None
        notes, earlier = self._notes.pop(key, {}), self.starts.pop(key, None)
        if isinstance(found, Withdrawal):
            return []
        if isinstance(found, list):
            return [*_unreported(earlier), *_table_rows(found, spot)]
        run = found.run if isinstance(found, Start) else found
        run.line = run.first_line = spot.line
        if isinstance(found, Start):
            run.status = "failed" if run.error else "incomplete"
        if run.status in ("failed", "incomplete"):
            run.full = False
        if not run.full:
            run.text = spot.before + spot.rest.encode() + run.text
        if isinstance(found, Start):
            if run.error:
                return [*_unreported(earlier), run]
            self.starts[key] = found
            return _unreported(earlier)
        if earlier and earlier.is_warm_up:
            return []
        if earlier:
            _join(earlier, run)
        for note in notes.values():  # Their settings win, because a report rounds those that it repeats.
            run.dimensions |= note.dimensions
            run.context |= note.context
            run.metrics = note.metrics | run.metrics
        run.unfinished = spot.ran_out
        return [run]

    def note_failure(self, spot: Spot) -> None:
        # One rank's crash ends the whole job.
        for run in [self.stray] if self.stray else [start.run for start in self.starts.values()]:
            crash = self._crashes.setdefault(run.line, Crash(run))
            crash.note(spot)
            if crash.is_explained:
                self.stray = None


def _unreported(*starts: Start | None) -> list[Run]:
    return [start.run for start in starts if start and (start.run.error or not start.is_tentative)]


def _join(start: Start, report: Run) -> None:
    report.first_line = start.run.first_line
    if start.is_tentative:
        return
    report.dimensions = start.run.dimensions | report.dimensions | start.overrules
    report.context = start.run.context | report.context
    report.metrics = start.run.metrics | report.metrics
    if not report.full:
        report.text += start.run.text


def _table_rows(rows: list[Run], spot: Spot) -> list[Run]:
    for run in rows:
        run.line = run.first_line = spot.line + run.line - 1
        run.text, run.full, run.unfinished = spot.before + run.text, False, spot.ran_out
    rows[0].first_line = spot.line  # It finishes what the bare header had announced.
    return rows


def _windows(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int, int, bool]]:
    """Yield (window, start, end, at end of file), where [start, end) is new and has its surroundings."""
    window, start, unbroken = b"", 0, 0
    for chunk in chunks:
        if len(window) - start > LOOK_AHEAD:
            end = len(window) - LOOK_AHEAD
            yield window, start, end, False
            start = min(end, LOOK_BEHIND)
            window = window[end - start :]
        unbroken = 0 if b"\n" in chunk or b"\r" in chunk else unbroken + len(chunk)
        if unbroken > MAX_LINE_BYTES:
            yield window, start, len(window), True
            raise UnreadableError(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        # Text that was copied from a web page has no-break spaces.
        window += chunk.replace(b"\xc2\xa0", b" ") if b"\xc2" in chunk else chunk
    if not start and b"\n" not in window:
        window = window.replace(b"\r", b"\n")  # Beside real line ends, these only redraw progress bars.
    yield window, start, len(window), True
