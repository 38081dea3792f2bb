"""benchtrail's operators."""

from benchtrail.airflow.operators.check import RegressionCheckOperator
from benchtrail.airflow.operators.experiments import (
    AbOperator,
    BisectOperator,
    FindIncidentsOperator,
    RunBenchmarkOperator,
)
from benchtrail.airflow.operators.ingest import IngestBenchmarksOperator, TrtllmBenchToJsonlOperator
from benchtrail.airflow.operators.outputs import (
    BenchmarkReportOperator,
    ExportRecordsOperator,
    SummarizeMetricsOperator,
)
from benchtrail.airflow.operators.shards import MergeTalliesOperator, PlanIngestOperator
from benchtrail.airflow.operators.tuning import (
    DiffTuningResultsOperator,
    EmbedTuningResultsOperator,
    ExtractTuningResultsOperator,
    MergeTuningResultsOperator,
    OnnxBenchmarkOperator,
)
from benchtrail.airflow.operators.tuning_jobs import FindTuningJobsOperator, FinishTuningJobOperator
from benchtrail.airflow.operators.warehouse import LoadWarehouseOperator

__all__ = [
    "AbOperator",
    "BenchmarkReportOperator",
    "BisectOperator",
    "DiffTuningResultsOperator",
    "EmbedTuningResultsOperator",
    "ExportRecordsOperator",
    "ExtractTuningResultsOperator",
    "FindIncidentsOperator",
    "FindTuningJobsOperator",
    "FinishTuningJobOperator",
    "IngestBenchmarksOperator",
    "LoadWarehouseOperator",
    "MergeTalliesOperator",
    "MergeTuningResultsOperator",
    "OnnxBenchmarkOperator",
    "PlanIngestOperator",
    "RegressionCheckOperator",
    "RunBenchmarkOperator",
    "SummarizeMetricsOperator",
    "TrtllmBenchToJsonlOperator",
]
