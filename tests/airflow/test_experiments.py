"""The sweep and the investigation, with real Airflow."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from benchtrail import Benchmarks
from benchtrail.airflow.local.servers import running
from benchtrail.airflow.local.workspace import Workspace
from tests.experiments.conftest import MadeUp
from tests.servers import Api, free_port, wait_for
from tests.support import REPOSITORY, copy_of_examples, write

pytestmark = pytest.mark.full

RESUMING = """
from datetime import timedelta
from airflow.sdk import DAG
from benchtrail.airflow.operators import BisectOperator

with DAG("resuming"):
    BisectOperator(
        task_id="bisect",
        command={command!r},
        revisions=["r0", "r1", "r2", "r3"],
        variables={{"HANG_AT": "3"}},
        retries=1,
        retry_delay=timedelta(seconds=1),
    )
"""


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiments")
    (dags := folder / "dags").mkdir()
    for name in ("benchtrail_sweep.py", "benchtrail_investigate.py", "made_up_benchmark.py"):
        write(dags / name, (REPOSITORY / "dags" / name).read_text().replace("minutes=1", "seconds=1"))
    # One point of the sweep exits 0 and writes nothing.
    stand_in = dags / "made_up_benchmark.py"
    stand_in.write_text(
        "import os\n(os.getenv('CONCURRENCY'), os.getenv('DTYPE')) == ('8', 'fp8') and exit()\n" + stand_in.read_text()
    )
    made_up = MadeUp(folder / "made-up")
    write(dags / "resuming.py", RESUMING.format(command=made_up({"r0": 10, "r1": 10, "*": 12})))
    workspace = Workspace(folder, copy_of_examples(folder / "scratch"), dags, free_port())
    workspace.prepare()
    Benchmarks(workspace.store).ingest(folder / "scratch")
    with running(workspace):
        yield Api(workspace.url, workspace.passwords["admin"]), Benchmarks(workspace.store), made_up


def unpause(api, dag):
    api.runs(dag)
    api.client.patch(f"/api/v2/dags/{dag}", json={"is_paused": False}).raise_for_status()


def test_a_sweep_is_red_for_a_silent_point_and_its_ingest_starts_the_investigation(scheduler):
    api, benchmarks, _ = scheduler
    (slowdown,) = benchmarks.check().incidents
    unpause(api, "benchtrail_investigate")
    unpause(api, "benchtrail_sweep")
    (sweep,) = wait_for(lambda: api.runs("benchtrail_sweep"))
    assert api.outcome(sweep) == "failed"
    failed = [task["rendered_map_index"] for task in api.tasks(sweep) if task["state"] == "failed"]
    assert failed == ["made-up-sweep/concurrency_8-dtype_fp8"]
    assert any("wrote no result" in one.title for one in benchmarks.check("name=made-up-sweep/*").incidents)

    (investigation,) = wait_for(lambda: api.runs("benchtrail_investigate"))
    assert (api.outcome(investigation), api.states(investigation)["ab"]) == ("success", "success")
    assert benchmarks.incident(slowdown.id).outcome.first_bad == "0.20.6"
    assert "first bad</b>" in api.client.get("/benchtrail/incident", params={"id": slowdown.id}).text
    (table,) = Path(benchmarks.store.path).with_name("output").rglob("*.md")
    assert table.read_text().startswith("**Fail**")

    by_form = api.trigger("benchtrail_investigate", incident="0123456789ab")
    assert (api.outcome(by_form), api.states(by_form)["incidents"]) == ("failed", "failed")


def test_a_retry_after_a_killed_worker_goes_on_from_the_finished_trials(scheduler):
    api, _, made_up = scheduler
    run = api.trigger("resuming")
    command, child = wait_for(lambda: made_up.pids, 90)
    os.kill(psutil.Process(command).ppid(), signal.SIGKILL)
    assert api.outcome(run) == "success"
    outcome = api.result(run, "bisect")
    assert (outcome["first_bad"], len(made_up.calls)) == ("r2", outcome["runs"] + 1)
    assert not any(psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie" for pid in (command, child))
