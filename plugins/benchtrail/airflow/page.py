"""The Benchmarks page as Airflow's API server mounts it: one configured store, behind Airflow's login."""

from benchtrail.airflow.security import same_origin, visitor
from benchtrail.airflow.settings import location
from benchtrail.report.server import create_app
from benchtrail.store import Store

app = create_app(lambda: Store(location("store")), visitor, same_origin)
