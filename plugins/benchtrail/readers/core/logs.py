"""Streams a log of any size past all log readers in one search, and pairs starts with reports or crashes."""

from collections.abc import Iterable, Iterator, Sequence

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from benchtrail.errors import UnreadableError
from benchtrail.readers.core.crashes import SIGNS, Crash, may_be_crash_of, tells_of_crash
from benchtrail.readers.core.kinds import Finding, LogReader, Note, Start, Tests, Withdrawal
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import LOOK_AHEAD, LOOK_BEHIND, Spot

MAX_LINE_BYTES = 64 << 20
# Markers that hold one of these are all found by it, which keeps the number of patterns within the fast search's limit.
_STEMS = (b" signal", b"kill event", b" time cost", b"Benchmark Result", b"Token Throughput (tokens/sec):", b"Warm")

_Key = tuple[int, str]  # a reader, and a rank or container


class LogScanner:
    def __init__(self, readers: Sequence[LogReader]) -> None:
        owners: dict[bytes, list[LogReader]] = {sign: [] for sign in SIGNS}
        for reader in readers:
            for marker in reader.markers:
                owners.setdefault(marker, []).append(reader)
        found_by: dict[bytes, list[tuple[bytes, int, list[LogReader]]]] = {}
        for marker in sorted(owners, key=len, reverse=True):
            stem = next((stem for stem in _STEMS if stem in marker), marker)
            found_by.setdefault(stem, []).append((marker, marker.index(stem), owners[marker]))
        self.patterns = sorted(found_by, key=len, reverse=True)
        self._found_by = [found_by[pattern] for pattern in self.patterns]
        # The leftmost kinds search with SIMD, ten times faster, for up to 64 patterns.
        self._search = BytesAhoCorasick(self.patterns, MatchKind.LeftmostFirst)

    def has_marker(self, text: bytes, of_crashes: bool = False) -> bool:
        for index, hit, _ in self._search.find_matches_as_indexes(text):
            marker, at, readers = self._marker_at(text, hit, index)
            if readers or (of_crashes and marker and tells_of_crash(Spot(text, at, marker, 1, True))):
                return True
        return False

    def _marker_at(self, text: bytes, hit: int, index: int) -> tuple[bytes, int, Sequence[LogReader]]:
        """Return the marker that a pattern stands in, if any, with its place and readers."""
        for marker, offset, readers in self._found_by[index]:
            if text.startswith(marker, hit - offset):
                return marker, hit - offset, readers
        return b"", hit, ()

    def runs(self, chunks: Iterable[bytes], stray: Run | None = None) -> Iterator[Run]:
        """`stray` takes the cause of a crash that comes before any sign of a benchmark."""
        started = _StartedRuns(stray)
        taken_through: dict[str, int] = {}
        line = 1
        for window, start, end, at_end in _windows(chunks):
            counted = start
            searched = memoryview(window)[start : end + len(self.patterns[0])]
            for index, offset, _ in self._search.find_matches_as_indexes(searched):
                if (hit := start + offset) >= end:
                    break
                line += _line_ends(window[counted:hit])
                counted = hit
                if line <= taken_through.get("", 0):
                    continue
                marker, at, readers = self._marker_at(window, hit, index)
                if not (readers or (marker and (started.starts or started.stray))):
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
                        yield from started.advance((id(reader), stream), spot, found)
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
        self.starts: dict[_Key, Start] = {}
        self._crashes: dict[int, Crash] = {}  # by the identity of a run
        self._notes: dict[_Key, dict[bytes, Note]] = {}  # the latest for each marker
        self._benchmarks: dict[_Key, str] = {}  # of the latest report
        self._nameless: dict[_Key, list[Run]] = {}  # crashes that wait for a first report to tell their benchmark

    def advance(self, key: _Key, spot: Spot, found: Finding) -> list[Run]:
        """Take in what a reader found, and return the runs that are over."""
        if isinstance(found, Note):
            return self._note(key, spot, found)
        if isinstance(found, Tests):
            return self._tests(key, spot, found)
        self.stray = None
        if self.starts:
            self._drop_guesses(stream=key[1])
        notes, earlier = self._notes.pop(key, {}), self.starts.pop(key, None)
        if isinstance(found, Withdrawal):
            return []
        if isinstance(found, list):
            return [*_unreported(earlier), *_table_rows(found, spot)]
        if isinstance(found, Start):
            # A note that opened a run may come ahead of that run's own announcement.
            over = [] if earlier and _is_guess(earlier) and not earlier.program else _unreported(earlier)
            self._begin(key, spot, found)
            return [*over, self.starts.pop(key).run] if found.run.error else over
        run = _placed(found, spot)
        if earlier and earlier.is_warm_up:
            return []
        if earlier:
            _join(earlier, run)
        for note in notes.values():  # Their settings win, because a report rounds those that it repeats.
            run.dimensions |= note.dimensions
            run.context |= note.context
            run.metrics = note.metrics | run.metrics
        run.unfinished = spot.ran_out
        self._benchmarks[key] = run.benchmark
        crashes = self._nameless.pop(key, ())
        for crash in crashes:
            crash.benchmark = run.benchmark
        return [*crashes, run]

    def _begin(self, key: _Key, spot: Spot, start: Start) -> None:
        start.run.status = "failed" if start.run.error else "incomplete"
        _placed(start.run, spot)
        self.starts[key] = start

    def _note(self, key: _Key, spot: Spot, note: Note) -> list[Run]:
        self._notes.setdefault(key, {})[spot.marker] = note
        earlier = self.starts.get(key)
        if earlier and not earlier.is_implied:
            return []
        if earlier and note.confirms:
            earlier.run.benchmark, earlier.is_tentative = note.confirms, False
        if note.opens is None:
            return []
        if earlier and earlier.run.error and not earlier.run.benchmark:
            self._nameless.setdefault(key, []).append(earlier.run)
        run = Run(note.opens or self._benchmarks.get(key, ""), note.dimensions.copy(), note.context.copy())
        self._begin(key, spot, Start(run, is_tentative=True, is_implied=True))
        return _unreported(earlier)

    def _tests(self, key: _Key, spot: Spot, tests: Tests) -> list[Run]:
        earlier = self.starts.pop(key, None)
        runs = self.advance(key, spot, tests.results)
        last = runs[-1]
        began = earlier.run.first_line if earlier and tests.resumes else tests.lines_up and spot.line - tests.lines_up
        if rest := tests.rest:
            self._begin(key, spot, rest)
            rest.run.line, rest.run.time = last.line + 1, last.time  # It comes after the results, by either order.
            rest.run.first_line = began or rest.run.line
        elif began:
            last.first_line = began
        return runs if tests.resumes else [*_unreported(earlier), *runs]

    def _drop_guesses(self, stream: str) -> None:
        """The log has gone on to a run for sure, and a crash from here on is that one's."""
        for key, start in list(self.starts.items()):
            if _is_guess(start) and key[1] == stream and not start.run.error:
                del self.starts[key]

    def note_failure(self, spot: Spot) -> None:
        if self.stray and self._crash_of(self.stray, spot).is_explained:
            self.stray = None
        for start in self.starts.values():  # One rank's crash ends the whole job.
            if spot.line >= start.run.line and (not start.program or may_be_crash_of(start.program, spot)):
                self._crash_of(start.run, spot)

    def _crash_of(self, run: Run, spot: Spot) -> Crash:
        crash = self._crashes.setdefault(id(run), Crash(run))
        crash.note(spot)
        return crash


def _is_guess(start: Start) -> bool:
    return start.is_implied and start.is_tentative


def _placed(run: Run, spot: Spot) -> Run:
    run.line = run.first_line = spot.line
    if run.status in ("failed", "incomplete"):
        run.full = False
    if not run.full:
        run.text = spot.before + spot.rest.encode() + run.text
    return run


def _unreported(*starts: Start | None) -> list[Run]:
    named = (start for start in starts if start and start.run.benchmark)
    return [start.run for start in named if start.run.error or not start.is_tentative]


def _join(start: Start, report: Run) -> None:
    report.first_line = start.run.first_line
    if start.is_tentative or start.is_implied:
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
