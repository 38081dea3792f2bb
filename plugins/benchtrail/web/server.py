"""The page as a FastAPI app. Whoever mounts it says where the store is, and who may read and write."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException as AnyHTTPException

from benchtrail.errors import BenchtrailError, StoreError
from benchtrail.store import Store
from benchtrail.web.reads import read_routes
from benchtrail.web.site import HEADERS, NotYetError, Pages, Visitor
from benchtrail.web.views import NotFoundError, View
from benchtrail.web.views.added import DagRunState
from benchtrail.web.writes import write_routes

_TITLES = {401: "Log in to Airflow first", 403: "Not allowed", 404: "Not found", 503: "The store cannot be read"}


def create_app(
    open_store: Callable[[], Store],
    visitor: Callable[..., Visitor],
    same_origin: Callable[..., None],
    patience: float = 4,
    setting: Callable[[str], str | None] = lambda _: None,
    dag_run: Callable[..., DagRunState | None] = lambda: None,
    login: Callable[[Request], str] | None = None,
) -> FastAPI:
    """
    :param visitor: A dependency of every route, which refuses those who may not read.
    :param same_origin: A dependency of every write, which refuses posts from other sites.
    :param patience: For how many seconds a request waits for a new index, before it gets a page that says so.
    :param setting: Gives the configured `prices` and `same_model`.
    :param dag_run: A dependency of the view `added`, which says how its DAG run stands.
    :param login: Gives the address at which to log in and come back.
    """
    pages = Pages(open_store, patience)

    def reader(request: Request, who: Annotated[Visitor, Depends(visitor)]) -> Visitor:
        request.state.may_write = who.may_write
        return who

    def writer(who: Annotated[Visitor, Depends(reader)], _: Annotated[None, Depends(same_origin)]) -> str:
        if not who.may_write:
            raise HTTPException(403, "Only those who may trigger the ingest DAG can decide on runs and findings.")
        return who.name

    def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, NotYetError):
            return pages.respond(request, error.view, error.status)
        status, text = _explain(error)
        is_browsing = request.method == "GET" and "text/html" in request.headers.get("accept", "")
        if status == 401 and login and is_browsing:
            return RedirectResponse(login(request), 303, HEADERS)
        title = _TITLES.get(status, "That did not work")
        return pages.respond(request, View("problem", title, {"title": title, "text": text, "status": status}), status)

    app = FastAPI(dependencies=[Depends(reader)], openapi_url=None)
    for kind in (NotYetError, BenchtrailError, OSError, AnyHTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, refuse)
    app.include_router(read_routes(pages, setting, dag_run))
    app.include_router(write_routes(pages, writer))
    return app


def _explain(error: Exception) -> tuple[int, str]:
    if isinstance(error, AnyHTTPException):
        return error.status_code, str(error.detail)
    if isinstance(error, RequestValidationError):
        return 400, "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    if isinstance(error, StoreError | OSError):
        return 503, str(error)
    if isinstance(error, BenchtrailError):
        return 404 if isinstance(error, NotFoundError) else 400, str(error)
    return 500, "This is a fault in benchtrail. The API server's log has its cause."
