"""The buttons that lead from a task to the Benchmarks page."""

from typing import TYPE_CHECKING
from urllib.parse import quote

from airflow.sdk import BaseOperator, BaseOperatorLink, conf

from benchtrail.airflow import PAGE_ROUTE, RUN_TAB_ROUTE

if TYPE_CHECKING:
    from airflow.sdk.types import TaskInstanceKey


def _address(path: str) -> str:
    return f"{(conf.get('api', 'base_url', fallback='') or '').rstrip('/')}/{path}"


class BenchmarksLink(BaseOperatorLink):
    name = "Benchmarks"

    def get_link(self, operator: BaseOperator, *, ti_key: "TaskInstanceKey") -> str:
        return _address(f"plugin/{PAGE_ROUTE}")


class AddedRunsLink(BaseOperatorLink):
    name = "Runs added"

    def get_link(self, operator: BaseOperator, *, ti_key: "TaskInstanceKey") -> str:
        dag, run = (quote(text, safe="") for text in (ti_key.dag_id, ti_key.run_id))
        return _address(f"dags/{dag}/runs/{run}/plugin/{RUN_TAB_ROUTE}")
