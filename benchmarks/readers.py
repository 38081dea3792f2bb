"""Each reader beside the least that any program must do with the same files.

python -m benchmarks.readers [WORD...]    # only the jobs whose name holds one of them

For JSON that is a `json.load` loop, for CSV a `csv.reader` loop, and for logs a loop over the lines. `read` is the
reader alone, in this process; `parse` is the whole command, which also starts up, names and writes each record.
"""

import json
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BENCHTRAIL, side_by_side
from benchtrail.readers.content import read_content
from benchtrail.readers.registry import default_readers
from tests.samples import aiperf, mlperf, ort, trtexec, vllm

BARE_LOOPS = {
    "json": "json.load(file)",
    "jsonl": "[json.loads(line) for line in file]",
    "csv": "list(csv.reader(file))",
    "log": "for line in file: pass",
}

chance = random.Random(0)


def about(value: float) -> float:
    return value * chance.uniform(0.5, 2)


def serve() -> vllm.Serve:
    return vllm.Serve(about(40), rate=chance.randint(1, 64), date=f"202606{chance.randint(10, 30)}-035440")


def record() -> dict[str, object]:
    return ort.benchmark_record(about(25), batch_size=chance.randint(1, 64), seq_length=2 ** chance.randint(4, 12))


def many(make: Callable[[], object], count: int) -> Iterator[object]:
    return (make() for _ in range(count))


# Name: (kind, files, runs in each, the text of one)
JOBS: dict[str, tuple[str, int, int, Callable[[], str]]] = {
    "vllm serve, small files": ("json", 5000, 1, lambda: json.dumps(serve().result())),
    "vllm serve, detailed": ("json", 50, 1, lambda: json.dumps(serve().detailed())),
    "vllm serve, appended": (
        "jsonl",
        1,
        20_000,
        lambda: "\n".join(json.dumps(serve().result()) for _ in range(20_000)),
    ),
    "vllm latency": ("json", 5000, 1, lambda: json.dumps(vllm.latency_result(about(2)), indent=4)),
    "vllm throughput": ("json", 5000, 1, lambda: json.dumps(vllm.throughput_result(about(50)), indent=4)),
    "sglang, appended": (
        "jsonl",
        1,
        20_000,
        lambda: "".join(json.dumps(serve().sglang()) + "\n" for _ in range(20_000)),
    ),
    "aiperf": ("json", 2000, 1, lambda: json.dumps(aiperf.aiperf(about(1300)), indent=2)),
    "BenchmarkRecord, small files": ("json", 2000, 5, lambda: json.dumps(list(many(record, 5)), indent=4)),
    "BenchmarkRecord, one file": ("json", 1, 50_000, lambda: json.dumps(list(many(record, 50_000)), indent=4)),
    "BenchmarkRecord csv": ("csv", 1, 10_000, lambda: ort.benchmark_csv(list(many(record, 10_000)))),
    "vllm sweep csv": ("csv", 1, 2000, lambda: vllm.sweep_files({4: list(many(serve, 2000))})["summary.csv"]),
    "aiperf csv": ("csv", 500, 1, lambda: aiperf.as_csv(aiperf.aiperf(about(1300)))),
    "vllm serve log": ("log", 1000, 1, lambda: serve().log()),
    "sglang log": ("log", 1000, 1, lambda: serve().sglang_log()),
    "vllm latency log": ("log", 1000, 1, lambda: vllm.latency_log(about(2))),
    "vllm throughput log": ("log", 1000, 1, lambda: vllm.throughput_log(about(50))),
    "perf_test log": ("log", 1000, 1, lambda: ort.perf_test(about(0.01))),
    "mlperf log": ("log", 1000, 1, lambda: mlperf.summary(mean_ns=about(8e7))),
    "trtexec log": ("log", 1000, 1, lambda: trtexec.log(about(2))),
    "trtexec log, 10 MB": ("log", 10, 1, lambda: trtexec.log(about(2), trace_lines=110_000)),
}


def bare_loop(kind: str, folder: Path) -> str:
    return f"""import csv, json, os
for name in os.listdir({str(folder)!r}):
    with open(os.path.join({str(folder)!r}, name)) as file:
        {BARE_LOOPS[kind]}
"""


def read_all(folder: Path) -> int:
    readers, runs = default_readers(), 0
    for name in os.listdir(folder):
        with open(os.path.join(folder, name), "rb", buffering=0) as file:
            reading = read_content(file, os.fstat(file.fileno()).st_size, readers)
        runs += len(reading.runs)
    return runs


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def compare(job: str, folder: Path) -> None:
    kind, files, runs, make = JOBS[job]
    for number in range(files):
        (folder / f"result_c{number}.{kind}").write_text(make())
    assert read_all(folder) == files * runs
    loop = bare_loop(kind, folder)
    rounds = [(seconds_of(lambda: exec(loop, {})), seconds_of(lambda: read_all(folder))) for _ in range(5)]
    bare, read = map(min, zip(*rounds, strict=True))
    whole = side_by_side({"bare": [sys.executable, "-c", loop], "ours": [BENCHTRAIL, "parse", folder]}, rounds=3)
    print(
        f"{job} ({files:,} x {runs:,}): read {read / bare:.1f}x the bare loop ({read:.3f} s, {bare:.3f} s);"
        f" parse {whole['ours'].seconds / whole['bare'].seconds:.1f}x"
        f" ({whole['ours'].seconds:.2f} s, {whole['bare'].seconds:.2f} s)",
        flush=True,
    )


if __name__ == "__main__":
    for job in JOBS:
        if any(word in job for word in sys.argv[1:] or [""]):
            with TemporaryDirectory() as scratch:
                compare(job, Path(scratch))
