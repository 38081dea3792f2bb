"""What `make run` and `make ui` start."""

import json
import re
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.samples.trtllm import Bench
from tests.servers import Api, free_port, listens, wait_for
from tests.support import REPOSITORY, write

pytestmark = pytest.mark.full

LOCAL = [sys.executable, "-m", "benchtrail.airflow.local"]


@pytest.fixture
def checkout(tmp_path, scratch):
    (tmp_path / "dags").symlink_to(REPOSITORY / "dags")
    write(scratch / "chat.log", Bench(seconds=50).log())
    return tmp_path


def test_run_shows_results_and_a_second_run_adds_nothing(checkout):
    write(checkout / "scratch/torn.json", '{"engine": {')
    first, second = (subprocess.check_output([*LOCAL, "run", "scratch"], cwd=checkout, text=True) for _ in range(2))
    assert re.search(r"chat +2,560 ", first)
    assert "unreadable 'torn.json'" in second
    assert ("1 new run" in first, "0 new runs" in second) == (True, True)
    record = json.loads((checkout / re.search(r"JSONL: +(\S+)", second)[1]).read_text())
    assert record["source"]["dag"] == "benchtrail_ingest"


def test_ui_schedules_listens_on_loopback_only_and_leaves_nothing_running(checkout):
    port = free_port()
    command = [*LOCAL, "ui", "scratch", "--port", str(port)]
    with subprocess.Popen(command, cwd=checkout, stdout=subprocess.PIPE, text=True) as ui:

        def started(component):
            with suppress(psutil.NoSuchProcess):
                return any(component in " ".join(child.cmdline()) for child in psutil.Process(ui.pid).children())

        try:
            wait_for(lambda: started("scheduler"), pause=0.05)
            assert listens(port)
            password = next(line for line in ui.stdout if "password" in line).split()[-1]
            api = Api(f"http://127.0.0.1:{port}", password)
            scheduled = wait_for(lambda: api.runs("benchtrail_ingest"))[0]
            assert (scheduled["run_type"], api.outcome(scheduled)) == ("scheduled", "success")
            by_hand = api.trigger("benchtrail_ingest")
            assert (api.outcome(by_hand), api.result(by_hand, "totals")["unchanged"]) == ("success", 1)
            family = {process.pid: process for process in psutil.Process(ui.pid).children(recursive=True)}
            listening = {c.laddr for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in family}
            assert listening == {("127.0.0.1", port)}
        finally:
            ui.send_signal(signal.SIGINT)
    assert ui.returncode == 0
    assert [p for p in family.values() if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
