"""Times whole processes side by side, and reports ratios."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

BENCHTRAIL = str(Path(sys.executable).with_name("benchtrail"))

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    peak_mb: float  # of the largest process in the tree


def cost_of(command: Command, codes: Sequence[int] = (0,)) -> Cost:
    # Users' interpreters cache bytecode.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stderr
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in codes:
        raise SystemExit(f"{command} exited {process.returncode}:\n{messages.decode()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def side_by_side(
    commands: Mapping[str, Command], rounds: int = 5, before_each: Callable[[], object] = lambda: None
) -> dict[str, Cost]:
    """Run the commands in turn, round after round, and return each one's median time and highest memory.

    A child's peak memory is never below this process's own at the fork, so keep this one small.
    """
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            before_each()
            costs[name].append(cost_of(command))
    return {
        name: Cost(statistics.median(cost.seconds for cost in runs), max(cost.peak_mb for cost in runs))
        for name, runs in costs.items()
    }


def report(job: str, peer: Cost, ours: Cost) -> None:
    print(
        f"{job}: {peer.seconds / ours.seconds:.1f}x"
        f" (peer {peer.seconds:.2f} s, {peer.peak_mb:.0f} MB; benchtrail {ours.seconds:.2f} s, {ours.peak_mb:.0f} MB)",
        flush=True,
    )
