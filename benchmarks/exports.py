"""Each export beside onnxruntime's BenchmarkRecord writers, on the same made-up runs.

python -m benchmarks.exports [ort | llm]

benchtrail is timed as a whole process, from the store to a synced file. The peer is timed on its `save_as_...`
call alone, with its records already built and its imports done.
"""

import json
import random
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import BENCHTRAIL, cost_of
from benchtrail.exports import FORMATS
from benchtrail.model.record import SCHEMA, Record, Source, make_id
from benchtrail.store import Store

METRICS = {
    "ort": ["latency_mean_ms", "requests_per_s", "peak_memory_gb"],
    "llm": [
        *("requests", "duration_s", "requests_per_s", "output_tokens_per_s", "total_tokens_per_s"),
        *("input_tokens_mean", "output_tokens_mean", "concurrency_mean"),
        *(f"{family}_{stat}_ms" for family in ("latency", "ttft", "tpot") for stat in ("mean", "p50", "p90", "p99")),
    ],
}
ROUNDS = 3


def made_up(kind: str, count: int) -> Iterator[Record]:
    """A thousand series, each run once a night as a job of its own, with a new version every month."""
    chance = random.Random(count)
    for number in range(count):
        night, series = divmod(number, 1000)
        name = f"nightly/model-{series // 10}/b{2 ** (series % 10)}"
        yield Record(
            schema=SCHEMA,
            id=make_id(str(number).encode()),
            benchmark="ort-benchmark" if kind == "ort" else "trtllm-bench",
            status="complete",
            time=datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=night, seconds=30 * series),
            dimensions={
                "name": name,
                "model": f"made-up/model-{series // 10}",
                "backend": "onnxruntime" if kind == "ort" else "pytorch",
                "batch_size": str(2 ** (series % 10)),
                "dtype": "fp16",
                "device": "cuda",
            },
            context={"version": f"1.{night // 30}.0", "warmup_runs": "5", "measured_runs": "100", "job": str(number)},
            metrics={
                key: round((series + 10 * at) * chance.gauss(1, 0.01), 4) for at, key in enumerate(METRICS[kind], 1)
            },
            source=Source(f"{night}/{name}.log", 1),
        )


def fill(store: Path, kind: str, count: int) -> None:
    records = made_up(kind, count)
    while batch := list(islice(records, 10_000)):
        Store(store).add(batch)
    next(Store(store).records())  # The first reader builds the snapshot.


def peer_seconds(exported: Path, writer: str) -> float:
    """Have the peer write the very records that `ort-json` holds."""
    from onnxruntime.transformers.metrics import BenchmarkRecord

    records = []
    for fields in json.loads(exported.read_bytes()):
        records.append(record := BenchmarkRecord("", "", "", "", "", "", trigger_date=fields["trigger_date"]))
        for section in ("config", "metadata", "metrics"):
            getattr(record, section).customized = fields[section]
    began = time.perf_counter()
    getattr(BenchmarkRecord, writer)(str(exported.with_name("peer")), records)
    return time.perf_counter() - began


def elsewhere(function, *arguments):
    """Keep this process small: a child's peak memory is never below its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def measure(folder: Path, kind: str, count: int, formats: list[str], with_peer: bool) -> None:
    elsewhere(fill, store := folder / f"{kind}-{count}", kind, count)
    print(f"{count:,} runs of {len(METRICS[kind])} metrics")
    for format in formats:
        ours, theirs = [], []
        writer = {"ort-json": "save_as_json", "ort-csv": "save_as_csv"}.get(format) if with_peer else None
        for _ in range(ROUNDS if writer else 1):
            ours.append(cost_of([BENCHTRAIL, "export", "--store", store, "-f", format, "-o", folder / format]))
            theirs += [elsewhere(peer_seconds, folder / "ort-json", writer)] if writer else []
        seconds = statistics.median(cost.seconds for cost in ours)
        line = f"  {format}: {seconds:.2f} s, {max(cost.peak_mb for cost in ours):.0f} MB"
        line += f", wrote {(folder / format).stat().st_size / 1e6:.1f} MB"
        if writer:
            line += f"; {writer} {statistics.median(theirs):.2f} s: {statistics.median(theirs) / seconds:.1f}x"
        print(line, flush=True)


def main() -> None:
    for kind in sys.argv[1:] or METRICS:
        with TemporaryDirectory() as name:
            measure(Path(name), kind, 100, list(FORMATS), with_peer=False)
            measure(Path(name), kind, 100_000, list(FORMATS), with_peer=True)
            if kind == "ort":
                measure(Path(name), kind, 400_000, ["ort-csv", "parquet"], with_peer=False)


if __name__ == "__main__":
    main()
