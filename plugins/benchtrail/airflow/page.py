"""The Benchmarks page as Airflow's API server mounts it: one configured store, behind Airflow's login."""

from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from fastapi import Request
from sqlalchemy import select

from benchtrail.airflow.security import login_address, may_see_runs_of, same_origin, visitor
from benchtrail.airflow.settings import setting, store_of
from benchtrail.web.server import create_app
from benchtrail.web.views.added import DagRunState

_STORING = {"IngestBenchmarksOperator", "MergeTuningResultsOperator", "OnnxBenchmarkOperator"}


def dag_run(request: Request, user: GetUserDep, run: str, dag: str = "") -> DagRunState | None:
    if not dag or not may_see_runs_of(dag, request, user):
        return None
    with create_session() as session:
        if not (found := session.scalar(select(DagRun).filter_by(dag_id=dag, run_id=run))):
            return None
        tasks = found.get_task_instances(session=session)
        return DagRunState(
            is_under_way=found.state in ("queued", "running"),
            failed_tasks=sorted({task.task_id for task in tasks if task.state == "failed"}),
            can_store=any(task.operator in _STORING for task in tasks),
        )


app = create_app(store_of, visitor, same_origin, setting=setting, dag_run=dag_run, login=login_address)
