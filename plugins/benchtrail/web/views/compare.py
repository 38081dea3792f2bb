"""The views that help to choose: two selections side by side, and the Pareto plots."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchtrail.analysis.best import Configuration, Ranking
from benchtrail.analysis.limits import parse_limits
from benchtrail.errors import BenchtrailError
from benchtrail.model.selection import Selection
from benchtrail.model.workloads import model_name
from benchtrail.web import charts
from benchtrail.web.index import Index
from benchtrail.web.views import ROWS, Page, View

ALL_MODELS, NO_MODEL = "*", "-"
# A larger store opens on one model, since these views read every run that they select.
_RUNS_AT_ONCE = 50_000
_RANKINGS, _RANKED_ROWS = 6, 12


class Plan(NamedTuple):
    """The keywords of `Benchmarks.best` that say what is to be deployed, and at what price."""

    prices: Sequence[str] = ()
    demand: str = ""
    headroom: str = ""
    same_model: str | None = None


def _scope(index: Index, model: str) -> tuple[Selection, dict[str, Any]]:
    """Select the runs of a model, and return too what the field that chooses one needs."""
    judged = [one for one in index.catalog.check.series if one.runs]
    models = {one.id: model_name(one.dimensions.get("model", "")) or NO_MODEL for one in judged}
    sizes = Counter(models.values())
    if not model:
        is_large = index.catalog.statuses.get("complete", 0) > _RUNS_AT_ONCE
        model = sizes.most_common(1)[0][0] if is_large and sizes else ALL_MODELS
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
    """With neither side given, compare the two newest versions. A mistake is shown as `problem`, beside its form."""
    scope, facts = _scope(index, model)
    known = index.catalog.versions
    own = known.get("" if facts["model"] == NO_MODEL else facts["model"], [])
    versions = max(known.values(), key=len, default=[]) if facts["model"] == ALL_MODELS else own
    if not baseline and not candidate and len(versions) > 1:
        baseline, candidate = [f"version={versions[1]}"], [f"version={versions[0]}"]
    facts |= {"baseline": baseline, "candidate": candidate, "on": on, "ignore": ignore, "versions": versions[:ROWS]}
    facts |= {"result": None, "problem": None}
    if baseline and candidate:
        try:
            result = index.benchmarks.compare(baseline, candidate, scope, on=on, ignore=ignore)
        except BenchtrailError as error:
            facts["problem"] = str(error)
        else:
            result.pairs.sort(key=lambda pair: -max(ratio.worse_by for ratio in pair.ratios))
            paging = Page(len(result.pairs) + len(result.unpaired), page, rows)
            shown = len(paging.of(result.pairs))
            unpaired = result.unpaired[max(paging.skip - len(result.pairs), 0) :][: rows - shown]
            facts |= {"result": result, "paging": paging, "pairs": paging.of(result.pairs), "unpaired": unpaired}
    return View("compare", "Compare", facts)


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
    rankings.sort(key=lambda ranking: -len(ranking.configurations))
    paging = Page(len(rankings), page, _RANKINGS)
    facts |= {
        "limited": list(dict.fromkeys(bound.metric for bound in bounds)),
        "rankings": [(ranking, charts.front(ranking), _listed(ranking)) for ranking in paging.of(rankings)],
        "paging": paging,
    }
    return View("pareto", "Pareto", facts)


def _listed(ranking: Ranking) -> list[Configuration]:
    """The best and the front come before the rest, which the plot still shows."""
    places = sorted(enumerate(ranking.configurations), key=lambda it: (it[1] is not ranking.best, not it[1].on_front))
    return [configuration for _, configuration in sorted(places[:_RANKED_ROWS], key=lambda it: it[0])]
