"""The services of docker-compose.yaml as plain processes, with its own commands and environment."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchtrail.airflow.local.servers import stop
from tests.servers import Api, ObjectStore, free_port, listens, postgres, program, redis, wait_for
from tests.support import REPOSITORY, copy_of_examples


@pytest.fixture(scope="session")
def compose(tmp_path_factory):
    """Return the checked configuration for some variables, with the secrets that `make .env` writes."""
    folder = tmp_path_factory.mktemp("compose")
    subprocess.run(["make", "-f", REPOSITORY / "Makefile", ".env"], cwd=folder, check=True, capture_output=True)

    def config(env_file=folder / ".env", **variables):
        command = [program("docker-compose"), "--env-file", env_file, "config", "--format", "json"]
        done = subprocess.run(command, cwd=REPOSITORY, env=variables, capture_output=True, text=True, check=True)
        return json.loads(done.stdout)["services"]

    return config


class Cluster:
    def __init__(self, folder, services, stack):
        self.folder, self.services, self._stack = folder, services, stack
        self.scratch, self.store, self.port = folder / "scratch", folder / "data" / "store", free_port()
        database = stack.enter_context(postgres(services["postgres"]["environment"]["POSTGRES_PASSWORD"]))
        broker = stack.enter_context(redis(services["redis"]["command"][-1]))
        self._here = {
            "@postgres:5432": f"@127.0.0.1:{database}",
            "@redis:6379": f"@127.0.0.1:{broker}",
            "api-server:8080": f"127.0.0.1:{self.port}",
            "/opt/airflow": str(folder),
            "/scratch": str(self.scratch),
        }
        self.workers = []

    def environment(self, service):
        def localised(value):
            for there, here in self._here.items():
                if there in value:
                    return value.replace(there, here)
            return value

        return {
            **os.environ,
            **{name: localised(value) for name, value in self.services[service]["environment"].items()},
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "AIRFLOW_HOME": str(self.folder),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__CELERY__WORKER_CONCURRENCY": "1",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "45",
            "AIRFLOW__BENCHTRAIL__FILES_PER_TASK": "400",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self, service, *options, name=None):
        with (self.folder / f"{name or service}.log").open("ab") as log:
            command = ["airflow", *self.services[service]["command"], *options]
            process = subprocess.Popen(command, env=self.environment(service), cwd=self.folder, stdout=log, stderr=log)
        self._stack.callback(stop, [process])
        return process

    def airflow(self, *arguments):
        subprocess.run(["airflow", *arguments], env=self.environment("init"), cwd=self.folder, check=True)

    def add_worker(self):
        name = f"worker{len(self.workers)}"
        options = ["--skip-serve-logs", "-H", f"{name}@localhost", "--pid", self.folder / f"{name}.pid"]
        self.workers.append(self.start("worker", *options, name=name))

    def up(self):
        # Compose prints a literal dollar sign doubled.
        init = [word.replace("$$", "$") for word in self.services["init"]["command"]]
        for _ in range(2):  # It runs on every `docker compose up`.
            done = subprocess.run(init, env=self.environment("init"), cwd=self.folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
        self.start("api-server")
        wait_for(lambda: listens(self.port))
        self.start("dag-processor")
        for service in ("scheduler", "triggerer"):
            self.start(service, "--skip-serve-logs")
        for _ in range(self.services["worker"]["deploy"]["replicas"]):
            self.add_worker()
        self.api = Api(f"http://127.0.0.1:{self.port}", self.services["init"]["environment"]["ADMIN_PASSWORD"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, compose):
    folder = tmp_path_factory.mktemp("cluster")
    shutil.copytree(REPOSITORY / "dags", folder / "dags")
    for dag in (folder / "dags").glob("*.py"):
        # The latest tick still runs at once, but no other comes in the middle of a test and takes its files.
        dag.write_text(re.sub("@hourly|@daily", "@yearly", dag.read_text()))
    shutil.copy(Path(__file__).with_name("on_object_storage.py"), folder / "dags")
    copy_of_examples(folder / "scratch")
    with ExitStack() as stack:
        cluster = Cluster(folder, compose(), stack)
        cluster.up()
        cluster.api.outcome(wait_for(lambda: cluster.api.runs("benchtrail_ingest"))[0])
        yield cluster


@pytest.fixture
def s3(tmp_path):
    return ObjectStore(tmp_path)
