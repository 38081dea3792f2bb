import pytest

from benchtrail import Benchmarks
from tests.support import copy_of_examples

pytestmark = pytest.mark.full


def test_the_gate_fails_once_for_a_regression_and_always_if_asked(airflow, store, tmp_path):
    Benchmarks(store).ingest(copy_of_examples(tmp_path / "examples"))

    state, tally = airflow.run("benchtrail_check")["check"]
    assert (state, tally["open"], tally["failed_on"], tally["counts"]["regressed"]) == ("failed", 1, 1, 1)
    assert "with version 0.20.0 to 0.21.0" in airflow.log_of("dags").read_text()

    state, tally = airflow.run("benchtrail_check")["check"]
    assert (state, tally["open"], tally["failed_on"]) == ("success", 1, 0)

    state, tally = airflow.run("benchtrail_check", fail_on="open", where=["name=nightly/*"])["check"]
    assert (state, tally["series"], tally["failed_on"]) == ("failed", 2, 1)
