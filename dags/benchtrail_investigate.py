"""Finds the revision behind each new incident, or behind the one that the form names, and attaches it to the incident.

It starts paused, since its benchmark and versions are made up. Put your own in.
"""

import sys
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, Param, task

from benchtrail.airflow.assets import HISTORY
from benchtrail.airflow.operators import AbOperator, BisectOperator, FindIncidentsOperator

COMMAND = [sys.executable, str(Path(__file__).with_name("made_up_benchmark.py"))]
# For commits, give both operators git="/path/to/a/clone" in place of a list.
VERSIONS = [*(f"0.20.{patch}" for patch in range(10)), "0.21.0"]

with DAG(
    "benchtrail_investigate",
    doc_md=__doc__,
    schedule=[HISTORY],
    max_active_runs=1,
    max_active_tasks=1,  # Two benchmarks on one machine slow each other.
    is_paused_upon_creation=True,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=1)},
    tags={"benchtrail"},
    params={
        "incident": Param(
            None,
            type=["null", "string"],
            pattern="^[0-9a-f]{6,32}$",
            title="Incident",
            description="The id of an open incident. Leave it empty for all that are new.",
        ),
    },
):
    incidents = FindIncidentsOperator(task_id="incidents", incident="{{ params.incident or '' }}")
    # It confirms that the ends differ, searches between them, and attaches the outcome.
    bisect = BisectOperator.partial(task_id="bisect", command=COMMAND, revisions=VERSIONS, time_limit="30m").expand(
        incident=incidents.output
    )

    @task
    def culprits(outcomes):
        found = [outcome for outcome in outcomes if outcome["verdict"] == "found"]
        return [
            {"base": one["last_good"], "candidate": one["first_bad"], "variables": one["variables"]} for one in found
        ]

    # New runs of the culprit against the revision before it: a table of every headline metric, for its author.
    AbOperator.partial(task_id="ab", command=COMMAND, gate=False, time_limit="30m").expand_kwargs(
        culprits(bisect.output)
    )
