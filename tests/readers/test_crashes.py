"""Made-up last words of jobs, in the forms that Slurm, UCX, Open MPI and C++ give them."""

import pytest

from tests.samples.trtllm import Bench
from tests.support import only_run, reading_of

START = Bench().start()
SIGNAL = "[gpu-12:88] *** Process received signal ***\n[gpu-12:88] Signal: Bus error (7)\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "run.py", line 3\nRuntimeError: no weights\n'
CTRL_C = "^C" + Bench().logged("Keyboard interrupt, exiting benchmark...")
CANCELLED = "slurmstepd-gpu-12: error: *** JOB 5 ON gpu-12 CANCELLED AT 2026-06-02T04:00:00 ***\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (SIGNAL, "Signal: Bus error (7)"),
        (" 3: [gpu-12:88   :0:90] Caught signal 11 (Segmentation fault)\n", "Caught signal 11 (Segmentation fault)"),
        ("[gpu-12:88] PRTE ERROR: Unreachable\n", "PRTE ERROR: Unreachable"),
        (CANCELLED, "slurmstepd: error: *** JOB 5 CANCELLED AT 2026-06-02T04:00:00 ***"),
        ("srun: error: gpu-12: tasks 0-3: Killed\n", "srun: error: tasks 0-3: Killed"),
        (
            "mpirun noticed that process rank 1 with PID 0 on node gpu-12 exited on signal 9 (Killed).\n",
            "mpirun noticed that process rank 1 with PID 0 exited on signal 9 (Killed).",
        ),
    ],
)
def test_the_host_moves_from_the_cause_to_the_context(line, cause):
    for run in (only_run(START + line), reading_of(line).crash):
        assert (run.status, run.error, run.context["host"]) == ("failed", cause, "gpu-12")


def test_a_place_in_the_source_is_no_host():
    run = only_run(START + "ERROR [core.py:109] [cuda:0] CUDA out of memory\n")
    assert (run.error, run.context.get("host")) == ("ERROR [core.py:109] [cuda:0] CUDA out of memory", None)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (SIGNAL.rstrip(), "Signal: Bus error (7)"),
        (SIGNAL + CTRL_C, "Signal: Bus error (7)"),
        (TRACEBACK + CTRL_C, "RuntimeError: no weights"),
        (CTRL_C + TRACEBACK + SIGNAL, "Keyboard interrupt, exiting benchmark..."),
        ("[TensorRT-LLM][ERROR] slow disk\n" + TRACEBACK, "RuntimeError: no weights"),
        (TRACEBACK + "srun: error: gpu-12: task 0: Exited with exit code 1\n", "RuntimeError: no weights"),
        (
            TRACEBACK + CANCELLED,
            "RuntimeError: no weights; then slurmstepd: error: *** JOB 5 CANCELLED AT 2026-06-02T04:00:00 ***",
        ),
        (
            "terminate called after throwing an instance of 'Bad'\nother rank\n  what():  too few ranks\n" + SIGNAL,
            "terminate called after throwing an instance of 'Bad': too few ranks",
        ),
    ],
)
def test_which_line_is_the_cause(ending, cause):
    assert only_run(START + ending).error == cause


@pytest.mark.parametrize("line", ["srun: error: no terminal\n", "[12:00][ERROR] retrying\n"])
def test_a_complaint_is_no_crash(line):
    assert only_run(START + line).status == "incomplete"


def test_the_id_is_made_from_the_line_as_it_was_printed():
    assert only_run(START + CANCELLED).text.endswith(CANCELLED.strip().encode())
