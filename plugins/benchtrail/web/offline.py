"""The report as one HTML file that opens offline, with no host and no absolute path in it."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from benchtrail.errors import BenchtrailError
from benchtrail.files import Location, as_path, publishing
from benchtrail.model.record import Record, make_id
from benchtrail.store import Selection, Store
from benchtrail.web import choices, history
from benchtrail.web.catalog import Entry
from benchtrail.web.health import Scans, health
from benchtrail.web.index import Index
from benchtrail.web.keeping import index_of
from benchtrail.web.privacy import Scrubber
from benchtrail.web.rendering import Renderer
from benchtrail.web.view import View

# These keep the file to a size that can be mailed. It says where it has left something out.
_LISTED_SERIES, _CHARTED_SERIES, _CHARTED_RUNS, _RECORDS, _ROWS = 2500, 100, 4000, 200, 200


class Contents(NamedTuple):
    baseline: Sequence[str] = ()  # with `candidate`, the one comparison. Default: the two newest versions.
    candidate: Sequence[str] = ()
    limits: Sequence[str] = ()  # of the Pareto plots
    comparison_only: bool = False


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


def write_report(store: Store, target: Location, selection: Selection, contents: Contents) -> dict[str, int]:
    """Write the file whole, and return how many series, runs and open findings it covers."""
    if bool(contents.baseline) != bool(contents.candidate):
        raise BenchtrailError("a comparison needs both a baseline and a candidate")
    path = as_path(target)
    index = index_of(store, selection)
    if selection != Selection() and not index.keys:
        raise BenchtrailError("no run matches the selection")
    views = _views(index, store, selection, contents)
    dimensions = (pair for key in index.catalog.keys for pair in key.dimensions.items())
    conditions = ((one.key, one.value) for one in selection.where)
    renderer = Renderer(Scrubber(chain(index.contexts(), dimensions, conditions)).scrub)
    html = renderer.document(_File(views), views.items(), index=index, scope=selection)
    with publishing(path) as draft:
        draft.write_text(html, "utf-8")
    findings = (finding for entry in index.catalog.entries for finding in entry.verdict.findings)
    return {
        "series": len(index.entries),
        "runs": sum(index.catalog.statuses.values()),
        "open": sum(finding.open for finding in findings),
    }


def _views(index: Index, store: Store, selection: Selection, contents: Contents) -> dict[str, View]:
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
    files = Scans().passed_over(store) if selection == Selection() else []
    views["health"] = health(index, store, files, {}, _ROWS)
    if selection != Selection():
        views["health"].facts.update(files=None, decisions=None)
    return views | _details(index, [entry for entry, _, _ in views["overview"].facts["findings"]])


def _details(index: Index, first: list[Entry]) -> dict[str, View]:
    """The worst series, and of their runs first those that a finding names or that failed, then the newest."""
    charted = list(dict.fromkeys(entry.verdict.id for entry in first + index.catalog.entries))[:_CHARTED_SERIES]
    size = min(history.CHARTED_RUNS, _CHARTED_RUNS // max(len(charted), 1))
    views = {_anchor("series", id_): history.series(index, id_, size=size) for id_ in charted}
    events = (event for id_ in charted for finding in index.entries[id_].verdict.findings for event in finding.events)
    named = {run.id for event in events for run in (event.first, event.previous) if run}
    runs: list[Record] = [run for view in views.values() for run in view.facts["runs"]]
    runs.sort(key=lambda run: (run.id in named, run.status != "complete", run.time), reverse=True)
    return views | {_anchor("run", run.id): history.run(index, run) for run in runs[:_RECORDS]}
