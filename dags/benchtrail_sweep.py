"""Runs every point of a matrix each night, and ingests the results. A point that wrote nothing is red.

It starts paused, since it writes made-up results into the scratch directory. Put your own command and matrix in.
"""

import sys
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from benchtrail.airflow.operators import IngestBenchmarksOperator, RunBenchmarkOperator

COMMAND = [sys.executable, str(Path(__file__).with_name("made_up_benchmark.py"))]
MATRIX = {"concurrency": [8, 64], "dtype": ["bf16", "fp8"]}
FOLDER = "made-up-sweep"

POINTS = [dict(zip(MATRIX, values, strict=True)) for values in product(*MATRIX.values())]

with DAG(
    "benchtrail_sweep",
    doc_md=__doc__,
    schedule="0 1 * * *",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    max_active_runs=1,
    is_paused_upon_creation=True,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=1)},
    tags={"benchtrail"},
):
    # Add queue="gpu", and a pool with one slot for each machine: two benchmarks on one machine slow each other.
    points = RunBenchmarkOperator.partial(
        task_id="point", command=COMMAND, time_limit="30m", map_index_template="{{ task.subfolder }}"
    ).expand_kwargs(
        [
            {
                "subfolder": f"{FOLDER}/" + "-".join(f"{key}_{value}" for key, value in point.items()),
                "labels": point,
                "variables": {key.upper(): value for key, value in point.items()},
            }
            for point in POINTS
        ]
    )
    points >> IngestBenchmarksOperator(task_id="ingest", subfolder=FOLDER, trigger_rule="all_done")
    # A DAG run takes its colour from its last tasks, and the ingest succeeds whatever the points did.
    points >> EmptyOperator(task_id="every_point_ran")
