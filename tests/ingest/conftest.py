import pytest

from benchtrail.ingest.naming import Naming
from benchtrail.ingest.pipeline import ingest
from benchtrail.ingest.scan import Scratch


@pytest.fixture
def scan(scratch, store):
    """Ingest the `scratch` fixture into the `store` fixture, and return the tally."""

    def run(labels=None, patterns=(), part=None, **options):
        return ingest(Scratch(scratch, part), store, Naming(patterns, labels), **options)

    return run
