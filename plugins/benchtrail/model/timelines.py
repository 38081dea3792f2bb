"""When each series ran, which series gave way to which, and whose failure a crash is.

`check`, `best`, `compare` and the page all ask `trace`, so they cannot disagree.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from math import inf
from posixpath import dirname, split

from benchtrail.model.naming import UNNAMED
from benchtrail.model.record import COMMAND, Record
from benchtrail.model.series import (
    LONGEST_SITTING,
    NIGHT,
    SITTING_PAUSE,
    Schedule,
    SeriesKey,
    series_key,
    sitting_numbers,
)
from benchtrail.model.text import DAY, natural
from benchtrail.model.workloads import WORKLOAD_KEYS

_WEEK = 7 * DAY
_HUNG_DURATIONS = 3
# Failing often is this many separate streaks, and this share of the runs, within so many sittings.
_FLAKY_STREAKS, _FLAKY_SHARE, _FLAKY_SITTINGS = 3, 0.1, 12
_CLEAN_SITTINGS = 5  # After these it is over.
_GIVEN_UP_SITTINGS = 3
_ERROR_FILES = ("stderr", "err", "error", "errors")

Position = tuple[float, str, int]  # of a run in the history: time, path as it sorts, line


def position_of(run: Record) -> Position:
    return run.time.timestamp(), natural(run.source.path), run.source.line


def share_lost(run: Record) -> float:
    """Of the requests of a run that did not complete."""
    failed = run.metrics.get("failed_requests", 0)
    return failed / (failed + run.metrics.get("requests", 1) or 1) if run.status == "partial" else 1


def lost_far_more(share: float, than: float) -> bool:
    return share >= min(2 * than + 0.1, 1) > than


@dataclass(eq=False)
class Timeline:
    """One series. `trace` fills in all but the first five fields."""

    benchmark: str
    dimensions: dict[str, str]
    times: list[float] = field(default_factory=list)  # of its complete runs, oldest first
    newest: Position = (-inf, "", 0)  # of those
    duration: float = 0  # of a complete run, in seconds, where one is known
    failures: list[Record] = field(default_factory=list)  # oldest first
    under_way: list[Record] = field(default_factory=list)  # begun, and not yet overdue
    successor: "Timeline | None" = None
    # For crashes that belong to no series: the series that they might have been. A run of these ends a streak.
    relatives: "Sequence[Timeline]" = ()

    @cached_property
    def schedule(self) -> Schedule | None:
        return Schedule.of(self.times)

    @property
    def turn(self) -> float:
        """How long after one of its runs the next is due."""
        return max(self.schedule.usual / 2, self.schedule.usual - NIGHT) if self.schedule else NIGHT

    def ran_between(self, start: float, end: float) -> bool:
        return bisect_right(self.times, start) < bisect_right(self.times, end)

    def streak(self) -> list[Record]:
        """Return the failures since the newest complete run."""
        newest = max(one.newest for one in (self, *self.relatives))
        return self.failures[bisect_left(self.failures, newest, key=position_of) :]

    def frequent_failures(self) -> list[Record]:
        """Return the failures of a spell that goes on, in which it fails often, though it may pass in between."""
        if len(self.failures) < _FLAKY_STREAKS:
            return []
        passes = [(time, False) for one in (self, *self.relatives) for time in one.times]
        runs = sorted([*passes, *((run.time.timestamp(), True) for run in self.failures)])
        sittings = sitting_numbers([time for time, _ in runs])
        failed = [at for at, (_, has_failed) in enumerate(runs) if has_failed]
        start = len(failed)
        while start and sittings[failed[start] if start < len(failed) else -1] - sittings[failed[start - 1]] <= (
            _CLEAN_SITTINGS - (start == len(failed))
        ):
            start -= 1
        streaks = sorted({sittings[at] for at in failed[start:] if not at or not runs[at - 1][1]})
        close = any(
            late - early < _FLAKY_SITTINGS for early, late in zip(streaks, streaks[_FLAKY_STREAKS - 1 :], strict=False)
        )
        if close and len(failed) - start >= _FLAKY_SHARE * (len(runs) - failed[start]):
            return self.failures[start:]
        return []


def trace(timelines: list[Timeline], unsuccessful: Iterable[Record], now: float) -> dict[str, list[Timeline]]:
    """Link series to their successors, hand out the runs that did not complete, and return the owners by run id.

    Crashes that belong to no series get timelines of their own, which are added to the list.
    """
    families = defaultdict(list)
    for timeline in timelines:
        families[timeline.benchmark, timeline.dimensions.get("name")].append(timeline)
    for family in families.values():
        if len(family) > 1:
            _link_successors(family)
    alike: dict[tuple[SeriesKey, bool], list[Record]] = defaultdict(list)
    for run in sorted(unsuccessful, key=position_of):
        alike[series_key(run.benchmark, run.dimensions), run.status == "partial"].append(run)
    owners: dict[str, list[Timeline]] = {}
    unowned: dict[SeriesKey, Timeline] = {}
    index = _Index(timelines if alike else ())
    for (key, is_partial), runs in alike.items():
        # A crash prints few settings. A partial run printed all of them.
        candidates = [one for one in index.including(key) if not is_partial or one.dimensions == runs[0].dimensions]
        for burst, due in _due(runs, candidates):
            if not due and key not in unowned:
                unowned[key] = Timeline(runs[0].benchmark, runs[0].dimensions)
            if not due:
                unowned[key].relatives = candidates or unowned[key].relatives
            due = due or [unowned[key]]
            owners |= dict.fromkeys((run.id for run in burst), due)
            counted = [run for run in burst if not run.excluded]
            for owner in due:
                # Which of several crashes was whose cannot be told, and one each is enough.
                for run in counted if len(due) == 1 else counted[-1:]:
                    (owner.failures if _has_failed(run, owner, runs, now) else owner.under_way).append(run)
    complete = {series_key(one.benchmark, one.dimensions): one for one in timelines} if unowned else {}
    past = {
        _crash_of(run): run
        for one in (timelines if unowned else ())
        for run in one.failures[: -len(one.streak()) or None]
    }
    for key, timeline in unowned.items():
        if timeline.failures and not timeline.relatives and all(_is_copy(run, past) for run in timeline.failures):
            continue
        if timeline.failures and not timeline.relatives:
            timeline.relatives = _successors(timeline, _namesakes(timeline, families))
        if same := complete.get(key):  # A series is listed once.
            same.failures += timeline.failures
            same.under_way += timeline.under_way
        else:
            timelines.append(timeline)
    for timeline in timelines:
        timeline.failures.sort(key=position_of)
    return owners


def _namesakes(crashes: Timeline, families: dict[tuple[str, str | None], list[Timeline]]) -> list[Timeline]:
    """A file of errors is named after no benchmark, and stands for those of its folder."""
    folder, leaf = split(name := crashes.dimensions.get("name", ""))
    if leaf not in _ERROR_FILES:
        return families.get((crashes.benchmark, name or None), [])
    beside = (key for key in families if key[0] == crashes.benchmark and dirname(key[1] or "") == folder)
    return [one for key in beside for one in families[key]]


def _successors(crashes: Timeline, namesakes: list[Timeline]) -> list[Timeline]:
    """Settings that never worked were given up, if their name has run on without them."""
    since = max(run.time for run in (*crashes.failures, *crashes.under_way)).timestamp() + NIGHT
    later = sorted(time for one in namesakes for time in one.times[bisect_right(one.times, since) :])
    return namesakes if len(set(sitting_numbers(later))) >= _GIVEN_UP_SITTINGS and later[-1] - later[0] > NIGHT else []


def _crash_of(run: Record) -> tuple[object, ...]:
    return run.benchmark, run.time, run.source.line, run.error, run.status


def _is_copy(run: Record, past: dict[tuple[object, ...], Record]) -> bool:
    """An old crash log that was copied to another folder, as for a bug report, is no failure of a new benchmark."""
    original = past.get(_crash_of(run)) if run.dated_by == "file" else None
    return original is not None and dirname(original.source.path) != dirname(run.source.path)


class _Index:
    def __init__(self, timelines: Iterable[Timeline]) -> None:
        self._having: dict[tuple[str, ...], dict[Timeline, None]] = defaultdict(dict)
        for timeline in timelines:
            for pair in ((), *timeline.dimensions.items()):
                self._having[timeline.benchmark, *pair][timeline] = None
            # A command that failed stands for whatever else was read from its folder.
            for folder in (UNNAMED, *accumulate(timeline.dimensions.get("name", "").split("/"), "{}/{}".format)):
                self._having[COMMAND, "name", folder][timeline] = None

    def including(self, key: SeriesKey) -> list[Timeline]:
        benchmark, pairs = key
        if benchmark == COMMAND:
            inside = self._having[COMMAND, "name", name := dict(pairs).get("name", UNNAMED)]
            return [timeline for timeline in inside if pairs - {("name", name)} <= timeline.dimensions.items()]
        fewest = min((self._having[benchmark, *pair] for pair in ((), *pairs)), key=len)
        return [timeline for timeline in fewest if pairs <= timeline.dimensions.items()]


def _due(runs: list[Record], candidates: list[Timeline]) -> Iterator[tuple[list[Record], list[Timeline]]]:
    """Yield the failures of each sitting, with the series that were still running then and missed their turn."""
    if len(candidates) < 2:
        yield runs, candidates
        return
    last_failed: dict[Timeline, float] = {}
    for _, sitting in groupby(runs, lambda run: run.time.timestamp() // SITTING_PAUSE):
        burst = list(sitting)
        time = burst[-1].time.timestamp()
        begun = {one: at for one in candidates if (at := bisect_right(one.times, time))}
        heard = {one: max(one.times[at - 1], last_failed.get(one, -inf)) for one, at in begun.items()}
        # Counted back from the last that was heard of any, so that a pause of them all retires none.
        latest = max(heard.values(), default=time)
        running = [
            one
            for one in begun
            if latest - heard[one] <= (one.schedule.overdue if one.schedule else _WEEK)
            and not (one.successor and one.times[-1] < time and one.successor.ran_between(one.times[-1], time))
        ]
        due = [one for one in running if not one.ran_between(time - one.turn, time + min(one.turn, NIGHT))]
        last_failed |= dict.fromkeys(due, time)
        yield burst, due or (running if len(running) == 1 else [])


def hung_after(duration: float) -> float:
    """For how many seconds a run that usually takes this long may be under way."""
    return max(LONGEST_SITTING, _HUNG_DURATIONS * duration)


def _has_failed(run: Record, owner: Timeline, alike: list[Record], now: float) -> bool:
    """A run that never finished has failed once it is overdue, or a later one has begun."""
    began, needed = run.time.timestamp(), _HUNG_DURATIONS * owner.duration
    if run.status != "incomplete" or now - began > hung_after(owner.duration):
        return True
    # Jobs of one name may run side by side, so a later one must be later by a margin, or in the same file.
    margin = min(max(SITTING_PAUSE, needed), owner.turn)
    time, path, line = position_of(run)
    later = max(owner.newest, position_of(alike[-1]))
    return later[0] - began >= margin or (later[1] == path and later > (time, path, line))


def _link_successors(family: list[Timeline]) -> None:
    """Where a series missed its turn and another ran in its place, the other is its successor."""
    by_end = sorted(family, key=lambda one: one.times[-1])
    ends = [one.times[-1] for one in by_end]
    starts = sorted(((time, one) for one in family for time in _starts(one)), key=lambda start: start[0])
    window = max(_WEEK, *(one.schedule.overdue for one in family if one.schedule), 0)
    at = 0
    while at < len(starts):
        time, end = starts[at][0], bisect_left(starts, starts[at][0] + NIGHT, key=lambda start: start[0])
        begun = {one: start for start, one in reversed(starts[at:end])}
        recent = by_end[bisect_left(ends, time - window) : bisect_left(ends, starts[end - 1][0])]
        ended = [one for one in recent if not one.successor and one.times[-1] + one.turn <= starts[end - 1][0]]
        is_alone = len(ended) == len(begun) == 1 and not any(
            one not in begun and one.times[0] < time for one in by_end[bisect_left(ends, time) :]
        )
        for old, new in _matches(ended, list(begun), is_alone):
            if old is not new and old.times[-1] + old.turn <= begun[new] and not _interleaved(old, new):
                old.successor = new
        at = end


def _starts(timeline: Timeline) -> list[float]:
    """Its first run, and each with which it came back after missing a turn, as after a rollback."""
    missed = 1.5 * timeline.schedule.usual if timeline.schedule else 1.5 * DAY
    return [timeline.times[0], *(new for old, new in pairwise(timeline.times) if new - old > missed)]


def _matches(ended: list[Timeline], begun: list[Timeline], is_alone: bool) -> Iterator[tuple[Timeline, Timeline]]:
    """Pair those that are alike but for what changed for all of them, and then those alike but for one key.

    Among several series of one name, another model, load or framework is another benchmark, and no change to this one.
    """
    keys = sorted({key for one in (*ended, *begun) for key in one.dimensions}) if ended else []
    keys = keys if is_alone else [key for key in keys if key not in WORKLOAD_KEYS and key != "framework"]
    values = [{key: {one.dimensions.get(key) for one in side} for key in keys} for side in (ended, begun)]
    changed = {key for key in keys if values[0][key].isdisjoint(values[1][key])}
    for ignored in (changed, *({key} for key in keys)):
        groups: dict[frozenset[tuple[str, str]], tuple[list[Timeline], list[Timeline]]] = defaultdict(lambda: ([], []))
        for side, timelines in enumerate((ended, begun)):
            for one in timelines:
                groups[frozenset(pair for pair in one.dimensions.items() if pair[0] not in ignored)][side].append(one)
        pairs = [(old[0], new[0]) for old, new in groups.values() if len(old) == len(new) == 1]
        yield from pairs
        paired = {one for pair in pairs for one in pair}
        ended, begun = ([one for one in side if one not in paired] for side in (ended, begun))


def _interleaved(one: Timeline, other: Timeline) -> bool:
    """Whether they ran side by side, as against taking over from each other now and then."""
    runs = sorted([*((time, 0) for time in one.times), *((time, 1) for time in other.times)])
    switches = [new[0] - old[0] for old, new in pairwise(runs) if old[1] != new[1]]
    return len(switches) > max(3, len(runs) / 10) or min(switches) < min(one.turn, NIGHT) / 2
