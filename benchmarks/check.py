"""`check` beside Apache Otava, and the gate's false findings when it looks again every night.

python -m benchmarks.check speed PYTHON_WITH_OTAVA [--metrics 10]
python -m benchmarks.check replay [--seed 2] [--scorer PATH/TO/score_detector.py]
python -m benchmarks.check fleet [--seed 2] [--models 10]

All series are made up: Student's t noise of 0.5-3%, and one run in 100 a spike of 5-30%.
"""

import argparse
import json
import runpy
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import BENCHTRAIL, cost_of, report

METRICS = [f"{family}_{stat}_ms" for family in ("latency", "ttft") for stat in ("mean", "p50", "p90", "p95", "p99")]
NIGHTS = 365
FIRST_NIGHT = datetime(2025, 1, 1, tzinfo=UTC)

# Otava at its best: its library on bare numbers, with nothing to parse and nothing to report.
# Its command spends minutes on the dates of these runs.
OTAVA_LIBRARY = """
import sys, numpy
from otava.analysis import compute_change_points
for series in numpy.load(sys.argv[1]):
    for values in series:
        compute_change_points(values.tolist())
"""


def unchanged(chance: np.random.Generator, nights: int) -> np.ndarray:
    values = 100 * (1 + chance.uniform(0.005, 0.03) * chance.standard_t(4, nights) / np.sqrt(2))
    spikes = chance.uniform(0.05, 0.3, nights) * chance.choice([0, 1, -1], nights, p=[0.99, 0.008, 0.002])
    return (values * (1 + spikes)).round(3)


def write_inputs(folder: Path, count: int, metrics: int) -> None:
    """The same numbers as a store and as an array. Every tenth series gets 15% slower."""
    from benchtrail import Store
    from tests.support import make_record

    chance, names = np.random.default_rng(0), METRICS[:metrics]
    values = np.array([[unchanged(chance, NIGHTS) for _ in names] for _ in range(count)])
    values[::10, :, 300:] *= 1.15
    np.save(folder / "values.npy", values)
    times = [FIRST_NIGHT + timedelta(days=night) for night in range(NIGHTS)]
    store = Store(folder / "store")
    for night, time in enumerate(times):
        context = {"version": f"0.{night // 30}.0", "occasion": f"{time:%F}"}
        store.add(
            make_record(
                time=time,
                dimensions={"name": f"s{number}"},
                context=context,
                metrics=dict(zip(names, row, strict=True)),
            )
            for number, row in enumerate(values[:, :, night].tolist())
        )


