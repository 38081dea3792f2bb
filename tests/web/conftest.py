import pytest
from fastapi.testclient import TestClient

from benchtrail.web.server import Visitor, create_app
from tests.web.made_up import nights


@pytest.fixture
def serve():
    """The page without Airflow, whose guards tests/airflow/test_page.py covers."""

    def client(store, may_write=True, patience=60, **settings):
        app = create_app(lambda: store, lambda: Visitor("tester", may_write), lambda: None, patience, settings.get)
        return TestClient(app)

    return client


@pytest.fixture
def page(serve, store):
    store.add(nights())
    return serve(store)
