import pytest
from fastapi.testclient import TestClient

from benchtrail.web.server import create_app
from benchtrail.web.site import Visitor
from tests.web.made_up import nights


@pytest.fixture
def serve():
    """The page without Airflow, whose guards tests/airflow/test_page.py covers."""

    def client(store, may_write=True, patience=60, dag_run=None, **settings):
        guards = lambda: Visitor("tester", may_write), lambda: None
        app = create_app(lambda: store, *guards, patience, settings.get, lambda: dag_run)
        return TestClient(app)

    return client


@pytest.fixture
def page(serve, store):
    store.add(nights())
    return serve(store)
