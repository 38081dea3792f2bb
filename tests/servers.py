"""Real servers on loopback, each ended with the test that started it."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from glob import glob
from tempfile import TemporaryDirectory

import httpx
from upath import UPath

from benchtrail.airflow.local.servers import stop


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *glob("/usr/lib/postgresql/*/bin")]))
    assert found, f"{name} is not installed: see docs/development.md"
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=300, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return result


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, log=os.devnull, **options):
    with open(log, "ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        wait_for(lambda: process.poll() is not None or listens(port), pause=0.1)
        assert process.poll() is None, f"{command[0]} has stopped: see {log}"
        yield process
    finally:
        stop([process])


@contextmanager
def postgres(password):
    port, user = free_port(), {"user": "nobody"} if os.geteuid() == 0 else {}
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)
        with open(f"{folder}/password", "w") as file:
            file.write(password)
        options = {"cwd": folder, **user}
        create = ["-D", "data", "-U", "airflow", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8"]
        subprocess.run([program("initdb"), *create], check=True, capture_output=True, **options)
        single = [program("postgres"), "--single", "-D", "data", "postgres"]
        subprocess.run(single, input=b"CREATE DATABASE airflow\n", check=True, capture_output=True, **options)
        with serving(
            [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""], port, **options
        ):
            yield port


@contextmanager
def redis(password):
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", password, "--save", ""]
    with serving([program("redis-server"), *options], port):
        yield port


class ObjectStore:
    """rclone's S3 server. A bucket is a folder below `folder`, to be filled before the server starts."""

    key, secret = "made-up-key", "made-up-secret"

    def __init__(self, folder):
        self.folder, self.log, self.port = folder / "buckets", folder / "s3.log", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (self.folder / "bucket").mkdir(parents=True)

    def bucket(self):
        """The bucket through a client that does not hide an outage behind minutes of retries."""
        settings = {"client_kwargs": {"region_name": "us-east-1"}, "config_kwargs": {"retries": {"max_attempts": 0}}}
        path = UPath("s3://bucket", key=self.key, secret=self.secret, endpoint_url=self.url, **settings)
        path.fs.retries = 1
        return path

    def running(self):
        options = ["--addr", f"127.0.0.1:{self.port}", "--auth-key", f"{self.key},{self.secret}"]
        command = [program("rclone"), "serve", "s3", self.folder, *options, "--config", ""]
        return serving(command, self.port, self.log)


class Api:
    """Airflow's REST API."""

    def __init__(self, url, password, user="admin"):
        self.client = httpx.Client(base_url=url, timeout=60, trust_env=False)
        login = self.client.post("/auth/token", json={"username": user, "password": password})
        self.client.headers["Authorization"] = f"Bearer {login.raise_for_status().json()['access_token']}"

    def get(self, path):
        return self.client.get(f"/api/v2/{path}").raise_for_status().json()

    def runs(self, dag):
        wait_for(lambda: self.client.get(f"/api/v2/dags/{dag}").is_success)
        return self.get(f"dags/{dag}/dagRuns")["dag_runs"]

    def trigger(self, dag, **conf):
        """Start a run with no logical date, as `airflow dags trigger` does."""
        self.runs(dag)
        started = self.client.post(f"/api/v2/dags/{dag}/dagRuns", json={"logical_date": None, "conf": conf})
        return started.raise_for_status().json()

    def _run(self, run):
        return f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}"

    def outcome(self, run):
        return wait_for(lambda: (state := self.get(self._run(run))["state"]) in ("success", "failed") and state, 600)

    def tasks(self, run):
        return self.get(f"{self._run(run)}/taskInstances")["task_instances"]

    def states(self, run):
        return {task["task_id"]: task["state"] for task in self.tasks(run)}

    def result(self, run, task):
        return self.get(f"{self._run(run)}/taskInstances/{task}/xcomEntries/return_value?deserialize=true")["value"]