def speed(otava: str, count: int, metrics: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        # In a child, since no process that this one starts can show less memory than it has used.
        code = f"from benchmarks.check import *; write_inputs(Path({name!r}), {count}, {metrics})"
        subprocess.run([sys.executable, "-c", code], check=True)
        check = [BENCHTRAIL, "check", "--store", folder / "store", "--json"]
        first = cost_of(check, codes=(1,))
        found = json.loads(subprocess.run(check, capture_output=True).stdout)["regressions"]
        true = {row["series"] for row in found if int(row["dimensions"]["name"][1:]) % 10 == 0}
        print(f"{count:,} series of {NIGHTS} runs and {metrics} metrics")
        print(f"found {len(true)} of {len(range(0, count, 10))} regressions, and {len(found) - len(true)} others")
        print(f"first check, which also builds the snapshot: {first.seconds:.2f} s, {first.peak_mb:.0f} MB")
        ours = sorted(cost_of(check, codes=(1,)) for _ in range(3))[1]
        report("beside Otava's library", cost_of([otava, "-c", OTAVA_LIBRARY, folder / "values.npy"]), ours)


def replay(seed: int, count: int, scorer: str | None) -> None:
    """Count the nights on which a finding opens for a benchmark of ten metrics in which nothing ever changes."""
    from benchtrail.gate.verdicts import Rules, judge
    from benchtrail.model.columns import Series
    from benchtrail.model.series import moment
    from benchtrail.model.timelines import Timeline

    if scorer:
        made = [case.values for case in runpy.run_path(scorer)["generate"](seed, 2 * count) if not case.steps]
    else:
        chance = np.random.default_rng(seed)
        made = [unchanged(chance, chance.integers(30, NIGHTS + 1)) for _ in range(count)]
    made.sort(key=len)  # so that little is cut off when ten become one benchmark
    nights = false = suspects = 0
    for start in range(0, len(made) - 9, 10):
        length = len(made[start])
        table = np.array([values[:length] for values in made[start : start + 10]])
        times = [86400.0 * night for night in range(length)]
        rows = [(str(night), "made-up.log", "{}", {}) for night in range(length)]
        was_open = False
        for night in range(1, length + 1):
            metrics = dict(zip(METRICS, table[:, :night], strict=True))
            series = Series(timeline=Timeline("replay", {}, times[:night]), rows=rows[:night], metrics=metrics)
            findings = judge(series, Rules(), moment(times[night - 1])).findings
            is_open = any(finding.open for finding in findings)
            false += is_open and not was_open
            suspects += any(finding.kind == "suspect" for finding in findings)
            was_open = is_open
        nights += length
    print(f"{nights:,} benchmark-nights: {false} false findings ({5000 * false / nights:.2f} per 5,000)")
    print(f"suspects, which fail nothing: {suspects / nights:.1%} of nights")


def fleet(seed: int, models: int, nights: int) -> None:
    """Count the incidents of 500 unchanged series of four metrics that share a machine effect of 1% a night."""
    from benchtrail import Benchmarks, Store
    from tests.support import make_record

    chance, names = np.random.default_rng(seed), ["output_tokens_per_s", "ttft_p50_ms", "tpot_p50_ms", "latency_p50_ms"]
    slowness = np.array([[unchanged(chance, nights) for _ in names] for _ in range(500)]) / 100
    slowness *= 1 + 0.01 * chance.standard_normal(nights)
    slowness[:, 0] = 1 / slowness[:, 0]
    with TemporaryDirectory() as folder:
        (store := Store(folder)).add(
            make_record(
                time=FIRST_NIGHT + timedelta(days=night, seconds=30 * number),
                dimensions={"name": "nightly", "model": f"made-up-{number % models}", "concurrency": str(number)},
                context={"commit": f"{night:07x}"},
                metrics=dict(zip(names, row, strict=True)),
            )
            for night in range(nights)
            for number, row in enumerate(slowness[:, :, night].tolist())
        )
        with store.history() as history:
            days = (f"until={FIRST_NIGHT + timedelta(days=night):%F}" for night in range(nights))
            found = {one.id: one.title for day in days for one in Benchmarks(store, history).check(day).incidents}
    print(
        *found.values(),
        f"{len(found)} false incidents in {nights} nights: {30 * len(found) / nights:.2f} a month",
        sep="\n",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    jobs = parser.add_subparsers(required=True)
    (job := jobs.add_parser("speed")).set_defaults(job=speed)
    job.add_argument("otava", help="a Python that has apache-otava")
    job.add_argument("--count", type=int, default=2000)
    job.add_argument("--metrics", type=int, default=1, choices=range(1, 11))
    (job := jobs.add_parser("replay")).set_defaults(job=replay)
    job.add_argument("--seed", type=int, default=1)
    job.add_argument("--count", type=int, default=2000)
    job.add_argument("--scorer", help="take the unchanged series of this file's generate(seed, count)")
    (job := jobs.add_parser("fleet")).set_defaults(job=fleet)
    job.add_argument("--seed", type=int, default=1)
    job.add_argument("--models", type=int, default=10)
    job.add_argument("--nights", type=int, default=90)
    arguments = vars(parser.parse_args())
    arguments.pop("job")(**arguments)


if __name__ == "__main__":
    main()
