"""Which runs of a series may be held against which, and which count as one piece of evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from benchtrail.analysis.changes import MIN_SIZE
from benchtrail.analysis.noise import median, relative, typical_jump
from benchtrail.analysis.partition import MIN_RUNS
from benchtrail.gate.events import context_changes
from benchtrail.model.columns import Floats, Series
from benchtrail.model.labels import marks_occasion, names_commit
from benchtrail.model.metrics import headlines, worse_sign
from benchtrail.model.series import LONGEST_SITTING, NIGHT, SITTING_PAUSE
from benchtrail.model.text import figure
from benchtrail.model.workloads import OTHER_LOAD, load_metrics

_ROLLBACK_SITTINGS = 5
_RECENT_RUNS = 60
_APART_NOISES = 3
_BESIDE_NIGHTS = 5

Population = tuple[dict[str, str], Series]  # what sets its runs apart, and the runs


def without_reruns(series: Series) -> Series:
    """Leave out runs of a commit that a later one had followed. Those say nothing of the code as it is now.

    One that goes on for five sittings is a rollback, and stays.
    """
    keys = [key for key in series.context(-1) if names_commit(key)] if series else []
    if not keys:
        return series
    commits = [tuple(map(series.context(index).get, keys)) for index in range(len(series))]
    wanted, seen, current = np.ones(len(series), bool), set(), None
    for commit, group in groupby(range(len(series)), commits.__getitem__):
        runs = list(group)
        is_old = commit in seen and commit != current and None not in commit
        if is_old and series.sittings[runs[-1]] - series.sittings[runs[0]] + 1 < _ROLLBACK_SITTINGS:
            wanted[runs] = False
        else:
            seen.add(current := commit)
    return series.only(wanted)


def repeat_starts(series: Series) -> NDArray[np.intp] | None:
    """Return the first run of each set of back-to-back repeats, if the series is in the habit of them."""
    apart = np.ones(len(series), bool)
    apart[1:] = series.times[1:] - series.times[:-1] > SITTING_PAUSE
    starts = np.flatnonzero(apart)
    if not 2 <= len(starts) <= len(series) / 2:
        return None
    if np.median(np.maximum.reduceat(series.times, starts) - series.times[starts]) > LONGEST_SITTING:
        return None
    for index in np.flatnonzero(~apart).tolist():
        apart[index] = bool(context_changes(series.settings(index - 1), series.settings(index)))
    return np.flatnonzero(apart) if apart.sum() <= len(series) / 2 else None


def median_per_sitting(values: Floats, starts: NDArray[np.intp]) -> Floats:
    """Put the median of each sitting in the place of its first run, and gaps in the others."""
    sitting = np.repeat(starts, np.diff(starts, append=len(values)))
    ordered = values[np.lexsort((values, sitting))]  # NaN sorts last
    measured = np.maximum(np.add.reduceat(~np.isnan(values), starts), 1)
    medians = np.full(len(values), np.nan)
    medians[starts] = (ordered[starts + measured // 2] + ordered[starts + (measured - 1) // 2]) / 2
    return medians


def load_classes(series: Series) -> list[str]:
    """Name the load of each run, so that runs under the same load have the same name."""
    names = [name for name in load_metrics(series.timeline.dimensions) if name in series.metrics]
    loads = np.array([series.metrics[name] for name in names]).reshape(len(names), len(series))
    classes, left = np.empty(len(series), object), np.arange(len(series))
    while len(left):
        newest, others = loads[:, left[-1:]], loads[:, left]
        differs = ((others > OTHER_LOAD * newest) | (newest > OTHER_LOAD * others)).any(
            axis=0
        )  # NaN differs from none.
        stated = (f"{name}={figure(load)}" for name, load in zip(names, newest[:, 0].tolist(), strict=True) if load > 0)
        classes[left[~differs]], left = " ".join(stated), left[differs]
    return list(classes)


def populations(series: Series, used: frozenset[str] = frozenset()) -> Iterator[Population]:
    """Part runs that take turns, such as two hosts or two loads. What merely follows another stays with it."""
    for key, values, apart in _mixtures(series, used):
        for lane in _lanes(series, values, apart):
            wanted = np.zeros(len(series), bool)
            wanted[lane] = True
            label = {key: values[lane[-1]] or "unset"} if values[lane[-1]] in apart else {}
            yield from ((label | more, part) for more, part in populations(series.only(wanted), used | {key}))
        return
    yield {}, series


def run_beside_others(series: Series, context: dict[str, str]) -> Iterator[tuple[str, float]]:
    """Yield each key whose value had run night after night beside others, and when that value last completed."""
    start = max(len(series) - _RECENT_RUNS, 0)
    recent, times = [series.context(index) for index in range(start, len(series))], series.times[start:]
    for key, value in context.items():
        if marks_occasion(key) or names_commit(key):
            continue
        stated = np.array([one.get(key, "") for one in recent])
        own, others = times[stated == value], times[(stated != value) & (stated != "")]
        if len(own := own[np.diff(own, append=np.inf) > NIGHT][-_BESIDE_NIGHTS:]) < _BESIDE_NIGHTS:
            continue
        together = np.abs(own[:, None] - others) < NIGHT
        meanwhile = (own[0] < others) & (others < own[-1])
        if together.any(axis=1).all() and together[:, meanwhile].any(axis=0).all():
            yield key, float(own[-1])


def _mixtures(series: Series, used: frozenset[str]) -> Iterator[tuple[str, Sequence[str], set[str]]]:
    """Yield each key that calls for parting the runs, its value in every run, and the values to part."""
    if len(series) < 2:
        return
    if "load" not in used and len(set(loads := load_classes(series))) > 1:
        places = _places(loads)
        # A stray run under another load is no step, unless it is the newest. Nor is a sweep that was run once.
        few = {load for load, runs in places.items() if len(runs) < MIN_RUNS}
        strays = few - {loads[-1]} if len(few) < len(places) else few
        if apart := (strays | _alternating(series, loads)) if series.timeline.schedule else set(places):
            yield "load", loads, apart
    start = max(len(series) - _RECENT_RUNS, 0)
    recent = [series.context(index) for index in range(start, len(series))]
    for key in sorted({key for old, new in pairwise(recent) for key, _ in old.items() ^ new.items()} - used):
        if marks_occasion(key) or names_commit(key):
            continue
        values = [context.get(key, "") for context in recent]
        if any(_explains(series, values, value) for value in _alternating(series, values)):
            values = [series.context(index).get(key, "") for index in range(start)] + values
            yield key, values, _alternating(series, values)


def _places(values: Sequence[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for index, value in enumerate(values):
        places[value].append(index)
    return places


def _alternating(series: Series, values: Sequence[str]) -> set[str]:
    """Return the values, of the newest runs, that keep coming back and are each time soon over."""
    sittings, lengths = series.sittings[-len(values) :], defaultdict(list)
    for value, group in groupby(range(len(values)), values.__getitem__):
        runs = list(group)
        lengths[value].append(sittings[runs[-1]] - sittings[runs[0]] + 1)
    return {value for value, own in lengths.items() if len(own) >= MIN_RUNS and median_low(own) < MIN_RUNS}


def _explains(series: Series, values: Sequence[str], value: str) -> bool:
    """Whether runs with this value differ from their neighbours by far more than like runs differ from each other."""
    alike = np.array([pair for runs in _places(values).values() for pair in pairwise(runs)]).T
    switches = np.array([at for at in range(1, len(values)) if values[at] == value != values[at - 1]])
    for metric in headlines(series.metrics).values() or filter(worse_sign, series.metrics):
        figures = series.metrics[metric][-len(values) :]
        if np.isnan(figures).any():
            figures = np.where(np.isnan(figures), np.nan_to_num(median(figures), nan=1), figures)
        points = relative(figures)
        bar = max(_APART_NOISES * typical_jump(points[alike[1]] - points[alike[0]]), MIN_SIZE)
        jumps = points[switches] - points[switches - 1]
        if abs(median(jumps)) > bar or jumps[-MIN_RUNS:].min() > bar or jumps[-MIN_RUNS:].max() < -bar:
            return True
    return False


def _lanes(series: Series, values: Sequence[str], apart: set[str]) -> list[list[int]]:
    """Return the runs of each population. A value that takes turns in the place of another carries that one on."""
    rest = [index for index, value in enumerate(values) if value not in apart]
    lanes, alternating = [rest] if rest else [], _alternating(series, values)
    figures = next((series.metrics[metric] for metric in headlines(series.metrics).values()), np.zeros(len(series)))
    for value, runs in _places(values).items():
        if value not in apart:
            continue
        ended = [
            lane
            for lane in (lanes if value in alternating else ())
            if len(lane) >= MIN_RUNS and 0 < runs[0] - lane[-1] <= MIN_RUNS * (runs[2] - runs[0])
        ]
        if ended:
            min(ended, key=lambda lane: abs(figures[lane[-1]] - figures[runs[0]])).extend(runs)
        else:
            lanes.append(runs)
    return lanes
