"""The example DAGs on CeleryExecutor, PostgreSQL and Redis, with two workers."""

import gzip
import json
import os
from contextlib import suppress

import psutil
import pytest

from benchtrail import Store, parse
from benchtrail.store import Selection
from tests.browser import browser_tab
from tests.samples.trtllm import Bench
from tests.servers import Api, free_port, serving, wait_for
from tests.support import write
from tests.web.made_up import id_of, night, nights

pytestmark = pytest.mark.full


def stored_ids(cluster, folder):
    return sorted(record.id for record in Store(cluster.store).records(Selection.parse(f"path={folder}/*")))


def write_logs(folder, count, first):
    for number in range(first, first + count):
        write(folder / f"{number}.log", Bench(seconds=10 + number / 7).log())


@pytest.mark.parametrize("dag", ["benchtrail_ingest", "trtllm_bench_to_jsonl", "benchtrail_tuning"])
def test_dag_runs_on_schedule_and_by_hand(cluster, dag):
    scheduled = wait_for(lambda: cluster.api.runs(dag))[0]
    assert (scheduled["run_type"], cluster.api.outcome(scheduled)) == ("scheduled", "success")
    assert cluster.api.outcome(cluster.api.trigger(dag)) == "success"


def test_ingest_starts_the_check_which_reports_the_regression_once(cluster):
    first = wait_for(lambda: cluster.api.runs("benchtrail_check"))[0]
    assert (first["run_type"], cluster.api.outcome(first)) == ("asset_triggered", "failed")
    assert [task for task, state in cluster.api.states(first).items() if state != "success"] == ["check"]
    assert cluster.api.outcome(cluster.api.trigger("benchtrail_check")) == "success"
    cluster.api.client.patch("/api/v2/dags/benchtrail_check", json={"is_paused": True}).raise_for_status()


def test_large_scan_is_shared_by_both_workers(cluster):
    for attempt in range(4):  # Celery may hand every shard to whichever worker asks first.
        write_logs(cluster.scratch / f"large{attempt}", 1200, first=10_000 + 1200 * attempt)
        run = cluster.api.trigger("benchtrail_ingest", subfolder=f"large{attempt}")
        assert cluster.api.outcome(run) == "success"
        assert cluster.api.result(run, "totals")["added"] == cluster.api.result(run, "export")["records"] == 1200
        shards = [task["id"] for task in cluster.api.tasks(run) if task["task_id"] == "ingest"]
        assert len(shards) == 3
        logs = [(cluster.folder / f"worker{number}.log").read_text() for number in range(2)]
        if all(any(shard in log for shard in shards) for log in logs):
            return
    pytest.fail("one worker took every shard, four times")


def test_sensor_waits_in_the_triggerer_through_a_storage_error(cluster):
    assert cluster.api.outcome(cluster.api.trigger("benchtrail_ingest")) == "success"
    run = cluster.api.trigger("benchtrail_wait")
    wait_for(lambda: cluster.api.states(run)["wait"] == "deferred")
    os.utime(write(cluster.scratch / "late/notes.txt", "started the sweep"), (1e9, 1e9))
    away = cluster.scratch.rename(cluster.folder / "unmounted")
    try:
        wait_for(
            lambda: any("will try again" in log.read_text() for log in cluster.folder.rglob("*.trigger.*.log")), 90
        )
    finally:
        away.rename(cluster.scratch)
    assert cluster.api.states(run)["wait"] == "deferred"
    os.utime(write(cluster.scratch / "late/a.log", Bench(seconds=7).log()), (1e9, 1e9))
    assert (cluster.api.outcome(run), len(stored_ids(cluster, "late"))) == ("success", 1)


def test_object_storage_through_a_connection(cluster, s3):
    connection = {"connection_id": "s3", "conn_type": "aws", "login": s3.key, "password": s3.secret}
    extra = json.dumps({"endpoint_url": s3.url, "region_name": "us-east-1"})
    cluster.api.client.post("/api/v2/connections", json=connection | {"extra": extra}).raise_for_status()
    write(s3.folder / "bucket/scratch/weights.bin", "x")
    with s3.running():
        run = cluster.api.trigger("on_object_storage")
        assert wait_for(lambda: {"deferred", "failed"} & {cluster.api.states(run)["wait"]}) == {"deferred"}
        (s3.bucket() / "scratch/2026-06-02/a.log").write_bytes(Bench().log().encode())
        assert cluster.api.outcome(run) == "success"
    assert json.loads((s3.folder / "bucket/out.jsonl").read_text())["dimensions"]["name"] == "a"


