"""The views that help to choose: two selections side by side, and the Pareto plots."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from benchtrail.analysis.best import Configuration, Ranking
from benchtrail.analysis.compare import Comparison, Side
from benchtrail.analysis.limits import parse_limits
from benchtrail.errors import BenchtrailError
from benchtrail.model.selection import Selection
from benchtrail.model.series import varying
from benchtrail.model.workloads import LENGTHS, model_name
from benchtrail.web import charts, tables
from benchtrail.web.index import Index
from benchtrail.web.names import Name, Names, labels_of, spelt
from benchtrail.web.views import ROWS, Page, View
from benchtrail.web.views.sweeps import Sweep, crosses, sweeps_in

ALL_MODELS, NO_MODEL = "*", "-"
# A larger store opens on one model, since these views read every run that they select.
_RUNS_AT_ONCE = 50_000
_RANKINGS, _RANKED_ROWS, _SWEEPS = 6, 10, 6
_TRIED_DEFAULTS = 3


class Plan(NamedTuple):
    """The keywords of `Benchmarks.best` that say what is to be deployed, and at what price."""

    prices: Sequence[str] = ()
    demand: str = ""
    headroom: str = ""
    same_model: str | None = None
    ignore: Sequence[str] = ()


def _model_of(dimensions: Mapping[str, str]) -> str:
    return model_name(dimensions.get("model", "")) or NO_MODEL


def _scope(index: Index, model: str) -> tuple[Selection, dict[str, Any]]:
    """Select the runs of a model, and return too what the field that chooses one needs."""
    judged = [one for one in index.catalog.check.series if one.runs]
    models = {one.id: _model_of(one.dimensions) for one in judged}
    sizes = Counter(models.values())
    if not model:
        is_large = index.catalog.statuses.get("complete", 0) > _RUNS_AT_ONCE
        model = sizes.most_common(1)[0][0] if is_large and sizes else ALL_MODELS
    model = model if model in sizes else model_name(model)
    scope = index.scope if model == ALL_MODELS else index.runs_of([id_ for id_ in models if models[id_] == model])
    return scope, {"model": model, "models": sorted(sizes)}


def comparison(
    index: Index,
    baseline: Sequence[str] = (),
    candidate: Sequence[str] = (),
    *,
    model: str = "",
    on: Sequence[str] = (),
    ignore: Sequence[str] = (),
    page: int = 1,
    rows: int = ROWS,
) -> View:
    """With neither side given, compare a benchmark's two newest versions. A mistake is shown beside its form."""
    scope, facts = _scope(index, model)
    histories = _versions(index, facts["model"])
    versions = list(dict.fromkeys(version for own in histories for version in own))
    facts |= {"baseline": baseline, "candidate": candidate, "on": on, "ignore": ignore, "versions": versions[:ROWS]}
    facts |= {"result": None, "problem": None}
    result = None
    if baseline and candidate:
        try:
            result = index.benchmarks.compare(baseline, candidate, scope, on=on, ignore=ignore)
        except BenchtrailError as error:
            facts["problem"] = str(error)
    elif not baseline and not candidate:
        for newest, older, *_ in [own for own in histories if len(own) > 1][:_TRIED_DEFAULTS]:
            sides = {"baseline": [f"version={older}"], "candidate": [f"version={newest}"]}
            with suppress(BenchtrailError):
                found = index.benchmarks.compare(sides["baseline"], sides["candidate"], scope, on=on, ignore=ignore)
                if found.pairs or any(one.cause == "failed" for one in found.unpaired):
                    result, facts = found, facts | sides
                    break
    if not result:
        return View("compare", "Compare", facts)
    return View("compare", "Compare", facts | _compared(result, page, rows), table=tables.of_comparison(result))


def _versions(index: Index, model: str) -> list[list[str]]:
    """Return the versions of each benchmark and model, newest first. Those of two tools are no pair."""
    found: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for series, version in index.catalog.versions:
        if model in (ALL_MODELS, own := _model_of(series.dimensions)):
            found[series.benchmark, own][version] = None
    return sorted(map(list, found.values()), key=len, reverse=True)


