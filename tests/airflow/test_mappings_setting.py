import pytest

from tests.support import write

MAPPING = """benchmark = "load-test"
[metrics]
p99 = { name = "latency_p99_ms", unit = "s" }
"""


@pytest.mark.full
def test_the_ingest_dag_reads_by_the_configured_mappings(airflow, scratch, store, tmp_path):
    write(scratch / "result.json", '{"p99": 1.25}')
    assert airflow.run("benchtrail_ingest")["totals"][1]["skipped"] == 1
    airflow.environment["AIRFLOW__BENCHTRAIL__MAPPINGS"] = str(write(tmp_path / "mapping.toml", MAPPING))
    airflow.run("benchtrail_ingest")
    assert [(record.benchmark, record.metrics) for record in store.records()] == [
        ("load-test", {"latency_p99_ms": 1250})
    ]
