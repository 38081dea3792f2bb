import json
from pathlib import Path

import pytest

from tests.support import make_record

pytestmark = pytest.mark.full


def test_the_check_dag_writes_a_weekly_summary(airflow, store):
    store.add([make_record(metrics={"output_tokens": tokens, "duration_s": 2}) for tokens in (100, 300)])
    store.add([make_record(dimensions={"name": "adhoc"})])
    state, result = airflow.run("benchtrail_check", where=["name=nightly"], fail_on="never")["summary"]
    assert (state, result["rows"], result["runs"], result["failed"]) == ("success", 1, 2, 0)
    row = json.loads(Path(result["path"]).read_text())
    assert (row["period"], row["pooled_output_tokens_per_s"]) == ("2026-06-01", 100)
