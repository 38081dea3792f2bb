"""Runs one command under a time limit, and leaves nothing of it running."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path

from benchtrail.errors import BenchtrailError

TIME_LIMIT = "4h"
STDOUT, STDERR = "stdout.log", "stderr.log"

_GRACE_SECONDS = 5  # srun and docker need a moment to cancel their job.
# Its input ends when benchtrail closes it or dies, even by kill -9. It then ends the command's process group.
_GUARD = f"""read group; read _
for _ in $(seq {_GRACE_SECONDS * 10}); do kill -"${{signal:-TERM}}" "-$group" || exit; signal=0; sleep 0.1; done
kill -KILL "-$group"
"""


def seconds_of(limit: str | timedelta) -> float:
    if isinstance(limit, timedelta):
        return limit.total_seconds()
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)([smh])", limit.strip())
    if not found or not float(found[1]):
        raise BenchtrailError(f"{limit!r} is no time limit: write 90s, 30m or 4h")
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600}[found[2]]


def checked_command(command: Sequence[str]) -> list[str]:
    if isinstance(command, str) or not command:
        raise BenchtrailError("give the benchmark's command as a list of arguments: on the command line, after --")
    return [str(argument) for argument in command]


def execute(
    command: Sequence[str], logs: Path, environment: Mapping[str, str], cwd: Path | None, seconds: float
) -> int | None:
    """Return the exit status as a shell would, or None if the time ran out."""
    quiet = subprocess.DEVNULL
    with (
        (logs / STDOUT).open("wb") as stdout,
        (logs / STDERR).open("wb") as stderr,
        subprocess.Popen(
            ["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        ) as guard,
    ):
        assert guard.stdin
        try:
            process = subprocess.Popen(
                command, stdin=quiet, stdout=stdout, stderr=stderr, env=environment, cwd=cwd, start_new_session=True
            )
        except OSError as error:
            raise BenchtrailError(f"cannot run {command[0]!r}: {error.strerror}") from None
        try:
            os.write(guard.stdin.fileno(), b"%d\n" % process.pid)
            status = process.wait(seconds)
            return status if status >= 0 else 128 - status
        except subprocess.TimeoutExpired:
            return None
        finally:
            guard.stdin.close()
            process.wait()