def _compared(result: Comparison, page: int, rows: int) -> dict[str, Any]:
    def labels(side: Side) -> dict[str, str]:
        return labels_of(side, side.workload, side.gpu)

    sweeps = sweeps_in(result.pairs)
    ordered = [pair for sweep in sweeps for pair in sweep.pairs]
    paging = Page(len(ordered) + len(result.unpaired), page, rows)
    pairs = paging.of(ordered)
    unpaired = result.unpaired[max(paging.skip - len(ordered), 0) :][: rows - len(pairs)]
    names, lone = Names(labels(pair.candidate) for pair in ordered), Names(labels(u.series) for u in result.unpaired)
    ratios = defaultdict(list)
    for ratio in (ratio for pair in ordered for ratio in pair.ratios):
        ratios[ratio.metric].append(ratio)
    on_page = set(map(id, pairs))
    drawn = [sweep for sweep in sweeps if sweep.load and id(sweep.pairs[0]) in on_page][:_SWEEPS]
    return {
        "result": result,
        "paging": paging,
        "pairs": [(pair, names.of(labels(pair.candidate))) for pair in pairs],
        "unpaired": [(one, lone.of(labels(one.series))) for one in unpaired],
        "ratios": ratios,
        "mixed": {metric for metric, own in ratios.items() if crosses(own)},
        "sweeps": [(_shared([labels(pair.candidate) for pair in sweep.pairs]), _curves(sweep)) for sweep in drawn],
    }


def _shared(points: Sequence[dict[str, str]]) -> Name:
    """Name a sweep by what all its points state. Their lengths are the same, though measured ones may waver."""
    keys = points[0].keys() - (varying(points) - set(LENGTHS))
    lead = keys & {"model", *LENGTHS, "gpu"} or {"benchmark"}
    name = [points[0]["name"]] if "name" in keys else []
    return Name(" · ".join(spelt(points[0], lead)), " · ".join([*name, *spelt(points[0], keys - lead)]))


def _curves(sweep: Sweep) -> list[charts.Curves]:
    """Draw its first metric, and of the others one that crosses over, or else the one that got worst."""
    drawn = [
        charts.curves(sweep.load or "", points, crosses(ratio for _, ratio in points))
        for points in sweep.curves().values()
    ]
    others = sorted(drawn[1:], key=lambda one: (one.crosses, max(point.ratio.worse_by for point in one.points)))
    return drawn[:1] + others[-1:]


def pareto(
    index: Index,
    limits: Sequence[str] = (),
    *,
    model: str = "",
    where: Sequence[str] = (),
    plan: Plan | None = None,
    page: int = 1,
) -> View:
    plan = plan or Plan()
    scope, facts = _scope(index, model)
    facts |= {"limits": limits, "where": where, "plan": plan, "problem": None}
    try:
        bounds, scope = parse_limits(limits), scope.narrowed(Selection.parse(where))
        rankings = index.benchmarks.best(scope, limits=limits, **plan._asdict()) if index.entries else []
    except BenchtrailError as error:
        bounds, rankings, facts["problem"] = (), [], str(error)
    paging = Page(len(rankings), page, _RANKINGS)
    ordered = sorted(rankings, key=lambda ranking: ("model" not in ranking.workload, -len(ranking.configurations)))
    facts |= {
        "limited": list(dict.fromkeys(bound.metric for bound in bounds)),
        "rankings": [(ranking, charts.front(ranking), _rows(ranking)) for ranking in paging.of(ordered)],
        "paging": paging,
    }
    return View("pareto", "Pareto", facts, table=tables.of_rankings(rankings) if rankings else None)


class Row(NamedTuple):
    configuration: Configuration
    name: Name
    is_folded: bool


def _rows(ranking: Ranking) -> list[Row]:
    """The best and the front are the last to be folded away."""
    everything = ranking.configurations
    labels = [labels_of(one, one.load, one.gpu) for one in everything]
    in_heading = ranking.workload.keys() - varying(labels)
    labels = [{key: value for key, value in own.items() if key not in in_heading} for own in labels]
    first = sorted(everything, key=lambda one: (one is not ranking.best, not one.on_front))[:_RANKED_ROWS]
    names, open_ = Names(labels), set(map(id, first))
    return [Row(one, names.of(own), id(one) not in open_) for one, own in zip(everything, labels, strict=True)]
