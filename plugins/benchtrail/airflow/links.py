"""The buttons that lead from a task to the Benchmarks page."""

from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from airflow.sdk import BaseOperator, BaseOperatorLink, conf

from benchtrail.airflow import PAGE_ROUTE, RUN_TAB_ROUTE
from benchtrail.model.selection import Selection, items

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


class IncidentLink(BaseOperatorLink):
    """Leads from a red gate to its worst incident, and from a green one to the overview."""

    name = "Incident"
    KEY = "incident_address"

    @staticmethod
    def address(id_: str, selection: Selection, limits: str | Iterable[str] | None, min_change: str) -> str:
        """The gate's options go along, since they may find what the page's own check does not."""
        gate = {"where": "\n".join(map(str, selection.where)), "limits": "\n".join(items(limits))}
        gate |= {"min_change": min_change if min_change != "1%" else ""}
        return _address(f"benchtrail/incident?{urlencode({'id': id_} | {k: v for k, v in gate.items() if v})}")

    def get_link(self, operator: BaseOperator, *, ti_key: "TaskInstanceKey") -> str:
        from airflow.sdk.execution_time.xcom import XCom

        return str(XCom.get_value(ti_key=ti_key, key=self.KEY) or _address(f"plugin/{PAGE_ROUTE}"))
