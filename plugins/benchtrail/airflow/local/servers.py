"""Starts Airflow's components on loopback, and ends every process that they have started."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import psutil

from benchtrail.airflow.local.workspace import Workspace
from benchtrail.errors import BenchtrailError

# Not `airflow standalone`: its log servers listen on every interface, and SIGTERM orphans its children.
COMPONENTS = (
    ("api-server",),
    ("scheduler", "--skip-serve-logs"),
    ("dag-processor",),
    ("triggerer", "--skip-serve-logs"),
)
_START_SECONDS = 300


@contextmanager
def running(workspace: Workspace) -> Iterator[Sequence["subprocess.Popen[bytes]"]]:
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", workspace.port)) == 0:
            raise BenchtrailError(f"port {workspace.port} is in use: choose another, as in `make ui PORT=8081`")
    processes: list[subprocess.Popen[bytes]] = []
    try:
        processes.append(workspace.start(*COMPONENTS[0], own_session=True))
        _wait_for(["metadatabase"], workspace, processes)  # A task that cannot reach the API server fails.
        for arguments in COMPONENTS[1:]:
            processes.append(workspace.start(*arguments, own_session=True))
        _wait_for(["scheduler", "dag_processor", "triggerer"], workspace, processes)
        yield processes
    finally:
        stop(processes)


def check_alive(workspace: Workspace, processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    for (command, *_), process in zip(COMPONENTS, processes, strict=False):
        if process.poll() is not None:
            raise BenchtrailError(f"Airflow's {command} has stopped: see {workspace.log_of(command)}")


def stop(processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    family: list[psutil.Process] = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            family += [parent, *parent.children(recursive=True)]
        process.terminate()
    try:
        psutil.wait_procs(family, timeout=8)
    finally:  # also on a second Ctrl-C
        for member in family:
            with suppress(psutil.NoSuchProcess):
                for straggler in (*member.children(recursive=True), member):
                    straggler.kill()
        for process in processes:
            process.wait()


def _wait_for(parts: Sequence[str], workspace: Workspace, processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not _are_healthy(parts, workspace):
        check_alive(workspace, processes)
        if time.monotonic() > deadline:
            raise BenchtrailError(f"Airflow did not come up: see the logs in {workspace.home}")
        time.sleep(0.5)


def _are_healthy(parts: Sequence[str], workspace: Workspace) -> bool:
    try:
        address = f"{workspace.environment['AIRFLOW__API__BASE_URL'].rstrip('/')}/api/v2/monitor/health"
        with build_opener(ProxyHandler({})).open(address, timeout=5) as answer:
            health = json.load(answer)
    except OSError:
        return False
    return all(health[part]["status"] == "healthy" for part in parts)
