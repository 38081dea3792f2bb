"""Registers the Benchmarks page. Every Airflow process imports this, so the page loads with its first request."""

from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

from benchtrail.airflow import PAGE_ROUTE, RUN_TAB_ROUTE


class LazyPage:
    _app: Callable[..., Awaitable[None]] | None = None

    async def __call__(self, *request: Any) -> None:
        if not self._app:
            from asyncio import to_thread

            self._app = (await to_thread(import_module, "benchtrail.airflow.page")).app
        assert self._app
        await self._app(*request)


def _icon(color: str) -> str:
    pen = f"fill='none' stroke='{color}' stroke-width='2' stroke-linecap='round' stroke-linejoin='round'"
    chart = f"<path {pen} d='M3 3v18h18M7 15l4-5 4 3 5-7'/>"
    svg = f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'>{chart}</svg>"
    return f"data:image/svg+xml,{quote(svg)}"


# An image cannot follow the colour of its button, so the light one must show on a selected button too.
_LIGHT_ICON, _DARK_ICON = _icon("#7f97bb"), _icon("#e8eef6")


class BenchtrailPlugin(AirflowPlugin):
    name = "benchtrail"
    fastapi_apps = [{"app": LazyPage(), "url_prefix": "/benchtrail", "name": "Benchmarks"}]  # noqa: RUF012
    # The addresses are relative, so that they hold under any `base_url`.
    external_views = [  # noqa: RUF012
        {
            "name": "Benchmarks",
            "href": "benchtrail/",
            "url_route": PAGE_ROUTE,
            "destination": "nav",
            "icon": _LIGHT_ICON,
            "icon_dark_mode": _DARK_ICON,
        },
        {
            "name": "Benchmarks",
            "href": "benchtrail/added?dag={DAG_ID}&run={RUN_ID}",
            "url_route": RUN_TAB_ROUTE,
            "destination": "dag_run",
            "applies_to": {"dag.tags.name": ["benchtrail"]},  # Before 3.4, every DAG has the tab.
            "icon": _LIGHT_ICON,
            "icon_dark_mode": _DARK_ICON,
        },
    ]
