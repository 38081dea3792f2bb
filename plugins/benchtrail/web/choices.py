"""The views that help to choose: two selections side by side, and the Pareto plots."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from benchtrail.analysis.best import Configuration, Ranking, best
from benchtrail.analysis.compare import compare
from benchtrail.analysis.limits import parse_limits
from benchtrail.errors import BenchtrailError
from benchtrail.store import Selection
from benchtrail.web import charts
from benchtrail.web.catalog import Key
from benchtrail.web.history import with_crashes
from benchtrail.web.index import Index
from benchtrail.web.view import ROWS, Page, View

ALL_MODELS, NO_MODEL = "*", "-"
# A larger store opens on one model, since these views read every run that they select.
_RUNS_AT_ONCE = 50_000
_RANKINGS, _RANKED_ROWS = 6, 12


def items_of(text: str) -> list[str]:
    """Split what was typed in one field at the commas before a KEY=, so that a value may hold one."""
    return [item.strip() for item in re.split(r",(?=[^,=]+=|\s*$)", text) if item.strip()]


def side_of(conditions: Sequence[str]) -> Selection:
    """`since=` and `until=` let a side be a stretch of time."""
    times = dict(item.split("=", 1) for item in conditions if item.startswith(("since=", "until=")))
    where = [item for item in conditions if not item.startswith(("since=", "until="))]
    return Selection.parse(where, times.get("since"), times.get("until"))


def _scope(index: Index, model: str) -> tuple[list[Key] | None, dict[str, Any]]:
    """Return the keys of a model, or None for all, and what the field that chooses one needs."""
    judged = [key for key in index.catalog.keys if key.complete and key.id in index.entries]
    sizes = Counter(key.model or NO_MODEL for key in judged)
    if not model:
        is_large = sum(key.complete for key in judged) > _RUNS_AT_ONCE
        model = sizes.most_common(1)[0][0] if is_large else ALL_MODELS
    own = (key for key in judged if (key.model or NO_MODEL) == model)
    return None if model == ALL_MODELS else with_crashes(index, own), {"model": model, "models": sorted(sizes)}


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
    keys, facts = _scope(index, model)
    known = index.catalog.versions
    versions = (
        max(known.values(), key=len, default=[]) if keys is None else known.get(keys[0].model, []) if keys else []
    )
    if not baseline and not candidate and len(versions) > 1:
        baseline, candidate = [f"version={versions[1]}"], [f"version={versions[0]}"]
    facts |= {"baseline": baseline, "candidate": candidate, "on": on, "ignore": ignore, "versions": versions[:ROWS]}
    facts |= {"result": None, "problem": None}
    if baseline and candidate:
        try:
            old, new = side_of(baseline), side_of(candidate)
            sides = index.records(old, keys), index.records(new.with_crashes(against=old), keys)
            result = compare(*sides, on=on, ignore=ignore)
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
    index: Index, limits: Sequence[str] = (), *, model: str = "", where: Sequence[str] = (), page: int = 1
) -> View:
    keys, facts = _scope(index, model)
    facts |= {"limits": limits, "where": where, "problem": None}
    try:
        bounds = parse_limits(limits)
        rankings = best(index.records(side_of(where), keys), bounds)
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
