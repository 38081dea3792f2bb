import sys

import pytest

from benchtrail.cli import main
from tests.tuning.samples import contents


@pytest.fixture
def tuning(monkeypatch, capsys, tmp_path):
    """Run `benchtrail tuning` in this process, in the temporary folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["benchtrail", "tuning", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == code, printed.err
        return printed

    return run


@pytest.fixture
def refusal(tuning, tmp_path):
    """Return the message of a command that must exit 2 and change no file."""

    def run(*arguments):
        before = contents(tmp_path)
        message = tuning(*arguments, code=2).err
        assert contents(tmp_path) == before
        return message

    return run
