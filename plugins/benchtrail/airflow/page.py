"""The Benchmarks page as Airflow's API server mounts it: one configured store, behind Airflow's login."""

from benchtrail.airflow.security import same_origin, visitor
from benchtrail.airflow.settings import setting, store_of
from benchtrail.web.server import create_app

app = create_app(store_of, visitor, same_origin, setting=setting)
