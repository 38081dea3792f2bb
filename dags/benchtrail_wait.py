"""Start this when you launch benchmarks: it waits until a run has ended, and ingests it without waiting for the hour.

To watch scratch all the time, set `schedule="@continuous"`.
"""

from datetime import timedelta

from airflow.sdk import DAG

from benchtrail.airflow.operators import ExportRecordsOperator, IngestBenchmarksOperator
from benchtrail.airflow.sensors import NewResultsSensor

with DAG("benchtrail_wait", doc_md=__doc__, schedule=None, max_active_runs=1, tags={"benchtrail"}):
    wait = NewResultsSensor(task_id="wait", poke_interval=15, timeout=timedelta(hours=12))
    wait >> IngestBenchmarksOperator(task_id="ingest", retries=2) >> ExportRecordsOperator(task_id="export", retries=2)
