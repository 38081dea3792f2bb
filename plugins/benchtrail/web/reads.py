"""The routes that show a view, or give it as a file."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from benchtrail.exports import suffix_of
from benchtrail.model.selection import items
from benchtrail.store import Selection
from benchtrail.web.site import HEADERS, NotYetError, Pages, Visit
from benchtrail.web.views import View, added, compare, history, runs
from benchtrail.web.views.health import health

TableFormat = Literal["csv", "json"] | None


def read_routes(
    pages: Pages, setting: Callable[[str], str | None], dag_run: Callable[..., added.DagRunState | None]
) -> APIRouter:
    routes, visit, show = APIRouter(), Depends(pages.visit), pages.show

    def show_or_send(on: Visit, view: View, format: TableFormat) -> Response:
        if not (format and view.table):
            return show(on, view)
        _require_current(on)
        attached = {"Content-Disposition": f'attachment; filename="benchtrail-{view.template}.{format}"'}
        if format == "csv":
            return Response(view.table.csv(), headers=HEADERS | attached, media_type="text/csv")
        return Response(view.table.json(), headers=HEADERS | attached, media_type="application/json")

    @routes.get("/")
    def overview(
        on: Annotated[Visit, visit], q: str = "", verdict: str = "", sort: str = "verdict", page: int = 1
    ) -> Response:
        return show(on, history.overview(on.index, q, verdict, sort, page))

    @routes.get("/series")
    def series(on: Annotated[Visit, visit], id: str, metric: str = "", page: int = 1) -> Response:
        return show(on, history.series(on.index, id, metric, page))

    @routes.get("/incident")
    def incident(
        on: Annotated[Visit, visit], id: str, where: str = "", limits: str = "", min_change: str = "", page: int = 1
    ) -> Response:
        view = history.incident(on.index, id, history.gate_options(where, limits, min_change), page)
        return show(on, history.with_charts(on.index, view))

    @routes.get("/run")
    def run(on: Annotated[Visit, visit], id: str) -> Response:
        return show(on, runs.run(on.index, runs.find_run(on.index, id)))

    @routes.get("/added")
    def added_runs(
        request: Request,
        state: Annotated[added.DagRunState | None, Depends(dag_run)],
        run: str,
        dag: str = "",
        page: int = 1,
    ) -> Response:
        try:
            on = pages.visit(request)
        except NotYetError as reason:
            if reason.view.template != "empty":
                raise
            return pages.respond(request, added.none_added(state))
        return show(on, added.added(on.index, dag, run, state, page))

    @routes.get("/compare")
    def comparison(
        on: Annotated[Visit, visit],
        baseline: str = "",
        candidate: str = "",
        model: str = "",
        pair_on: Annotated[str, Query(alias="on")] = "",
        ignore: str = "",
        page: int = 1,
        format: TableFormat = None,
    ) -> Response:
        sides = items(baseline), items(candidate)
        view = compare.comparison(on.index, *sides, model=model, on=_keys(pair_on), ignore=_keys(ignore), page=page)
        return show_or_send(on, view, format)

    @routes.get("/pareto")
    def pareto(
        on: Annotated[Visit, visit],
        limits: str = "",
        where: str = "",
        model: str = "",
        prices: str = "",
        demand: str = "",
        headroom: str = "",
        ignore: str = "",
        page: int = 1,
        format: TableFormat = None,
    ) -> Response:
        plan = compare.Plan(items(prices or setting("prices")), demand, headroom, setting("same_model"), _keys(ignore))
        view = compare.pareto(on.index, items(limits), model=model, where=items(where), plan=plan, page=page)
        return show_or_send(on, view, format)

    @routes.get("/health")
    def ingest_health(
        on: Annotated[Visit, visit], runs: int = 1, files: int = 1, merges: int = 1, decisions: int = 1
    ) -> Response:
        numbers = {"runs": runs, "files": files, "merges": merges, "decisions": decisions}
        return show(on, health(on.index, pages.scans.passed_over(on.store), numbers))

    @routes.get("/download")
    def download(
        on: Annotated[Visit, visit],
        format: str,
        q: str = "",
        verdict: str = "",
        series: str = "",
        dag: str = "",
        run: str = "",
    ) -> Response:
        name = f"benchtrail{suffix_of(format)}"
        _require_current(on)
        selection = added.added_by(dag, run) if run else Selection()
        if series:
            selection = on.index.runs_of([history.key_of(on.index, series).id])
        elif q or verdict:
            selection = on.index.runs_of([entry.verdict.id for entry in history.matching(on.index, q, verdict)])
        folder = TemporaryDirectory(prefix="benchtrail-")
        on.index.benchmarks.export(path := Path(folder.name, name), format, selection)
        return FileResponse(path, headers=HEADERS, filename=name, background=BackgroundTask(folder.cleanup))

    return routes


def _keys(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _require_current(on: Visit) -> None:
    if not on.is_current:  # A file could not say that it is out of date.
        raise HTTPException(409, "The history is being read again. Download when the page has caught up.")
