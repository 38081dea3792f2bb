"""Adds the new benchmark results in the scratch directory to the history, and exports them as JSONL."""

from datetime import datetime, timedelta

from airflow.sdk import DAG, Param

from benchtrail.airflow.operators import (
    ExportRecordsOperator,
    IngestBenchmarksOperator,
    MergeTalliesOperator,
    PlanIngestOperator,
)

with DAG(
    "benchtrail_ingest",
    doc_md=__doc__,
    schedule="@hourly",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=1)},
    tags={"benchtrail"},
    params={
        "subfolder": Param(
            None,
            type=["null", "string"],
            title="Sub-folder",
            description="Scan only this folder of the scratch directory.",
        ),
        "pattern": Param(
            None,
            type=["null", "string"],
            title="File pattern",
            description="Read only such files, as in *.log",
        ),
        "labels": Param(
            None,
            type=["null", "array"],
            items={"type": "string"},
            title="Labels",
            description=(
                "One KEY=VALUE a line, added to new runs only. A label that says what was run, such as gpu or site,"
                " starts new series. A version, commit, driver, host, date or job number does not."
            ),
        ),
        "reread": Param(
            False,
            type="boolean",
            title="Reread",
            description="Read unchanged files again, as after an upgrade. Stored runs keep their labels.",
        ),
    },
):
    scan = {
        "subfolder": "{{ params.subfolder or '' }}",
        "pattern": "{{ params.pattern or '' }}",
        "labels": "{{ (params.labels or []) | join('\n') }}",
        "reread": "{{ params.reread }}",
    }
    # A large scan is split among the workers; a small one is a single task.
    plan = PlanIngestOperator(task_id="plan", **scan)
    ingest = IngestBenchmarksOperator.partial(task_id="ingest", outlets=[], **scan).expand(shard=plan.output)
    MergeTalliesOperator(task_id="totals", tallies=ingest.output)
    # What the other shards stored belongs to this run even if one failed, and no later run would export it.
    # As a teardown, the export runs whatever became of them, but not if there was no plan.
    ingest >> ExportRecordsOperator(task_id="export").as_teardown(setups=plan, on_failure_fail_dagrun=True)
