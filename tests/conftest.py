import subprocess
import sys
from pathlib import Path

import pytest

from benchtrail.store import Store


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    return folder


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def cli():
    """Run the real command, and check its exit code and that it shows no traceback."""

    def run(*arguments, code=0):
        command = [Path(sys.executable).with_name("benchtrail"), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        return done

    return run
