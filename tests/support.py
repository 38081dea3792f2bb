"""Helpers for tests of every part."""

import io
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

from benchtrail.model.record import SCHEMA, Record, Source
from benchtrail.readers.content import read_content
from benchtrail.readers.registry import default_readers

REPOSITORY = Path(__file__).parent.parent
CORPUS = REPOSITORY.parent / "shared" / "corpus"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def reading_of(content, readers=None):
    data = content.encode() if isinstance(content, str) else content
    return read_content(io.BytesIO(data), len(data), readers or default_readers())


def runs_in(content):
    return reading_of(content).runs


def only_run(content):
    (run,) = runs_in(content)
    return run


def make_record(**fields):
    defaults = {
        "schema": SCHEMA,
        "id": os.urandom(16).hex(),
        "benchmark": "trtllm-bench",
        "status": "complete",
        "time": datetime(2026, 6, 1, tzinfo=UTC),
        "dimensions": {"name": "nightly"},
        "context": {},
        "metrics": {"output_tokens_per_s": 1000.0},
        "source": Source("nightly.log", 1),
    }
    return Record(**defaults | fields)


def copy_of_examples(target):
    """The example scratch directory, less what the example sweep may have written into it under `make ui`."""
    return shutil.copytree(REPOSITORY / "examples/scratch", target, ignore=shutil.ignore_patterns("made-up-sweep"))
