"""Which figure a bisection follows, and where each trial has it."""

from collections.abc import Sequence
from typing import NamedTuple

from benchtrail.analysis.bisection import Sample
from benchtrail.analysis.trials import harm_of
from benchtrail.experiments.trials import CANNOT_BUILD, Trial
from benchtrail.model.metrics import headlines
from benchtrail.model.series import SeriesKey, series_key, series_title
from benchtrail.model.workloads import GPU_COUNT_KEYS, WORKLOAD_KEYS, model_name


class Measure(NamedTuple):
    series: SeriesKey
    metric: str

    @property
    def title(self) -> str:
        return series_title(self.series[0], dict(self.series[1]))

    def value(self, trial: Trial, known: Sequence[SeriesKey]) -> float | None:
        """A revision may print a setting more or less. It is the same series unless it is another of the `known`."""
        present = [key for key in series_in([trial]) if key == self.series or key not in known]
        found = closest(self.series, present)
        return trial.figure(found, self.metric) if found else None

    def samples(self, trials: Sequence[Trial], known: Sequence[SeriesKey]) -> list[Sample]:
        values = [(trial.at, self.value(trial, known)) for trial in trials if trial.exit_status != CANNOT_BUILD]
        return [(at, None if value is None else harm_of(self.metric, value)) for at, value in values]


def series_in(trials: Sequence[Trial]) -> list[SeriesKey]:
    return list(dict.fromkeys(series_key(run.benchmark, run.dimensions) for trial in trials for run in trial.results))


def measures_in(trials: Sequence[Trial], metric: str | None) -> list[Measure]:
    """Return one metric, or else the headline metrics, of every series that has it."""
    found = (
        Measure(series_key(run.benchmark, run.dimensions), name)
        for trial in trials
        for run in trial.results
        for name in ([metric] if metric else headlines(run.metrics).values())
        if run.metrics.get(name, 0) > 0
    )
    return list(dict.fromkeys(found))


def closest(wanted: SeriesKey, others: Sequence[SeriesKey]) -> SeriesKey | None:
    """Return the one series most like it that ran the same workload on as many GPUs."""
    if wanted in others:
        return wanted
    mine = _settings(wanted)
    fitting = {
        other: (other[0] == wanted[0], len(theirs.items() & mine.items()))
        for other in others
        for theirs in [_settings(other)]
        if all(mine[key] == theirs[key] for key in mine.keys() & theirs.keys() & (WORKLOAD_KEYS | GPU_COUNT_KEYS))
    }
    best = [other for other, likeness in fitting.items() if likeness == max(fitting.values())]
    return best[0] if len(best) == 1 else None


def _settings(series: SeriesKey) -> dict[str, str]:
    settings = dict(series[1])
    # Each place names a model by its own path, and a series by its own folders.
    settings |= {"model": model_name(settings["model"])} if "model" in settings else {}
    return settings | {"name": settings.get("name", "").rpartition("/")[2]}
