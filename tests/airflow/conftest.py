import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from benchtrail.airflow.local.workspace import Workspace
from benchtrail.errors import BenchtrailError
from tests.support import REPOSITORY


class DagRunner(Workspace):
    """Real Airflow on SQLite, with no server. A DAG run takes about ten seconds."""

    def run(self, dag_id, **conf):
        """Run a DAG, and return each task's state and XCom as {task_id: (state, value)}."""
        try:
            self.airflow("dags", "test", dag_id, "--conf", json.dumps(conf))
            self.failure = None
        except BenchtrailError as error:
            self.failure = str(error)
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            xcom = "(SELECT * FROM xcom WHERE key = 'return_value') USING (dag_id, run_id, task_id, map_index)"
            if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'xcom_v2'").fetchone():  # from Airflow 3.4
                xcom = "xcom_v2 ON task_instance_id = task_instance.id AND key = 'return_value'"
            rows = database.execute(
                f"""SELECT task_id, state, value FROM task_instance LEFT JOIN {xcom}
                WHERE dag_id = ?1 AND run_id = (SELECT run_id FROM dag_run WHERE dag_id = ?1 ORDER BY id DESC)""",
                [dag_id],
            )
            tasks = {
                task: (state, json.loads(value) if isinstance(value, str) else value) for task, state, value in rows
            }
        assert tasks, self.log_of("dags").read_text()
        return tasks


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("migrated")
    workspace = Workspace(folder, folder, REPOSITORY / "dags")
    workspace.prepare()
    return workspace.home


@pytest.fixture
def airflow(tmp_path, scratch, migrated_home):
    """Airflow with the example DAGs, set to the `scratch` and `store` fixtures."""
    runner = DagRunner(tmp_path, scratch, REPOSITORY / "dags")
    runner.home.mkdir()
    for name in ("airflow.db", "simple_auth_manager_passwords.json.generated"):
        shutil.copy(migrated_home / name, runner.home)
    return runner
