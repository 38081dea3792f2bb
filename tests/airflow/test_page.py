"""The page in a real Airflow, served under a `base_url` prefix."""

import csv
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

from benchtrail.airflow.local.servers import running
from benchtrail.airflow.local.workspace import Workspace
from benchtrail.store import Store
from benchtrail.web.server import create_app
from tests.browser import browser_tab
from tests.servers import free_port, wait_for
from tests.support import REPOSITORY, copy_of_examples
from tests.web.made_up import id_of, night

pytestmark = pytest.mark.full
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (dags := folder / "dags").mkdir()
    shutil.copy(REPOSITORY / "dags" / "benchtrail_check.py", dags)
    # With its schedule, the DAG would have run before anyone had triggered it.
    ingest = (REPOSITORY / "dags" / "benchtrail_ingest.py").read_text()
    assert '"@hourly"' in ingest
    (dags / "benchtrail_ingest.py").write_text(ingest.replace('"@hourly"', "None"))
    workspace = Workspace(folder, copy_of_examples(folder / "scratch"), dags, free_port())
    workspace.base = workspace.environment["AIRFLOW__API__BASE_URL"] = f"{workspace.url}/af/"
    workspace.environment["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"] = f"{workspace.base}execution/"
    workspace.prepare()
    with running(workspace):
        yield workspace


def client(server, user=None, cookie=False):
    session = httpx.Client(base_url=server.base, timeout=60, trust_env=False)
    if user:
        answer = session.post("auth/token", json={"username": user, "password": server.passwords[user]})
        token = answer.json()["access_token"]
        session.headers.update({"Cookie": f"_token={token}"} if cookie else {"Authorization": f"Bearer {token}"})
    return session


def ended_run(tab, api, dag_id):
    for _ in range(240):
        runs = api.get(f"api/v2/dags/{dag_id}/dagRuns").json().get("dag_runs")
        if runs and runs[0]["state"] in ("success", "failed"):
            return runs[0]
        tab.wait_for_timeout(500)
    pytest.fail(f"{dag_id} has not ended")


def test_from_the_trigger_form_to_an_accepted_regression(server):
    api = client(server, "admin")
    with browser_tab(server.url) as tab:
        tab.goto(shared := f"{server.base}benchtrail/?q=tp%3D2&verdict=stable")
        tab.locator("[name=username]").fill("admin")
        tab.locator("[name=password]").fill(server.passwords["admin"])
        tab.keyboard.press("Enter")
        tab.wait_for_url(shared)
        tab.faults.clear()  # Airflow's own login screen is not under test.
        tab.goto(server.base)
        tab.get_by_role("link", name="Benchmarks").click()
        page = tab.frame_locator("iframe")
        expect(page.get_by_role("heading")).to_have_text("No results yet")

        while api.get("api/v2/dags").json()["total_entries"] < 2:
            tab.wait_for_timeout(500)
        tab.goto(f"{server.base}dags/benchtrail_ingest")
        waiting = tab.context.browser.new_context(storage_state=tab.context.storage_state()).new_page()
        waiting.goto(f"{server.base}benchtrail/")
        tab.get_by_role("button", name="Trigger").first.click()
        tab.locator("#element_subfolder").fill("nightly")
        tab.locator("#element_subfolder").blur()
        tab.locator("#element_labels").fill("site=eu\n")
        tab.locator("#element_labels").blur()
        tab.get_by_role("dialog").get_by_role("button", name="Trigger").click()
        (begun,) = wait_for(lambda: api.get("api/v2/dags/benchtrail_ingest/dagRuns").json()["dag_runs"], pause=0.1)
        tab.goto(f"{server.base}benchtrail/added?dag=benchtrail_ingest&run={quote(begun['dag_run_id'])}")
        expect(tab.get_by_role("status").first).to_contain_text("under way")
        expect(tab.get_by_role("status")).to_have_count(0)
        expect(tab.get_by_text("All below have").locator("..")).to_contain_text("site eu")
        expect(waiting.locator("h1")).to_have_text("1 open incident")
        waiting.close()
        run = ended_run(tab, api, "benchtrail_ingest")
        assert (run["state"], run["conf"]["subfolder"]) == ("success", "nightly")

        task = f"api/v2/dags/benchtrail_ingest/dagRuns/{quote(run['dag_run_id'])}/taskInstances/export"
        links = api.get(f"{task}/links").json()["extra_links"]
        tab.goto(links["Runs added"])
        expect(page.get_by_role("heading")).to_contain_text("40 runs added")

        # The gate fails, the report is written all the same, and the run stays red.
        gate = ended_run(tab, api, "benchtrail_check")
        assert gate["state"] == "failed"
        its_tab = api.get("benchtrail/added", params={"dag": "benchtrail_check", "run": gate["dag_run_id"]})
        assert "This DAG stores no runs" in its_tab.text and "<b>check</b> failed" in its_tab.text
        assert "Regression since 2026-06-15" in (server.output / "benchtrail_check" / "report.html").read_text()

        task = f"api/v2/dags/benchtrail_check/dagRuns/{quote(gate['dag_run_id'])}/taskInstances/check"
        tab.goto(api.get(f"{task}/links").json()["extra_links"]["Incident"])
        expect(tab.locator("h1")).to_contain_text("nightly/chat")

        tab.goto(links["Benchmarks"])
        card = page.locator(".finding")
        expect(card).to_contain_text("version 0.20.0 → 0.21.0")
        expect(page.locator("html")).to_have_attribute("data-theme", "light")
        tab.emulate_media(color_scheme="dark")
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        card.get_by_role("link", name="nightly/chat").click()
        expect(page.locator("h1")).to_contain_text("nightly/chat")
        page.get_by_role("link", name="nightly/chat", exact=True).click()
        expect(page.get_by_role("heading", name="Regression since")).to_be_visible()
        page.get_by_label("Reason to accept").fill("The new kernels are exact")
        page.get_by_role("button", name="Accept").dblclick()
        expect(page.locator("div.accepted")).to_contain_text("Accepted by admin")
        (made,) = Store(server.store).decisions()
        assert (made.action, made.user, made.reason) == ("accept", "admin", "The new kernels are exact")

        page.get_by_text("Download", exact=True).click()
        if "allow-downloads" not in tab.locator("iframe").get_attribute("sandbox"):
            expect(page.get_by_text("Before 3.4")).to_be_visible()
            page.get_by_text("Share", exact=True).click()
            tab.goto(page.get_by_label("The address of this view").input_value())
            (page := tab).get_by_text("Download", exact=True).click()
        with tab.expect_download() as download:
            page.get_by_role("link", name="csv", exact=True).click()
        rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert [row["name"] for row in rows] == ["nightly/chat"] * 20

        tab.reload()  # The address bar has followed the frame.
        expect(page.locator("div.accepted")).to_contain_text("The new kernels are exact")

        page.get_by_role("button", name="Take back").click()
        expect(page.get_by_role("status")).to_contain_text("taken back")
        tab.evaluate("history.back()")
        expect(page.get_by_role("status")).to_have_count(0)
        expect(page.get_by_label("Reason to accept")).to_be_visible()


