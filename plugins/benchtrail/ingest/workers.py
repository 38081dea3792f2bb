"""Spreads the reading of files over the machine's cores, or over threads where the files are remote."""

import gc
import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import BinaryIO, NoReturn, TypeVar

from benchtrail.scratch import Entry

Result = TypeVar("Result")
Batch = Sequence[Entry]

MAX_PROCESSES = 8
REMOTE_THREADS = 16
_BATCH_FILES = 256
_BATCH_BYTES = 8 << 20


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1  # Forking is safe on Linux.


def map_batches(
    work: Callable[[Batch], Result],
    killed_by: Callable[[Entry], Result],
    entries: Sequence[Entry],
    is_local: bool,
    processes: int,
) -> Iterator[Result]:
    """Yield the result for each batch of entries, in order. `killed_by` gives that of a file that kills its reader."""
    if not is_local:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(REMOTE_THREADS) as pool:
            yield from pool.map(work, _batches(entries, most=4))
        return
    batches = _batches(entries, _BATCH_FILES)
    if processes < 2 or (len(batches) < 2 and sum(entry.size for entry in entries) < _BATCH_BYTES):
        yield from map(work, batches)
        return
    while batches:
        done = 0
        for result in _forked(work, batches, min(processes, MAX_PROCESSES, len(batches))):
            yield result
            done += 1
        fatal, batches = batches[done : done + 1], batches[done + 1 :]
        if fatal and len(fatal[0]) == 1:
            yield killed_by(fatal[0][0])
        elif fatal:
            batches = [*([entry] for entry in fatal[0]), *batches]


def _batches(entries: Sequence[Entry], most: int) -> list[Batch]:
    batches: list[Batch] = []
    start = size = 0
    for end, entry in enumerate(entries, 1):
        size += entry.size
        if end - start >= most or size >= _BATCH_BYTES or end == len(entries):
            batches.append(entries[start:end])
            start, size = end, 0
    return batches


def _forked(work: Callable[[Batch], Result], batches: list[Batch], processes: int) -> Iterator[Result]:
    """Stop short at the batch of a process that dies."""
    # Not multiprocessing: it refuses to start inside a Celery worker, and its pools outlive a killed parent.
    children: dict[int, BinaryIO] = {}
    try:
        for number in range(processes):
            read_end, write_end = os.pipe()
            if not (pid := os.fork()):
                for descriptor in (read_end, *(pipe.fileno() for pipe in children.values())):
                    os.close(descriptor)
                _serve(work, batches[number::processes], write_end, number)
            os.close(write_end)
            children[pid] = open(read_end, "rb")  # noqa: SIM115 (closed below)
        pipes = list(children.values())
        for number in range(len(batches)):
            try:
                result = pickle.load(pipes[number % processes])
            except (EOFError, pickle.UnpicklingError):
                return
            if isinstance(result, Exception):
                raise result
            yield result
    finally:
        for pid, pipe in children.items():
            pipe.close()
            with suppress(ChildProcessError, ProcessLookupError):  # Where SIGCHLD is ignored, children reap themselves.
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _serve(work: Callable[[Batch], Result], batches: list[Batch], descriptor: int, place: int) -> NoReturn:
    import fcntl

    gc.disable()  # Reading makes no cycles, and a collection would copy every page shared with the parent.
    try:
        # The task's own handlers must not run twice.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)  # Room for a result, to go on with the next.
            # Linux can take a second to part children that start on one core, and that is most of a scan.
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, [sorted(cores)[(os.getppid() + place) % len(cores)]])
            os.sched_setaffinity(0, cores)
        with open(descriptor, "wb") as pipe:
            for batch in batches:
                try:
                    result: object = work(batch)
                except Exception as error:
                    result = error
                pickle.dump(result, pipe)
                pipe.flush()
    finally:
        os._exit(0)
