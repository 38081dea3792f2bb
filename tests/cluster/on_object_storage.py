"""A DAG for the tests, with scratch, store and output behind an Airflow connection."""

from airflow.sdk import DAG

from benchtrail.airflow.operators import ExportRecordsOperator, IngestBenchmarksOperator
from benchtrail.airflow.sensors import NewResultsSensor

places = {
    "scratch": "s3://bucket/scratch",
    "scratch_conn_id": "s3",
    "store": "s3://bucket/store",
    "store_conn_id": "s3",
}

with DAG("on_object_storage", schedule=None, default_args=places):
    wait = NewResultsSensor(task_id="wait", poke_interval=1, quiet_seconds=0)
    export = ExportRecordsOperator(task_id="export", output_path="s3://bucket/out.jsonl", output_conn_id="s3")
    wait >> IngestBenchmarksOperator(task_id="ingest", outlets=[]) >> export
