"""The asset that every successful ingest updates. Schedule a DAG on it to act on new results."""

from airflow.sdk import Asset

HISTORY = Asset("benchtrail_history")
