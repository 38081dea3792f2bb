"""How ingest and export grow with the data, and what years of small files cost.

python -m benchmarks.scale [FOLDER]    (about 4 GB of disk)
"""

import os
import random
import shutil
import sys
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BENCHTRAIL, Cost, cost_of, side_by_side
from benchtrail.store.folder import checksum
from benchtrail.store.lines import to_line
from tests.samples.trtllm import Bench
from tests.support import make_record, write

RUNS_PER_FILE = 10


def show(job: str, cost: Cost, against: Cost | None = None) -> None:
    line = f"  {job}: {cost.seconds:.2f} s, {cost.peak_mb:.0f} MB"
    if against:
        line += f" ({cost.seconds / against.seconds:.1f}x the time, {cost.peak_mb / against.peak_mb:.1f}x the memory)"
    print(line, flush=True)


def write_log(scratch: Path, number: int) -> None:
    chance, night = random.Random(number), datetime(2026, 1, 1) + timedelta(days=number // 2000)
    runs = (Bench(chance.uniform(50, 51), ended=night + timedelta(minutes=run)) for run in range(RUNS_PER_FILE))
    write(scratch / f"{night:%Y-%m-%d}" / f"c{number % 2000}.log", "".join(r.logged("") + r.layout_b() for r in runs))


def grow(folder: Path, files: int, smaller: dict[str, Cost]) -> dict[str, Cost]:
    print(f"{files:,} files, {files * RUNS_PER_FILE:,} runs" + (", against a tenth of that" if smaller else ""))
    scratch, store = folder / "scratch", folder / "store"
    for number in range(files):
        write_log(scratch, number)
    os.sync()
    cost_of(["find", scratch, "-type", "f", "-exec", "cat", "{}", "+"])  # Both sizes start from a warm cache.
    ingest = [BENCHTRAIL, "ingest", scratch, "--store", store]
    numbers = count(files)
    costs = {"first ingest": cost_of(ingest), "export": cost_of([BENCHTRAIL, "export", "--store", store])}
    costs |= side_by_side({"scan with nothing new": ingest})
    costs |= side_by_side({"adding one file": ingest}, before_each=lambda: write_log(scratch, next(numbers)))
    for job, cost in costs.items():
        show(job, cost, smaller.get(job))
    ratio = costs["adding one file"].seconds / costs["scan with nothing new"].seconds
    print(f"  adding one file / nothing new: {ratio:.1f}x")
    shutil.rmtree(folder)
    return costs


def years_of_hourly_runs(folder: Path, files: int = 25_000) -> None:
    print(f"A store of {files:,} small files, against the same runs in one file")
    (folder / "one" / "records").mkdir(parents=True)
    with (folder / "one" / "records" / "all.jsonl").open("wb") as whole:
        for hour in range(files):
            time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour)
            lines = b"".join(to_line(make_record(time=time, dimensions={"name": f"c{n}"})) for n in range(4))
            write(folder / "many" / "records" / f"{time:%Y%m%dT%H%M%S}-{checksum([lines])}.jsonl", lines)
            whole.write(lines)
    export = {name: [BENCHTRAIL, "export", "--store", folder / name, "--where", "name=c1"] for name in ("one", "many")}
    show("first export, which builds the snapshot", cost_of(export["many"]), cost_of(export["one"]))
    later = side_by_side(export)
    show("later exports", later["many"], later["one"])


def main() -> None:
    with TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as name:
        years_of_hourly_runs(Path(name, "years"))
        grow(Path(name, "whole"), 100_000, grow(Path(name, "tenth"), 10_000, {}))


if __name__ == "__main__":
    main()
