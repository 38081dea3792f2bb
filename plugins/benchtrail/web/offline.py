"""The report as one HTML file that opens offline, with no host and no absolute path in it."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from benchtrail.api.benchmarks import Texts
from benchtrail.errors import BenchtrailError
from benchtrail.files import Location, as_path, publishing
from benchtrail.model.record import make_id
from benchtrail.model.selection import Where, items
from benchtrail.store import Selection, Store
from benchtrail.web.cache import index_of
from benchtrail.web.index import Entry, Index
from benchtrail.web.privacy import Scrubber
from benchtrail.web.rendering import Renderer
from benchtrail.web.views import View, history, runs
from benchtrail.web.views import compare as choices
from benchtrail.web.views.health import Scans, health

# These keep the file to a size that can be mailed. It says where it has left something out.
_LISTED_SERIES, _CHARTED_SERIES, _CHARTED_RUNS, _RECORDS, _ROWS = 2500, 100, 4000, 200, 200


class _Contents(NamedTuple):
    baseline: Sequence[str]
    candidate: Sequence[str]
    limits: Sequence[str]
    comparison_only: bool


class _File:
    live = may_write = False

    def __init__(self, views: dict[str, View]) -> None:
        self._views = views

    def url(self, view: str, **parameters: object) -> str | None:
        anchor = _anchor(view, parameters.get("id"))
        return f"#{anchor}" if anchor in self._views else None

    def here(self, **changes: object) -> None:
        return None


def _anchor(view: str, id_: object = None) -> str:
    return f"{view}-{make_id(str(id_).encode())[:12]}" if id_ else view


def write_report(
    store: "Location | Store",
    target: Location,
    where: Where = None,
    *,
    baseline: Texts = None,
    candidate: Texts = None,
    limits: Texts = None,
    comparison_only: bool = False,
) -> dict[str, int]:
    """Write the file whole, and return how many series, runs and open findings it covers.

    :param baseline: With `candidate`, the one comparison. Default: the two newest versions.
    :param limits: For the Pareto plots.
    """
    contents = _Contents(items(baseline), items(candidate), items(limits), comparison_only)
    if bool(contents.baseline) != bool(contents.candidate):
        raise BenchtrailError("a comparison needs both a baseline and a candidate")
    path, scope = as_path(target), Selection.parse(where)
    index = index_of(Store.of(store), scope)
    with index.history as opened:
        if not scope.is_everything and not index.entries:
            raise BenchtrailError(opened.why_empty(scope))
        views = _views(index, contents)
        contexts = opened.contexts(replace(index.runs, with_excluded=True))
        dimensions = (pair for series in opened.numbered for pair in series.dimensions.items())
        scrubber = Scrubber(chain(contexts, dimensions, ((one.key, one.value) for one in scope.where)))
        html = Renderer(scrubber.scrub).document(_File(views), views.items(), index=index, scope=scope)
        covered = sum(index.catalog.statuses.values())
    with publishing(path) as draft:
        draft.write_text(html, "utf-8")
    still_open = sum(1 for _ in index.catalog.check.open_findings())
    return {"series": len(index.entries), "runs": covered, "open": still_open}


def _views(index: Index, contents: _Contents) -> dict[str, View]:
    asked = bool(contents.baseline) or contents.comparison_only
    model = choices.ALL_MODELS if asked else ""
    compared = choices.comparison(index, contents.baseline, contents.candidate, model=model, rows=_LISTED_SERIES)
    if asked and not compared.facts["result"]:
        raise BenchtrailError(compared.facts["problem"] or "there are no two versions: give a baseline and a candidate")
    if contents.comparison_only:
        return {"compare": compared}
    views = {"overview": history.overview(index, rows=_LISTED_SERIES)}
    if asked or compared.facts.get("pairs"):
        views["compare"] = compared
    views["pareto"] = choices.pareto(index, contents.limits)
    if problem := views["pareto"].facts["problem"]:
        raise BenchtrailError(problem)
    # Files that gave no run belong to no selection.
    files = Scans().passed_over(index.history.store) if index.scope.is_everything else []
    views["health"] = health(index, files, {}, _ROWS)
    if not index.scope.is_everything:
        views["health"].facts.update(files=None, decisions=None)
    incidents = index.catalog.check.incidents[:_CHARTED_SERIES]
    views |= {_anchor("incident", one.id): history.incident(index, one.id, {}) for one in incidents}
    return views | _details(index, [index.entries[one.members[0].series.id] for one in incidents])


def _details(index: Index, first: list[Entry]) -> dict[str, View]:
    """The worst series, and of their runs first those that a finding names or that failed, then the newest."""
    charted = list(dict.fromkeys(entry.verdict.id for entry in [*first, *index.entries.values()]))[:_CHARTED_SERIES]
    size = min(history.CHARTED_RUNS, _CHARTED_RUNS // max(len(charted), 1))
    views = {_anchor("series", id_): history.series(index, id_, size=size) for id_ in charted}
    events = (event for id_ in charted for finding in index.entries[id_].verdict.findings for event in finding.events)
    named = {run.id for event in events for run in (event.first, event.previous) if run}
    listed = [(run, view.facts["runs"]) for view in views.values() for run in view.facts["runs"]]
    listed.sort(key=lambda it: (it[0].id in named, it[0].status != "complete", it[0].time), reverse=True)
    return views | {_anchor("run", run.id): runs.run(index, run, among) for run, among in listed[:_RECORDS]}