def every_route():
    """Asked of the app, so that a new route cannot be forgotten."""
    paths = create_app(Store, lambda: None, lambda: None).openapi()["paths"]
    routes = [(method.upper(), f"benchtrail{path}") for path, methods in paths.items() for method in methods]
    assert len(routes) >= 11
    return routes


@pytest.fixture
def run_fields(server):
    """A run to decide on, whether or not the DAG has run."""
    run = night("extra", 0, 100, time=datetime.now(UTC))
    Store(server.store).add([run])
    return {"series": id_of("extra"), "id": run.id, "reason": "a test"}


def test_anonymous_gets_nothing_and_a_viewer_cannot_write(server, run_fields):
    anonymous, viewer = client(server), client(server, "viewer")
    before = Store(server.store).listing().version
    wait_for(lambda: viewer.get("benchtrail/").status_code == 200)
    for method, path in every_route():
        query = run_fields | {"format": "csv", "run": "none"}
        query |= {"id": run_fields["series"]} if path.endswith("/series") else {}
        refused = anonymous.request(method, path, params=query, data=run_fields)
        assert refused.status_code == 401 and "extra" not in refused.text.partition("</head>")[2], path
        answer = viewer.request(method, path, params=query, data=run_fields)
        allowed = (404,) if path.endswith("/incident") else (200, 202)  # No incident has a run's id.
        assert answer.status_code in (allowed if method == "GET" else (403,)), path
        assert 'method="post"' not in answer.text
    for path in ("docs", "openapi.json"):
        assert anonymous.get(f"benchtrail/{path}").status_code == 404
    assert Store(server.store).listing().version == before


def test_a_login_cookie_alone_cannot_post(server, run_fields):
    admin, before = client(server, "admin", cookie=True), Store(server.store).listing().version
    other_port = f"http://127.0.0.1:{server.port + 1}"
    for headers in ({}, {"Origin": other_port}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert admin.post("benchtrail/exclude", data=run_fields, headers=headers).status_code == 403, headers
    assert Store(server.store).listing().version == before
    answer = admin.post("benchtrail/exclude", data=run_fields, headers={"Origin": server.url})
    assert answer.status_code == 303 and answer.headers["location"].startswith("/af/benchtrail/run?")


def test_a_broken_store_does_not_stop_the_api_server(server, run_fields):
    admin = client(server, "admin")
    (broken := server.store / "decisions" / "zz.jsonl").parent.mkdir(exist_ok=True)
    broken.write_text("{cut")
    try:
        answer = admin.get("benchtrail/")
        assert answer.status_code == 503 and "zz.jsonl, line 1, is damaged" in answer.text
        assert admin.get("api/v2/dags").status_code == 200
    finally:
        broken.unlink()


def test_loading_the_plugin_loads_nothing_of_the_page(server):
    code = """
import json, sys, airflow.plugins_manager
before = set(sys.modules)
import benchtrail.airflow.plugin
print(json.dumps(sorted(set(sys.modules) - before)))"""
    done = subprocess.run([sys.executable, "-c", code], env=server.environment, capture_output=True, check=True)
    loaded = json.loads(done.stdout.splitlines()[-1])
    assert "benchtrail.airflow.plugin" in loaded
    assert not [name for name in loaded if name.startswith(("benchtrail.web", "duckdb", "numpy", "fastapi"))]
