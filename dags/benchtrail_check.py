"""Checks the history after every ingest. It fails once for each new regression, crash or silence."""

from datetime import timedelta

from airflow.sdk import DAG, Param

from benchtrail.airflow.assets import HISTORY
from benchtrail.airflow.operators import BenchmarkReportOperator, RegressionCheckOperator, SummarizeMetricsOperator

with DAG(
    "benchtrail_check",
    doc_md=__doc__,
    schedule=[HISTORY],
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=1)},
    tags={"benchtrail"},
    params={
        "where": Param(
            None,
            type=["null", "array"],
            items={"type": "string"},
            title="Runs",
            description="One condition a line, as in name=nightly/* or tp>=4",
        ),
        "limits": Param(
            None,
            type=["null", "array"],
            items={"type": "string"},
            title="Hard limits",
            description="One a line, as in ttft_p99_ms<=200",
        ),
        "fail_on": Param(
            "new",
            enum=["new", "open", "never"],
            title="Fail on",
            description="Incidents that no other run has reported, any open incident, or none.",
        ),
    },
):
    # To be told, add a notifier as on_failure_callback: {{ exception }} is the message.
    check = RegressionCheckOperator(
        task_id="check",
        where="{{ (params.where or []) | join('\n') }}",
        limits="{{ (params.limits or []) | join('\n') }}",
        fail_on="{{ params.fail_on }}",
    )
    # Beside the check, not after it: a regression should not hold the summary back.
    summary = SummarizeMetricsOperator(
        task_id="summary",
        where="{{ (params.where or []) | join('\n') }}",
        period="week",
    )
    # Also beside it: a last task that ran after a failed check would turn the DAG run green.
    report = BenchmarkReportOperator(task_id="report")
