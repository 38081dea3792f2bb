import pytest
import sqlalchemy

from tests.servers import postgres
from tests.web.made_up import nights

pytestmark = pytest.mark.full


def test_the_dag_loads_through_a_connection(airflow, store):
    store.add(nights())
    with postgres("made-up") as port:
        url = f"postgres://airflow:made-up@127.0.0.1:{port}/airflow"
        airflow.environment["AIRFLOW_CONN_BENCHTRAIL_WAREHOUSE"] = url
        counts = {"added": 40, "updated": 0, "removed": 0, "unchanged": 0, "open_incidents": 1}
        assert airflow.run("benchtrail_warehouse") == {"load": ("success", counts)}, airflow.failure
        database = sqlalchemy.create_engine(
            url.replace("postgres", "postgresql+psycopg"), poolclass=sqlalchemy.NullPool
        )
        with database.connect() as connection:
            stored = connection.exec_driver_sql("SELECT count(*), count(tpot_mean_ms) FROM benchtrail_runs").one()
        assert tuple(stored) == (40, 39)
