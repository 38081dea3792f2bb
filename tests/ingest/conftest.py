import pytest

from benchtrail.ingest.pipeline import ingest
from benchtrail.model.naming import Naming
from benchtrail.scratch import Scratch


@pytest.fixture
def scan(scratch, store):
    """Ingest the `scratch` fixture into the `store` fixture, and return the tally."""

    def run(labels=None, patterns=(), part=None, **options):
        return ingest(Scratch(scratch, part), store, Naming(patterns, labels), **{"ingest_id": "a test"} | options)

    return run
