"""benchtrail's operators."""

from benchtrail.airflow.operators.check import RegressionCheckOperator
from benchtrail.airflow.operators.export import ExportRecordsOperator
from benchtrail.airflow.operators.ingest import IngestBenchmarksOperator, TrtllmBenchToJsonlOperator

__all__ = [
    "ExportRecordsOperator",
    "IngestBenchmarksOperator",
    "RegressionCheckOperator",
    "TrtllmBenchToJsonlOperator",
]
