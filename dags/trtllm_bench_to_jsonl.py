"""Converts the TensorRT-LLM logs in the scratch directory to one JSONL file for XLML, with no store."""

from datetime import datetime

from airflow.sdk import DAG

from benchtrail.airflow.operators import TrtllmBenchToJsonlOperator

with DAG(
    "trtllm_bench_to_jsonl",
    doc_md=__doc__,
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    tags={"benchtrail"},
):
    TrtllmBenchToJsonlOperator(task_id="convert", pattern="*.txt", format="xlml")
