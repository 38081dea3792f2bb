"""A folder that holds one Airflow home, one store and one output directory, and the commands that use it."""

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from benchtrail.errors import BenchtrailError


class Workspace:
    def __init__(self, folder: Path, scratch: Path, dags: Path, port: int = 8080) -> None:
        self.folder, self.port = folder.resolve(), port
        self.home, self.store, self.output = (self.folder / name for name in ("airflow", "store", "output"))
        self.url = f"http://127.0.0.1:{port}"
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "AIRFLOW_HOME": str(self.home),
            # Named outright, so that no setting of a real installation can send these commands to its database.
            "AIRFLOW_CONFIG": str(self.home / "airflow.cfg"),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{self.home / 'airflow.db'}",
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags.resolve()),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__PARALLELISM": "4",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,viewer:viewer",
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__BENCHTRAIL__SCRATCH": str(scratch.resolve()),
            "AIRFLOW__BENCHTRAIL__STORE": str(self.store),
            "AIRFLOW__BENCHTRAIL__OUTPUT": str(self.output),
        }

    @property
    def passwords(self) -> Mapping[str, str]:
        return dict(json.loads((self.home / "simple_auth_manager_passwords.json.generated").read_text()))

    def prepare(self) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        passwords = self.home / "simple_auth_manager_passwords.json.generated"
        if not passwords.exists():
            passwords.write_text(json.dumps({user: secrets.token_urlsafe(12) for user in ("admin", "viewer")}))
        self.airflow("db", "migrate")

    def airflow(self, *arguments: str) -> None:
        """Run an Airflow command to its end. Its output goes to a log, which an error names."""
        with self.start(*arguments) as process:
            if process.wait():
                log = self.log_of(arguments[0])
                causes = [line for line in log.read_text(errors="replace").splitlines() if "FailException: " in line]
                cause = f": {causes[0].partition('FailException: ')[2]}" if causes else ""
                raise BenchtrailError(f"`airflow {' '.join(arguments[:3])}` failed{cause} (see {log})")

    def start(self, *arguments: str, own_session: bool = False) -> "subprocess.Popen[bytes]":
        with self.log_of(arguments[0]).open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "airflow", *arguments],
                env=os.environ | self.environment,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=own_session,
            )

    def log_of(self, command: str) -> Path:
        return self.home / f"{command}.log"
