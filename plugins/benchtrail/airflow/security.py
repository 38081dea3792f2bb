"""Who may see the page, and who may decide there. Airflow leaves a plugin's routes open to anyone."""

from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.sdk import conf
from fastapi import HTTPException, Request

from benchtrail.airflow.settings import setting
from benchtrail.web.site import LiveSite, Visitor


def visitor(request: Request, user: GetUserDep) -> Visitor:
    """Reading takes read access to one DAG, and writing the right to trigger it. A request cannot name that DAG."""
    dag_id = setting("page_dag") or "benchtrail_ingest"
    if not _passes(requires_access_dag("GET", param_dag_id=dag_id), request, user):
        raise HTTPException(403, f"This page needs read access to the DAG {dag_id}.")
    return Visitor(user.get_name(), _passes(requires_access_dag("POST", DagAccessEntity.RUN, dag_id), request, user))


def may_see_runs_of(dag_id: str, request: Request, user: GetUserDep) -> bool:
    return _passes(requires_access_dag("GET", DagAccessEntity.TASK_INSTANCE, dag_id), request, user)


def _passes(guard: Callable[[Request, GetUserDep], None], request: Request, user: GetUserDep) -> bool:
    try:
        guard(request, user)
    except HTTPException:
        return False
    return True


def login_address(request: Request) -> str:
    """Airflow's own route leads to any auth manager's login, and checks the address to come back to."""
    airflow_root = request.scope["root_path"].rpartition("/")[0]
    return f"{airflow_root}/api/v2/auth/login?{urlencode({'next': LiveSite(request).here()})}"


def same_origin(request: Request) -> None:
    """The login cookie is also sent with posts from another port or subdomain, so it proves too little."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        allowed = headers["sec-fetch-site"] == "same-origin"
    elif "origin" in headers:  # Over plain HTTP, browsers send only this.
        own = (headers.get("host"), urlsplit(conf.get("api", "base_url", fallback="") or "").netloc)
        allowed = (headers["origin"].partition("://")[2] or "null") in own
    else:  # No other site can make a browser send a token.
        allowed = headers.get("authorization", "").lower().startswith("bearer ")
    if not allowed:
        raise HTTPException(403, "Decisions can be posted only from this page, or with a bearer token.")
