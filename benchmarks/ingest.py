"""Ingest beside the converter of GoogleCloudPlatform/ml-auto-solutions, as whole processes on the same files.

python -m benchmarks.ingest PATH/TO/trtllm_bench_jsonl_converter.py
"""

import os
import random
import re
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BENCHTRAIL, cost_of, report, side_by_side
from tests.samples.trtllm import Bench
from tests.support import CORPUS


def real_logs() -> list[bytes]:
    """The whole logs of finished runs in the corpus, if it is there."""
    texts = (file.read_bytes() for file in sorted((CORPUS / "tensorrt-llm").glob("*_raw.txt")))
    return [text for text in texts if b"PERFORMANCE OVERVIEW" in text]


def write_logs(folder: Path, count: int, size: int | None) -> None:
    """Write copies of real logs with changed figures, or else made-up ones.

    `size` is 0 for bare reports, None for logs as they are, or the bytes to which their preamble is repeated.
    """
    chance = random.Random(count)
    logs = real_logs() or [Bench().log(report, 30_000).encode() for report in (Bench().layout_b(), Bench().layout_c())]
    folder.mkdir()
    for number in range(count):
        text = logs[number % len(logs)]
        start = text.rindex(b"\n====", 0, text.rindex(b"\nModel:") - 70) + 1
        preamble, report = (
            text[:start],
            re.sub(rb"(?<=\.)\d{4}\b", lambda _: b"%04d" % chance.randrange(10_000), text[start:]),
        )
        if size:
            noise = b"".join(line for line in preamble.splitlines(True) if b"[TensorRT-LLM][INFO]" in line)
            preamble += noise * (size // len(noise))
        ended = datetime(2026, 1, 1) + timedelta(hours=number // 50, seconds=number % 50)
        (folder / f"{ended:%Y%m%d-%H%M%S}_llama_c{number % 50}.txt").write_bytes(
            report if size == 0 else preamble + report
        )


def compare(job: str, converter: str, folder: Path, count: int, size: int | None, rescan: bool) -> None:
    scratch, store, converted = folder / "scratch", folder / "store", folder / "converted.jsonl"
    with ProcessPoolExecutor(1) as apart:  # This process's memory would count toward every command's.
        apart.submit(write_logs, scratch, count, size).result()
    os.sync()
    (folder / "converter.py").write_text(converter.replace("/scratch/*.txt", f"{scratch}/*.txt"))
    commands = {
        "peer": [sys.executable, folder / "converter.py", converted],
        "ours": [BENCHTRAIL, "ingest", scratch, "--store", store],
    }

    def start_afresh() -> None:
        shutil.rmtree(store, ignore_errors=True)
        converted.unlink(missing_ok=True)

    first = side_by_side(commands, before_each=start_afresh)
    report(job, **first)
    if rescan:
        report("  rescan with nothing new", first["peer"], side_by_side({"ours": commands["ours"]})["ours"])
    stored = subprocess.run(f"cat '{store}'/records/* | grep -c '\"complete\"'", shell=True, capture_output=True)
    assert int(stored.stdout) == count
    start_afresh()
    shutil.rmtree(scratch)


def one_huge_log(folder: Path) -> None:
    run = Bench()
    with (folder / "huge.txt").open("w") as file:
        file.write(run.start())
        for _ in range(2048):
            file.write(run.noise(1 << 20))
        file.write(run.layout_c())
    cost = cost_of([BENCHTRAIL, "ingest", folder / "huge.txt", "--store", folder / "store"])
    print(f"one 2 GB log: {cost.seconds:.2f} s, {cost.peak_mb:.0f} MB")


def main() -> None:
    converter = Path(sys.argv[1]).read_text()
    print(f"Copies of {len(real_logs())} real logs" if real_logs() else "Made-up logs: there is no corpus")
    with TemporaryDirectory() as name:
        folder = Path(name)
        one_huge_log(folder)
        (folder / "huge.txt").unlink()
        compare("10,000 ordinary logs", converter, folder, 10_000, None, rescan=True)
        compare("40 logs of 15 MB", converter, folder, 40, 15_000_000, rescan=False)
        compare("20,000 bare reports", converter, folder, 20_000, 0, rescan=False)


if __name__ == "__main__":
    main()
