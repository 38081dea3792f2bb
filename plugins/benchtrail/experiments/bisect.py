"""Finds the revision at which a benchmark got slower, or began to fail."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from math import log1p
from statistics import median
from typing import NamedTuple, Unpack

from benchtrail.analysis.bisection import Advice, Belief, advise, believe
from benchtrail.analysis.limits import parse_percent
from benchtrail.errors import BenchtrailError
from benchtrail.experiments.leads import Lead, lead_of
from benchtrail.experiments.measures import Measure, closest, measures_in, series_in
from benchtrail.experiments.revisions import Repository, listed_revisions
from benchtrail.experiments.trials import CANNOT_BUILD, Experiment, Trial, TrialOptions, experiment, judged_metric
from benchtrail.files import Location
from benchtrail.gate.outcomes import Bisection, TrialResult, attach
from benchtrail.model.redaction import redact
from benchtrail.model.selection import Where
from benchtrail.model.series import series_key
from benchtrail.model.text import counted, figure, first_few, percent
from benchtrail.store import Store

MIN_CHANGE, MAX_BISECT_RUNS = "3%", 150
_GIVE_UP_AFTER = 12  # revisions between the ends, if none of them builds


class _State(NamedTuple):
    measure: Measure
    belief: Belief
    advice: Advice


def bisect(
    command: Sequence[str],
    *,
    revisions: Sequence[str] | None = None,
    git: str | os.PathLike[str] | None = None,
    good: str | None = None,
    bad: str | None = None,
    incident: str | None = None,
    where: Where = None,
    metric: str | None = None,
    min_change: str | None = None,
    max_runs: int = MAX_BISECT_RUNS,
    store: "Location | Store | None" = None,
    **options: Unpack[TrialOptions],
) -> Bisection:
    """Search a list of revisions, oldest first, or the commits of `git` from `good` to `bad`.

    :param incident: Gives the ends, the series and the metric, and gets the outcome. `where` is its gate's selection.
    :param metric: Default: the headline metric with the clearest step, in any series that the command writes.
    :param min_change: The smallest step that must not be missed. Default: 3%, or less for a smaller incident.
    :param store: Keeps the trials, so that an interrupted search resumes.
    """
    metric = judged_metric(metric) if metric else None
    store = None if store is None else Store.of(store)
    if max_runs < 4:
        raise BenchtrailError("it takes 4 runs just to compare the ends: raise --max-runs")
    lead = lead_of(store, incident, where, metric) if incident else Lead(metric=metric)
    least = log1p(parse_percent(min_change or MIN_CHANGE))
    least = least if min_change else min(least, lead.harm * 0.7)
    repository = Repository(git) if git else None
    row = _row(revisions, repository, good, bad, lead)
    options["variables"] = lead.variables | dict(options.get("variables", {}))
    with experiment("bisect", command, row, repository, store, options) as own:
        while True:
            state = _assess(own, lead, least)
            at = state.advice.next if state else (len(row) - 1 if len(own.trials) == 1 else 0)
            if state and (at is None or len(own.trials) >= max_runs):
                break
            trial = own.run(at or 0)
            own.say(_progress(own, trial, state, lead))
        outcome = _outcome(own, state, least, repository)
        if store and lead.incident:
            outcome.incident, outcome.variables = lead.incident, lead.variables
            attach(store, outcome)
        return outcome


def _row(
    revisions: Sequence[str] | None, repository: Repository | None, good: str | None, bad: str | None, lead: Lead
) -> list[str]:
    if (revisions is not None and repository) or bool(good) != bool(bad) or (good and not repository):
        raise BenchtrailError("give either a list of revisions, or a git repository with a good and a bad revision")
    if repository and good and bad:
        return repository.between(good, bad)
    if lead.incident:
        return lead.range_in(repository, None if revisions is None else listed_revisions(revisions))
    if revisions is None:
        raise BenchtrailError("say what to search: --revisions FILE, --git REPO --good REV --bad REV, or --incident ID")
    return listed_revisions(revisions)


def _assess(own: Experiment, lead: Lead, least: float) -> _State | None:
    """Return None until both ends have run, and the good one has given a result."""
    last = len(own.revisions) - 1
    own.require_results(0, "the good revision")
    own.require_built(last, "the bad revision")
    if not (known := series_in(own.of(0))):
        return None
    measures = measures_in(own.of(0), lead.metric)
    if not measures:
        measured = first_few(sorted({name for trial in own.of(0) for run in trial.results for name in run.metrics}), 8)
        raise BenchtrailError(f"the command measures no {lead.metric or 'headline metric'}: it has {measured}")
    if lead.series and not (measures := [one for one in measures if one.series == closest(lead.series, known)]):
        wanted, written = (Measure(key, "").title for key in (lead.series, known[0]))
        raise BenchtrailError(f"the command must measure the incident's series, {wanted}, but wrote {written}")
    good = {series_key(run.benchmark, run.dimensions): run for trial in own.of(0) for run in trial.results}
    lead.require_load(good[measures[0].series])
    if not own.of(last):
        return None
    unbuildable = {trial.at for trial in own.trials if trial.exit_status == CANNOT_BUILD}
    inner = [trial for trial in own.trials if 0 < trial.at < last]
    if len(inner) == len(unbuildable) >= min(last - 1, _GIVE_UP_AFTER) > 1:
        raise BenchtrailError(
            f"the ends differ, but none of the {len(inner)} revisions tried between them can be built"
        )
    samples = {measure: measure.samples(own.trials, known) for measure in measures}
    beliefs = {one: believe(samples[one], last + 1, least, lead.noise, lead.is_crash) for one in measures}
    clearest = max(measures, key=lambda one: beliefs[one].log_odds)
    return _State(clearest, beliefs[clearest], advise(beliefs[clearest], samples[clearest], unbuildable, len(measures)))


def _progress(own: Experiment, trial: Trial, state: _State | None, lead: Lead) -> str:
    measure = state.measure if state else next(iter(measures_in([trial], lead.metric)), None)
    value = measure.value(trial, series_in(own.of(0))) if measure else None
    result = f"{measure.metric} {figure(value)}" if measure and value is not None else trial.error or "no result"
    bounds = state.advice.bounds if state else None
    stage = f"{counted(bounds[1] - bounds[0], 'suspect')} left" if bounds else "comparing the ends"
    return f"Run {len(own.trials)} ({stage}): {own.name(trial.at)}: {result}"


def _outcome(own: Experiment, state: _State, least: float, repository: Repository | None) -> Bisection:
    measure, belief, advice = state
    known, names = series_in(own.of(0)), own.revisions
    trials = [
        TrialResult(redact(names[trial.at]), trial.at, value, trial.error or "no result" if value is None else None)
        for trial in own.trials
        for value in [measure.value(trial, known)]
    ]
    outcome = Bisection(
        verdict=advice.verdict,
        confidence=round(advice.confidence, 4),
        series=measure.title,
        metric=None if belief.is_crash else measure.metric,
        revisions=len(names),
        runs=len(trials),
        trials=trials,
        experiment=own.store.path.name,
        ended=datetime.now(UTC),
    )
    low, high = advice.bounds or (0, len(names) - 1)
    if advice.verdict == "found":
        outcome.untested, outcome.more_remains = list(map(redact, names[low + 1 : high])), belief.several > 0.7
        outcome.subject = redact(repository.subject(names[high])) if repository else None
    # With one step, every trial tells of the level on its side. With more, only those beside it do.
    sides = [[one for one in trials if one.position <= low], [one for one in trials if one.position >= high]]
    if belief.several > 0.3:
        sides = [[one for one in trials if one.position == at] for at in (low, high)]
    before, after = ([one.value for one in side if one.value is not None] for side in sides)
    if before and median(before) and after and outcome.metric:
        outcome.before, outcome.after, outcome.size = median(before), median(after), median(after) / median(before) - 1
    if advice.bounds:
        outcome.last_good, outcome.first_bad = redact(names[low]), redact(names[high])
    outcome.reason = _reason(outcome, high - low, least, next((one.error for one in sides[1] if one.error), None))
    return outcome


def _reason(outcome: Bisection, suspects: int, least: float, error: str | None) -> str | None:
    if outcome.verdict == "found":
        return None if outcome.metric else error
    if outcome.last_good:
        narrowed = f"it is probably one of {counted(suspects, 'revision')} after {outcome.last_good}"
        return f"{narrowed}, up to {outcome.first_bad}; raise --max-runs, or search that range"
    ends = f"{outcome.metric} moved by {percent(outcome.size)} between the ends" if outcome.size is not None else ""
    if outcome.verdict == "undecided":
        return f"{ends or 'the ends may differ'}, which may be noise; raise --max-runs"
    return f"{ends}, and a step of {least:.0%} or more is unlikely" if ends else "the bad revision does not fail"
