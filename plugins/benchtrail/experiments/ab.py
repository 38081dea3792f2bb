"""Runs a baseline and a candidate in turn, until it is known whether the candidate may take its place."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

from msgspec.structs import asdict, replace

from benchtrail.analysis.compare import Comparison, Pair, compare
from benchtrail.analysis.sequential import Standing, side_of
from benchtrail.analysis.thresholds import Thresholds, judged, problem_of
from benchtrail.errors import BenchtrailError
from benchtrail.experiments.revisions import Repository, checked_revision
from benchtrail.experiments.trials import Experiment, Trial, TrialOptions, experiment, judged_metric
from benchtrail.files import Location
from benchtrail.model.metrics import headlines
from benchtrail.model.record import Record
from benchtrail.model.selection import items
from benchtrail.model.series import series_key
from benchtrail.model.text import counted, figure
from benchtrail.store import Store

THRESHOLD, MAX_AB_RUNS = "3%", 40
_LEAST_RUNS = 4  # One run a side says nothing of the noise.
_BASELINE, _CANDIDATE = 0, 1


class AbResult(Comparison, kw_only=True):
    runs: int
    experiment: str  # the name of the folder with its trials


def ab(
    base: str,
    candidate: str,
    command: Sequence[str],
    *,
    threshold: str | Iterable[str] = THRESHOLD,
    metrics: Sequence[str] = (),
    allow_missing: bool = False,
    max_runs: int = MAX_AB_RUNS,
    git: str | os.PathLike[str] | None = None,
    store: "Location | Store | None" = None,
    **options: Unpack[TrialOptions],
) -> AbResult:
    """Give the verdict of `compare` under a threshold, from as few runs as it takes.

    :param threshold: One for a single metric leaves the others at the default.
    :param metrics: Default: the headline metrics of every series that the command writes.
    :param git: A repository. The command then runs in a checkout of each revision.
    :param store: Keeps the trials, so that an interrupted experiment resumes.
    """
    thresholds, metrics = Thresholds.parse([THRESHOLD, *items(threshold)]), [judged_metric(name) for name in metrics]
    if max_runs < _LEAST_RUNS:
        raise BenchtrailError(f"a verdict takes at least {_LEAST_RUNS} runs: raise --max-runs")
    repository = Repository(git) if git else None
    revisions = list(map(repository.commit if repository else checked_revision, (base, candidate)))
    with experiment("ab", command, revisions, repository, store, options) as own:
        if not repository and all(map(Repository(".").find, revisions)):
            own.say("Nothing is checked out without --git: the command must itself measure $BENCHTRAIL_REVISION.")
        while True:
            own.require_results(_BASELINE, "the baseline")
            own.require_built(_CANDIDATE, "the candidate")
            if (runs := len(own.trials)) >= _LEAST_RUNS and not runs % 2:
                result = _judge(own, thresholds, metrics, allow_missing)
                if result.verdict != "inconclusive" or runs + 2 > max_runs:
                    return AbResult(**asdict(result), runs=runs, experiment=own.store.path.name)
            trial = own.run(int(side_of(runs)))
            own.say(f"Run {runs + 1}: {own.name(trial.at)}: {trial.error or _figures(trial, metrics)}")


def _judge(own: Experiment, thresholds: Thresholds, metrics: Sequence[str], allow_missing: bool) -> Comparison:
    results = [record for trial in own.of(_BASELINE) for record in trial.results]
    if metrics:  # One that is asked for and never measured must not pass.
        named = {name: allowed for name in metrics if (allowed := thresholds.allowed(name)) is not None}
        thresholds = Thresholds(thresholds.default, thresholds.by_metric | named)
    metrics = metrics or [name for record in results for name in headlines(record.metrics).values()]
    result = compare(
        *(_runs_of(own.of(side)) for side in (_BASELINE, _CANDIDATE)), metrics=metrics, also=list(thresholds.by_metric)
    )
    figures = [(pair, ratio) for pair in result.pairs for ratio in pair.ratios]
    among = len(figures)
    in_doubt, doubts = {}, []
    for pair, ratio in figures:
        standing = Standing(
            list(_series(own.trials, pair, ratio.metric)), ratio.metric, thresholds.allowed(ratio.metric), among
        )
        ratio.interval = standing.interval
        # Looking after every pair of runs gives noise many chances, so a ratio counts only once it is beyond doubt.
        is_sure = standing.is_past if thresholds.is_past(ratio) else standing.is_within
        if not is_sure or (min(pair.baseline.runs, pair.candidate.runs) < 2):
            in_doubt[id(ratio)] = replace(ratio, ratio=1.0)
            doubts.append(
                f"{ratio.metric} is {abs(ratio.worse_by):.1%} {'worse' if ratio.worse_by > 0 else 'better'},"
                f" which {counted(len(own.trials), 'run')} cannot tell from the threshold: {pair.candidate.title}"
            )
    sure = [replace(pair, ratios=[in_doubt.get(id(ratio), ratio) for ratio in pair.ratios]) for pair in result.pairs]
    verdict = judged(replace(result, pairs=sure), thresholds, allow_missing)
    if problem := problem_of(verdict):
        raise BenchtrailError(problem)
    result = replace(
        result, also_differs={"revision": (own.name(_BASELINE), own.name(_CANDIDATE))} | result.also_differs
    )
    if verdict.verdict == "fail":
        errors = dict.fromkeys(trial.error for trial in own.of(_CANDIDATE) if trial.error)
        return replace(result, verdict="fail", reasons=[*verdict.reasons, *(f"Its error: {one}" for one in errors)])
    return replace(result, verdict="inconclusive" if doubts else verdict.verdict, reasons=verdict.reasons + doubts)


def _runs_of(trials: Sequence[Trial]) -> Iterator[Record]:
    """Yield each trial's results, and a failure for each series that it lacks and another trial of its side has."""
    usual = {series_key(run.benchmark, run.dimensions): run for trial in trials for run in trial.results}
    for trial in trials:
        yield from trial.results
        present = {series_key(run.benchmark, run.dimensions) for run in trial.results}
        if not (lacking := [run for key, run in usual.items() if key not in present]):
            yield from (run for run in trial.records if run.status != "complete")
        for run in lacking:
            first = trial.records[0]
            yield replace(run, id=first.id + run.id, status="failed", time=first.time, metrics={})


def _series(trials: Sequence[Trial], pair: Pair, metric: str) -> Iterator[tuple[bool, float]]:
    for trial in trials:
        side = pair.candidate if trial.at == _CANDIDATE else pair.baseline
        if (value := trial.figure(series_key(side.benchmark, side.dimensions), metric)) is not None:
            yield trial.at == _CANDIDATE, value


def _figures(trial: Trial, metrics: Sequence[str]) -> str:
    first = trial.results[0].metrics
    shown = [f"{name} {figure(first.get(name))}" for name in (metrics or list(headlines(first).values()))[:1]]
    return ", ".join(shown + ([f"in the first of {len(trial.results):,} results"] if trial.results[1:] else []))
