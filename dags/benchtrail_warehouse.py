"""Keeps tables of runs, metrics and incidents in a SQL database equal to the history.

Add a connection named `benchtrail_warehouse`, then unpause this DAG. Each load also makes up for any that failed.
"""

from datetime import timedelta

from airflow.sdk import DAG

from benchtrail.airflow.assets import HISTORY
from benchtrail.airflow.operators import LoadWarehouseOperator

with DAG(
    "benchtrail_warehouse",
    doc_md=__doc__,
    schedule=[HISTORY],
    is_paused_upon_creation=True,
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=1)},
    tags={"benchtrail"},
):
    LoadWarehouseOperator(task_id="load", conn_id="benchtrail_warehouse")
