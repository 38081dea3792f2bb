"""The routes that make a decision or take one back. Sending a form twice does no more than sending it once."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Response
from fastapi.responses import RedirectResponse

from benchtrail.gate.decisions import accept, choose_findings
from benchtrail.store import Selection
from benchtrail.web.site import LiveSite, Pages, Visit
from benchtrail.web.views import history, runs

Text = Annotated[str, Form(max_length=2000)]


def write_routes(pages: Pages, writer: Callable[..., str]) -> APIRouter:
    routes, visit, named = APIRouter(dependencies=[Depends(writer)]), Depends(pages.visit), Depends(writer)

    def back(on: Visit, view: str, **parameters: str) -> Response:
        return RedirectResponse(LiveSite(on.request).url(view, **parameters), 303)

    @routes.post("/accept")
    def accept_finding(
        on: Annotated[Visit, visit], user: Annotated[str, named], series: Text, finding: Text, seen: Text, reason: Text
    ) -> Response:
        """`seen` lists the first runs of the events that were on the page. No other is accepted unseen."""
        entry = on.index.entries.get(series)
        for one in entry.verdict.findings if entry else ():
            if entry and one.name == finding and [event.first.id for event in one.events] == seen.split():
                if not one.open and on.is_current and (earlier := one.events[-1].accepted):
                    return back(on, "series", id=series, decided=earlier.decision)
                (made,) = accept(on.store, [(entry.verdict, one)], reason=reason, user=user)
                return back(on, "series", id=series, decided=made.id)
        raise HTTPException(409, "This finding has changed since you opened the page. Look at it again.")

    @routes.post("/accept-incident")
    def accept_incident(
        on: Annotated[Visit, visit],
        user: Annotated[str, named],
        id: Text,
        seen: Annotated[int, Form()],
        reason: Text,
        where: Text = "",
        limits: Text = "",
        min_change: Text = "",
    ) -> Response:
        """`seen` is how many findings it had on the page."""
        result = history.checked(on.index, history.gate_options(where, limits, min_change))
        if not (found := result.incident(id)):  # It has closed meanwhile, as by the first of two clicks.
            return back(on, "overview")
        if len(found.members) != seen:
            raise HTTPException(409, "This incident has changed since you opened the page. Look at it again.")
        made = accept(on.store, choose_findings(result, [found.id], None), reason=reason, user=user)
        return back(on, "overview", decided=made[0].id)

    @routes.post("/exclude")
    def exclude_run(on: Annotated[Visit, visit], user: Annotated[str, named], id: Text, reason: Text) -> Response:
        record = runs.find_run(on.index, id)
        if not runs.exclusions(on.store.decisions(), record):
            itself = Selection(with_excluded=True).having("id", record.id)
            on.index.benchmarks.exclude(where=itself, reason=reason, user=user)
        made = runs.exclusions(on.store.decisions(), record)
        return back(on, "run", id=id, decided=made[-1].id if made else "")

    @routes.post("/undo")
    def undo_decision(
        on: Annotated[Visit, visit],
        user: Annotated[str, named],
        id: Text,
        view: Annotated[Literal["health", "series", "run"], Form()] = "health",
        of: Text = "",
    ) -> Response:
        """Go back to the `view` that had the button: that `of` one series or run."""
        on.index.benchmarks.undo([id], user=user)
        return back(on, view, id=of, undone=id)

    return routes
