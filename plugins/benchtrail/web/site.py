"""What every route of the page does: reach the store, make addresses, and answer with a view."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse

from benchtrail.errors import StoreError
from benchtrail.store import Store
from benchtrail.web.cache import IndexCache
from benchtrail.web.index import Index
from benchtrail.web.rendering import POLICY, Renderer
from benchtrail.web.views import View
from benchtrail.web.views.health import Scans

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'self'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NOTICES = {
    "accept": "Accepted. A further step opens the finding again.",
    "exclude": "Excluded from every check, statistic and export. Nothing was deleted.",
}
_UPDATING = "index"


class Visitor(NamedTuple):
    name: str
    may_write: bool


class NotYetError(Exception):
    """There is nothing to show yet, and this view says why."""

    def __init__(self, view: View, status: int) -> None:
        self.view, self.status = view, status


class LiveSite:
    live = True

    def __init__(self, request: Request) -> None:
        self._request, self._root = request, request.scope.get("root_path", "")
        self.may_write = getattr(request.state, "may_write", False)

    def url(self, view: str, **parameters: object) -> str:
        query = urlencode({name: value for name, value in parameters.items() if value})
        return f"{self._root}/{'' if view == 'overview' else view}{query and '?'}{query}"

    def here(self, **changes: object) -> str:
        kept = {name: value for name, value in self._request.query_params.items() if name not in ("decided", "undone")}
        query = urlencode({name: value for name, value in (kept | changes).items() if value})
        return f"{self._request.url.path}{query and '?'}{query}"


@dataclass
class Visit:
    request: Request
    store: Store
    index: Index
    is_current: bool


class Pages:
    def __init__(self, open_store: Callable[[], Store], patience: float) -> None:
        self._open_store, self._cache, self._renderer = open_store, IndexCache(patience), Renderer()
        self.scans = Scans()

    def visit(self, request: Request) -> Visit:
        try:
            store = self._open_store()
            is_empty = not store.record_files.names() and not self.scans.passed_over(store)
            index, is_current = (None, True) if is_empty else self._cache.get(store)
        except Exception as error:  # Each remote file system has errors of its own.
            log.exception("benchtrail cannot read its store")
            raise StoreError(str(error) or type(error).__name__) from error
        if is_empty:
            raise NotYetError(View("empty", "No results yet", {}, awaits="results"), 200)
        if not index:
            raise NotYetError(View("waiting", "Reading the history", {}, awaits=_UPDATING), 202)
        return Visit(request, store, index, is_current)

    def show(self, on: Visit, view: View) -> HTMLResponse:
        # 202 tells any client that these figures are not the last word.
        view, status = (view, 200) if on.is_current else (view._replace(awaits=_UPDATING), 202)
        return self.respond(on.request, view, status, index=on.index, updating=not on.is_current, notice=_notice(on))

    def respond(self, request: Request, view: View, status: int = 200, **facts: object) -> HTMLResponse:
        html = self._renderer.document(LiveSite(request), [("view", view)], **facts)
        return HTMLResponse(html, status, HEADERS | {"Benchtrail-Awaits": view.awaits})


def _notice(on: Visit) -> str | None:
    """Confirm a decision only while that is true: the address may be opened again later."""
    decided, undone = map(on.request.query_params.get, ("decided", "undone"))
    in_force = {made.id: made.action for made in on.store.decisions()} if decided or undone else {}
    if decided in in_force:
        return _NOTICES.get(in_force[decided])
    return "The decision was taken back." if undone and undone not in in_force else None