def test_the_page_under_the_fab_auth_manager_with_its_store_on_object_storage(cluster, s3):
    """An API server of its own, as an installation has only one store."""
    port, password = free_port(), "made-up-password"
    home, names = f"http://127.0.0.1:{port}", ["-f", "Made", "-l", "Up", "-e"]
    for role in ("Viewer", "Public"):
        cluster.airflow("users", "create", "-u", role, "-p", password, "-r", role, *names, f"{role}@example.invalid")
    extra = {"endpoint_url": s3.url, "region_name": "us-east-1"}
    environment = cluster.environment("api-server") | {
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": home,
        "AIRFLOW__BENCHTRAIL__STORE": "s3://bucket/store",
        "AIRFLOW__BENCHTRAIL__STORE_CONN_ID": "page_store",
    }
    connection = {"connection_id": "page_store", "conn_type": "aws", "login": s3.key, "password": s3.secret}
    cluster.api.client.post("/api/v2/connections", json=connection | {"extra": json.dumps(extra)}).raise_for_status()
    with s3.running(), serving(["airflow", "api-server"], port, cluster.folder / "page.log", env=environment):
        (store := Store(s3.bucket() / "store")).add(nights())
        admin = Api(home, cluster.services["init"]["environment"]["ADMIN_PASSWORD"]).client
        viewer, stranger = (Api(home, password, user).client for user in ("Viewer", "Public"))
        wait_for(lambda: admin.get("/benchtrail/").raise_for_status().status_code == 200)
        fields = {"id": night("chat", 3, 1).id, "reason": "noisy"}
        for client, reading, writing in ((stranger, 403, 403), (viewer, 200, 403), (admin, 200, 303)):
            assert client.get("/benchtrail/download?format=csv").status_code == reading
            assert client.post("/benchtrail/exclude", data=fields).status_code == writing
        assert [made.reason for made in store.decisions()] == ["noisy"]
        wait_for(lambda: admin.get("/benchtrail/").status_code == 200)
        with browser_tab(home) as tab:
            tab.goto(shared := f"{home}/benchtrail/series?id={id_of('chat')}&metric=tpot_mean_ms")
            tab.locator("[name=username]").fill("Viewer")
            tab.locator("[name=password]").fill(password)
            tab.keyboard.press("Enter")
            tab.wait_for_url(shared)
            tab.faults.clear()  # FAB's own login screen is not under test.
            assert tab.locator("form[method=post]").count() == 0
            tab.get_by_text("Download", exact=True).click()
            with tab.expect_download() as download:
                tab.get_by_role("link", name="jsonl", exact=True).click()
            assert len(download.value.path().read_text().splitlines()) == 19


def test_worker_killed_in_the_middle_of_a_task(cluster):
    folder = cluster.scratch / "killed"
    write_logs(folder, 300, first=5000)
    megabyte = gzip.compress("".join(f"step {n % 997}\n" for n in range(110_000)).encode())
    slow = write(folder / "slow.log.gz", megabyte * 2000 + gzip.compress(Bench(seconds=3).log().encode()))

    def family_reading_it():
        for worker in cluster.workers:
            with suppress(psutil.Error):
                family = [parent := psutil.Process(worker.pid), *parent.children(recursive=True)]
                if any(file.path == str(slow) for member in family for file in member.open_files()):
                    return family
        return None

    run = cluster.api.trigger("benchtrail_ingest", subfolder="killed")
    for member in wait_for(family_reading_it, pause=0.05):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    assert cluster.api.outcome(run) == "success"
    assert [task["try_number"] for task in cluster.api.tasks(run) if task["task_id"] == "ingest"] == [2]
    assert stored_ids(cluster, "killed") == sorted(record.id for record in parse(folder))
    assert cluster.api.result(run, "export")["records"] == 301
