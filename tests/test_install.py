"""The package as users install it: into a fresh environment, away from the checkout."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.servers import Api, free_port, wait_for
from tests.support import REPOSITORY, copy_of_examples

pytestmark = pytest.mark.full


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_runs_the_main_job_and_serves_the_page(tmp_path, source):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    requirement, python = f"git+file://{REPOSITORY}", tmp_path / "environment/bin/python"
    if source == "wheel":
        run(sys.executable, "-m", "uv", "build", "--quiet", "--wheel", "--out-dir", ".", _copy_of_checkout(tmp_path))
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "uv", "venv", "--quiet", "--python", sys.executable, "environment")
    run(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode", "-p", python, requirement)
    shutil.copytree(REPOSITORY / "dags", tmp_path / "dags")
    copy_of_examples(tmp_path / "examples/scratch")

    port = free_port()
    command = [python, "-m", "benchtrail.airflow.local", "ui", "examples/scratch", "--port", str(port)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as ui:
        try:
            api = Api(f"http://127.0.0.1:{port}", next(line for line in ui.stdout if "password" in line).split()[-1])
            assert api.outcome(wait_for(lambda: api.runs("benchtrail_ingest"))[0]) == "success"
            assert "nightly/chat" in api.client.get("/benchtrail/").raise_for_status().text
        finally:
            ui.terminate()
    exported = run(python.with_name("benchtrail"), "export", "--store", ".var/examples/store", "--where=name=nightly/*")
    assert len([json.loads(line) for line in exported.splitlines()]) == 40


def _copy_of_checkout(folder):
    """A build leaves files behind."""
    shutil.copytree(REPOSITORY / "plugins", folder / "source/plugins")
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, folder / "source")
    return folder / "source"
