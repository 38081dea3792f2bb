"""The page as a FastAPI app. Whoever mounts it says where the store is, and who may read and write."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NamedTuple
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, FastAPI, Form, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException as AnyHTTPException

from benchtrail.errors import BenchtrailError, StoreError
from benchtrail.exports import suffix_of
from benchtrail.gate.decisions import accept, choose_findings
from benchtrail.model.selection import items
from benchtrail.store import Selection, Store
from benchtrail.web.cache import IndexCache
from benchtrail.web.index import Index
from benchtrail.web.rendering import POLICY, Renderer
from benchtrail.web.views import NotFoundError, View, history
from benchtrail.web.views import compare as choices
from benchtrail.web.views.health import Scans, health

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'self'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NOTICES = {
    "accept": "Accepted. A further step opens the finding again.",
    "exclude": "Excluded from every check, statistic and export. Nothing was deleted.",
    "undo": "The decision was taken back.",
}
_TITLES = {401: "Log in to Airflow first", 403: "Not allowed", 404: "Not found", 503: "The store cannot be read"}

Text = Annotated[str, Form(max_length=2000)]


class Visitor(NamedTuple):
    name: str
    may_write: bool


class _InsteadError(Exception):
    """There is nothing to show yet, and this view says why."""

    def __init__(self, view: View, status: int) -> None:
        self.view, self.status = view, status


class _Site:
    live = True

    def __init__(self, request: Request) -> None:
        self._request, self._root = request, request.scope.get("root_path", "")
        self.may_write = getattr(request.state, "may_write", False)

    def url(self, view: str, **parameters: object) -> str:
        query = urlencode({name: value for name, value in parameters.items() if value})
        return f"{self._root}/{'' if view == 'overview' else view}{query and '?'}{query}"

    def here(self, **changes: object) -> str:
        kept = {name: value for name, value in self._request.query_params.items() if name != "done"}
        query = urlencode({name: value for name, value in (kept | changes).items() if value})
        return f"{self._request.url.path}{query and '?'}{query}"


@dataclass
class _Visit:
    request: Request
    store: Store
    index: Index
    is_current: bool


def create_app(
    open_store: Callable[[], Store],
    visitor: Callable[..., Visitor],
    same_origin: Callable[..., None],
    patience: float = 4,
    setting: Callable[[str], str | None] = lambda _: None,
) -> FastAPI:
    """
    :param visitor: A dependency of every route, which refuses those who may not read.
    :param same_origin: A dependency of every write, which refuses posts from other sites.
    :param patience: For how many seconds a request waits for a new index, before it gets a page that says so.
    :param setting: Gives the configured `prices` and `same_model`.
    """
    cache, scans, renderer = IndexCache(patience), Scans(), Renderer()

    def reader(request: Request, who: Annotated[Visitor, Depends(visitor)]) -> Visitor:
        request.state.may_write = who.may_write
        return who

    def writer(who: Annotated[Visitor, Depends(reader)], _: Annotated[None, Depends(same_origin)]) -> str:
        if not who.may_write:
            raise HTTPException(403, "Only those who may trigger the ingest DAG can decide on runs and findings.")
        return who.name

    def visit(request: Request) -> _Visit:
        try:
            store = open_store()
            if not store.record_files.names() and not scans.passed_over(store):
                raise _InsteadError(View("empty", "No results yet", {}), 200)
            index, is_current = cache.get(store)
        except _InsteadError:
            raise
        except Exception as error:  # Each remote file system has errors of its own.
            log.exception("benchtrail cannot read its store")
            raise StoreError(str(error) or type(error).__name__) from error
        if not index:
            raise _InsteadError(View("waiting", "Reading the history", {}), 202)
        return _Visit(request, store, index, is_current)

    def respond(request: Request, view: View, status: int = 200, **facts: object) -> HTMLResponse:
        html = renderer.document(_Site(request), [("view", view)], **facts)
        return HTMLResponse(html, status, _HEADERS)

    def show(on: _Visit, view: View) -> HTMLResponse:
        notice = _NOTICES.get(on.request.query_params.get("done", ""))
        # 202 tells the script, and any other client, that these figures are not the last word.
        status = 200 if on.is_current else 202
        return respond(on.request, view, status, index=on.index, updating=not on.is_current, notice=notice)

    def refuse(request: Request, error: Exception) -> HTMLResponse:
        if isinstance(error, _InsteadError):
            return respond(request, error.view, error.status, updating=error.status == 202)
        status, text = _explain(error)
        title = _TITLES.get(status, "That did not work")
        return respond(request, View("problem", title, {"title": title, "text": text, "status": status}), status)

    app = FastAPI(dependencies=[Depends(reader)], openapi_url=None)
    for kind in (_InsteadError, BenchtrailError, OSError, AnyHTTPException, RequestValidationError):
        app.add_exception_handler(kind, refuse)
    app.include_router(_views(visit, show, scans, setting))
    app.include_router(_writes(visit, writer))
    return app


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, AnyHTTPException):
        return error.status_code, str(error.detail)
    if isinstance(error, RequestValidationError):
        return 400, "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    if isinstance(error, StoreError | OSError):
        return 503, str(error)
    return 404 if isinstance(error, NotFoundError) else 400, str(error)


def _gate(where: str, limits: str, min_change: str) -> dict[str, str]:
    return {name: text for name, text in {"where": where, "limits": limits, "min_change": min_change}.items() if text}


def _views(
    visit: Callable[..., _Visit],
    show: Callable[[_Visit, View], Response],
    scans: Scans,
    setting: Callable[[str], str | None],
) -> APIRouter:
    routes = APIRouter()

    @routes.get("/")
    def overview(
        on: Annotated[_Visit, Depends(visit)], q: str = "", verdict: str = "", sort: str = "verdict", page: int = 1
    ) -> Response:
        return show(on, history.overview(on.index, q, verdict, sort, page))

    @routes.get("/series")
    def series(on: Annotated[_Visit, Depends(visit)], id: str, metric: str = "", page: int = 1) -> Response:
        return show(on, history.series(on.index, id, metric, page))

    @routes.get("/incident")
    def incident(
        on: Annotated[_Visit, Depends(visit)],
        id: str,
        where: str = "",
        limits: str = "",
        min_change: str = "",
        page: int = 1,
    ) -> Response:
        return show(on, history.incident(on.index, id, _gate(where, limits, min_change), page))

    @routes.get("/run")
    def run(on: Annotated[_Visit, Depends(visit)], id: str) -> Response:
        return show(on, history.run(on.index, history.find_run(on.index, id)))

    @routes.get("/added")
    def added(on: Annotated[_Visit, Depends(visit)], run: str, dag: str = "", page: int = 1) -> Response:
        return show(on, history.added(on.index, dag, run, page))

    @routes.get("/compare")
    def compare(
        on: Annotated[_Visit, Depends(visit)],
        baseline: str = "",
        candidate: str = "",
        model: str = "",
        pair_on: Annotated[str, Query(alias="on")] = "",
        ignore: str = "",
        page: int = 1,
    ) -> Response:
        sides = items(baseline), items(candidate)
        keys, ignored = (text.replace(",", " ").split() for text in (pair_on, ignore))
        return show(on, choices.comparison(on.index, *sides, model=model, on=keys, ignore=ignored, page=page))

    @routes.get("/pareto")
    def pareto(
        on: Annotated[_Visit, Depends(visit)],
        limits: str = "",
        where: str = "",
        model: str = "",
        prices: str = "",
        demand: str = "",
        headroom: str = "",
        page: int = 1,
    ) -> Response:
        plan = choices.Plan(items(prices or setting("prices")), demand, headroom, setting("same_model"))
        return show(on, choices.pareto(on.index, items(limits), model=model, where=items(where), plan=plan, page=page))

    @routes.get("/health")
    def ingest_health(
        on: Annotated[_Visit, Depends(visit)], runs: int = 1, files: int = 1, merges: int = 1, decisions: int = 1
    ) -> Response:
        pages = {"runs": runs, "files": files, "merges": merges, "decisions": decisions}
        return show(on, health(on.index, scans.passed_over(on.store), pages))

    @routes.get("/download")
    def download(
        on: Annotated[_Visit, Depends(visit)],
        format: str,
        q: str = "",
        verdict: str = "",
        series: str = "",
        dag: str = "",
        run: str = "",
    ) -> Response:
        name = f"benchtrail{suffix_of(format)}"
        if not on.is_current:  # A file could not say that it is out of date.
            raise HTTPException(409, "The history is being read again. Download when the page has caught up.")
        selection = history.added_by(dag, run) if run else Selection()
        if series or q or verdict:
            found = history.matching(on.index.entries.values(), q, verdict)
            selection = on.index.runs_of(
                [history.key_of(on.index, series).id] if series else [e.verdict.id for e in found]
            )
        folder = TemporaryDirectory(prefix="benchtrail-")
        on.index.benchmarks.export(path := Path(folder.name, name), format, selection)
        return FileResponse(path, headers=_HEADERS, filename=name, background=BackgroundTask(folder.cleanup))

    return routes


def _writes(visit: Callable[..., _Visit], writer: Callable[..., str]) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(writer)])

    def back(on: _Visit, view: str, **parameters: str) -> Response:
        return RedirectResponse(_Site(on.request).url(view, **parameters), 303)

    @routes.post("/accept")
    def accept_finding(
        on: Annotated[_Visit, Depends(visit)],
        user: Annotated[str, Depends(writer)],
        series: Text,
        finding: Text,
        seen: Text,
        reason: Text,
    ) -> Response:
        """`seen` lists the first runs of the events that were on the page. No other is accepted unseen."""
        entry = on.index.entries.get(series)
        for one in entry.verdict.findings if entry else ():
            if entry and one.name == finding and [event.first.id for event in one.events] == seen.split():
                accept(on.store, [(entry.verdict, one)], reason=reason, user=user)
                return back(on, "series", id=series, done="accept")
        raise HTTPException(409, "This finding has changed since you opened the page. Look at it again.")

    @routes.post("/accept-incident")
    def accept_incident(
        on: Annotated[_Visit, Depends(visit)],
        user: Annotated[str, Depends(writer)],
        id: Text,
        seen: Annotated[int, Form()],
        reason: Text,
        where: Text = "",
        limits: Text = "",
        min_change: Text = "",
    ) -> Response:
        """`seen` is how many findings it had on the page."""
        result = history.checked(on.index, _gate(where, limits, min_change))
        if not (found := result.incident(id)) or len(found.members) != seen:
            raise HTTPException(409, "This incident has changed since you opened the page. Look at it again.")
        accept(on.store, choose_findings(result, [found.id], None), reason=reason, user=user)
        return back(on, "overview", done="accept")

    @routes.post("/exclude")
    def exclude_run(
        on: Annotated[_Visit, Depends(visit)],
        user: Annotated[str, Depends(writer)],
        series: Text,
        id: Text,
        reason: Text,
    ) -> Response:
        on.index.benchmarks.exclude(
            where=Selection().having("id", history.find_run(on.index, id).id), reason=reason, user=user
        )
        return back(on, "run", series=series, id=id, done="exclude")

    @routes.post("/undo")
    def undo_decision(
        on: Annotated[_Visit, Depends(visit)], user: Annotated[str, Depends(writer)], id: Text
    ) -> Response:
        on.index.benchmarks.undo([id], user=user)
        return back(on, "health", done="undo")

    return routes
