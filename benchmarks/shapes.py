"""Inputs of awkward shapes, each at two sizes: ten times the input should take at most twelve times the time.

python -m benchmarks.shapes [NAME...]    All runs are made up.
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BENCHTRAIL, Command, cost_of

FIRST = datetime(2025, 1, 1, tzinfo=UTC)
SIDES = ["--baseline", "version=1", "--candidate", "version=2"]


def crashes(folder: Path, count: int) -> dict[str, Command]:
    """Series of one name run for ten nights, and then each crashes before it has printed its settings."""
    from benchtrail import Store
    from tests.support import make_record

    runs = (
        make_record(time=FIRST + timedelta(days=night, seconds=number), **fields)
        for number in range(count)
        for night in range(12)
        for fields in [{"dimensions": {"name": "nightly", "tp": str(number)}} if night < 10 else {"status": "failed"}]
    )
    Store(folder).add(runs)
    return {"check": ["check", "--store", folder]}


def one_run_series(folder: Path, count: int) -> dict[str, Command]:
    """All have one workload, and none has the settings of a series on the other side."""
    from benchtrail import Store
    from tests.support import make_record

    Store(folder).add(
        make_record(
            dimensions={"name": f"side{side}/try{number}", "model": "made-up", "concurrency": "8"},
            context={"version": str(side)},
            metrics={"output_tokens_per_s": 100.0 + number, "input_tokens_mean": 512 + number % 97 / 10},
        )
        for side in (1, 2)
        for number in range(count)
    )
    return {
        "compare": ["compare", *SIDES, "--store", folder],
        "report": ["report", "-o", os.devnull, "--store", folder],
    }


def twins(folder: Path, count: int) -> dict[str, Command]:
    """Each run is saved as a log and as JSON, and all have the same headline figures."""
    from tests.samples.trtllm import Bench
    from tests.support import write

    for number in range(count):
        run = Bench(concurrency=1 + number / 100, ended=datetime(2025, 1, 1) + timedelta(hours=number))
        write(folder / f"scratch/chat_{number}.log", run.logged("") + run.layout_c())
        write(folder / f"scratch/chat_{number}.json", run.report_json())
    return {"ingest": ["ingest", folder / "scratch", "--store", folder / "store"]}


def one_file(folder: Path, count: int) -> dict[str, Command]:
    from tests.samples.vllm import Serve

    with (folder / "all.jsonl").open("w") as file:
        file.writelines(json.dumps(Serve(40 + number / count).result()) + "\n" for number in range(count))
    return {"ingest": ["ingest", folder / "all.jsonl", "--store", folder / "store"]}


def tuning(folder: Path, count: int) -> dict[str, Command]:
    for name, first in (("a", 0), ("b", count // 2)):
        results = {"Gemm": {f"NN_{number}_64_64": number % 7 for number in range(first, first + count)}}
        (folder / f"{name}.json").write_text(json.dumps([{"ep": "ROCM", "validators": {}, "results": results}]))
    return {"merge": ["tuning", "merge", folder / "merged.json", folder / "a.json", folder / "b.json"]}


SHAPES = {crashes: 500, one_run_series: 500, twins: 1000, one_file: 10_000, tuning: 300_000}


def main() -> None:
    for shape, count in SHAPES.items():
        costs = []
        for size in (count, 10 * count) if shape.__name__ in sys.argv[1:] or not sys.argv[1:] else ():
            with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as apart:
                commands = apart.submit(shape, Path(folder), size).result()
                costs.append({job: cost_of([BENCHTRAIL, *words], codes=(0, 1)) for job, words in commands.items()})
        for job, large in costs[1].items() if costs else ():
            print(
                f"{shape.__name__}, {job}: {large.seconds / costs[0][job].seconds:.1f}x the time"
                f" ({10 * count:,} take {large.seconds:.2f} s and {large.peak_mb:.0f} MB)",
                flush=True,
            )


if __name__ == "__main__":
    main()
