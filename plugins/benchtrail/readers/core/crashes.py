"""The lines of a log that tell of a crash, and which of them is its cause."""

import re
from itertools import islice

from benchtrail.model.redaction import shorten
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import Spot

# A sign gives way only to a later one of more weight. Whoever presses Ctrl-C on a crashed job is not its cause.
_INTERRUPT, _HINT, _VAGUE, _CAUSE = range(1, 5)

_TRACEBACK = b"Traceback (most recent call last)"
_CTRL_C = b"Keyboard interrupt, exiting"
_TERMINATE = b"terminate called after"
_MPI_SIGNAL = b"Process received signal"
_CANCELLED = b"CANCELLED AT"

_CAUSES = (
    b"Failed to initialize executor",
    b"CUDA out of memory",
    b"an illegal memory access",
    b"Executor worker died",
    b"Error during benchmarking",
    b"Requests failed:",
    b"Caught signal",
    b"Segmentation fault",
    b"oom_kill event",
    b"oom-kill event",
    _CTRL_C,
    _TERMINATE,
    _CANCELLED,
)
# The lines of these signs go into a run's id, so no sign may join or leave: stored runs would come a second time.
_IN_ID = dict.fromkeys(_CAUSES, _CAUSE) | dict.fromkeys((_TRACEBACK, b"MPI_ABORT was invoked", b"PRTE ERROR"), _VAGUE)
_SHELL_NOTICE = r"(?:^\s*|\d:? +){}(?:: \d+)?(?:\s*$|  )"  # alone, or between a process id and its command
# Marker: its weight, and a pattern that its line must hold.
_OTHER_SIGNS = {
    _MPI_SIGNAL: (_CAUSE, r"\*\*\* Process received signal"),
    b"exited on signal": (_VAGUE, r"noticed that process rank"),
    b"srun: error:": (_HINT, r": tasks? \d"),
    b": command not found": (
        _HINT,
        r"\b(?:trtllm-\w+|trtexec|vllm|aiperf|genai-perf|guidellm|llama-[\w-]+|python3?): command",
    ),
    b"][ERROR]": (_HINT, r"\[TensorRT-LLM\]\[ERROR\]"),
    b"GGML_ASSERT": (_VAGUE, r"GGML_ASSERT(?:: |\(.*\) failed)"),
    b"ggml-cuda.cu:": (_VAGUE, r"ggml-cuda\.cu:\d+: \w+ error"),  # all that llama-bench says without --verbose
    b"llama_decode() failed": (_VAGUE, r"llama_decode"),
    b"dumped)": (_HINT, r"\(core dumped\)"),
    b"Aborted": (_HINT, _SHELL_NOTICE.format("Aborted")),
    b"Killed": (_HINT, _SHELL_NOTICE.format("Killed")),
}
SIGNS = (*_IN_ID, *_OTHER_SIGNS)

_LOGGER_PREFIX = r"^.*\[TRT-LLM\] (?:\[[^\]]*\] ?)*"
_EXCEPTION = r"(?:^|\s)((?:\w+\.)*\w*(?:Error|Exception|Interrupt|Exit)(?::.*|\s*))$"
# Each matches what is cut from a line, with the host as its group.
CRASH_HOSTS = (
    r"\[([A-Za-z][\w.-]*|\d+(?:\.\d+){3}) *:\d+ *:\d+(?: *: *\d+)?\] *",  # UCX
    r"\[([\w.-]+):\d+\] +(?=Signal: |\*\*\* |PRTE |PMIX |\[\[|\[prte|MPI_ABORT)",  # Open MPI
    r" on node (\S+)(?= exited on signal)",
    r" ON (\S+)(?= CANCELLED AT)",  # Slurm
    r"(?<=slurmstepd)-([\w.-]+)(?=:)",
    r"(?<=srun: error: )(\S+): (?=tasks? \d)",
)


class Crash:
    """Gathers what a log says of one run's end, into that run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._weight = self._weight_in_id = 0

    @property
    def is_explained(self) -> bool:
        return self._weight == _CAUSE

    def note(self, spot: Spot) -> None:
        run = self._run
        if _IN_ID.get(spot.marker, 0) > self._weight_in_id:
            self._weight_in_id = _IN_ID[spot.marker]
            # A longer reading that finds a better cause gets an id of its own, and replaces this one.
            run.text += spot.before + _message(spot).encode()
        if (weight := _weight(spot)) <= self._weight:
            return
        cause, host = _without_host(_cause(spot))
        if cause.startswith("KeyboardInterrupt") and self._weight:
            return
        if spot.marker == _CANCELLED and self._weight > _INTERRUPT:
            cause = f"{shorten(run.error or '', 300)}; then {cause}"  # Either may be the cause: a crashed job can hang.
        self._weight, run.status, run.error = weight, "failed", cause
        if spot.marker == _CTRL_C:
            self._weight = _CAUSE  # What follows is the job being torn down.
        if host:
            run.context["host"] = host


def tells_of_crash(spot: Spot) -> bool:
    return _weight(spot) > 0


def may_be_crash_of(program: str, spot: Spot) -> bool:
    """A script that plots a compiled program's results can fail by itself. One that ran the program names it."""
    return spot.marker != _TRACEBACK or program in _message(spot)


def _weight(spot: Spot) -> int:
    if spot.marker in _OTHER_SIGNS:
        weight, pattern = _OTHER_SIGNS[spot.marker]
        return weight if re.search(pattern, spot.prefix[-300:] + spot.rest[:300]) else 0
    return _INTERRUPT if spot.marker == _CTRL_C else _IN_ID[spot.marker]


def _message(spot: Spot) -> str:
    """The sign's own line, or the exception that a traceback ends in."""
    if spot.marker == _TRACEBACK:
        for line in spot.lines(spot.stream, whole="."):
            if len(line) < 5000 and not line.startswith("   ") and (found := re.search(_EXCEPTION, line)):
                return found[1].strip()
    prefix = re.sub(_LOGGER_PREFIX, "", spot.prefix[-300:].lstrip().removeprefix(spot.stream))
    return (prefix + spot.rest[:2000]).strip()


def _cause(spot: Spot) -> str:
    """C++ and Open MPI give the reason on a line of its own, and other ranks may write in between."""
    message = _message(spot)
    if spot.marker in (_TERMINATE, _MPI_SIGNAL):
        for line in islice(spot.lines(spot.stream, whole=r"what\(\)|\(\d+\)$"), 20):
            if spot.marker == _TERMINATE and (what := re.search(r"what\(\): +(\S.*)", line[:2000])):
                return f"{message}: {what[1].strip()}"
            if spot.marker == _MPI_SIGNAL and (signal := re.search(r"(?:\[\S+\] )?Signal: .*", line[:2000])):
                return signal[0].strip()
    return message


def _without_host(cause: str) -> tuple[str, str]:
    hosts = []
    for pattern in CRASH_HOSTS:
        hosts += re.findall(pattern, cause)
        cause = re.sub(pattern, "", cause)
    return cause, hosts[0] if hosts else ""
