import os
import re
import subprocess

import pytest

from tests.support import REPOSITORY

pytestmark = pytest.mark.full


def test_only_the_ui_is_published_and_only_on_loopback(compose):
    published = [(name, port["host_ip"]) for name, service in compose().items() for port in service.get("ports", ())]
    assert published == [("api-server", "127.0.0.1")]


def test_scratch_is_read_only_and_has_a_store_apart_from_the_examples(compose):
    examples, own = compose()["worker"], compose(SCRATCH="/srv/results", WORKERS="5")["worker"]
    (mount,) = (volume for volume in own["volumes"] if volume["target"] == "/scratch")
    assert (mount["source"], mount["read_only"], own["deploy"]["replicas"]) == ("/srv/results", True, 5)
    assert examples["environment"]["AIRFLOW__BENCHTRAIL__STORE"] != own["environment"]["AIRFLOW__BENCHTRAIL__STORE"]


def test_there_are_no_default_secrets(compose):
    with pytest.raises(subprocess.CalledProcessError) as refused:
        compose(env_file=os.devnull)
    assert "run make .env" in refused.value.stderr


def test_the_image_has_the_airflow_that_was_tested():
    (version,) = re.findall(r"FROM apache/airflow:([\d.]+)", (REPOSITORY / "Dockerfile").read_text())
    assert f"apache-airflow=={version}" in (REPOSITORY / "constraints.txt").read_text().splitlines()


def test_a_worker_is_given_time_to_finish_its_tasks(compose):
    assert compose()["worker"]["stop_grace_period"] == "30m0s"
