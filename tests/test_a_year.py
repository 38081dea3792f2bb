"""Made-up nights whose truth is known: each run is stored once, and the gate is red exactly when it should be."""

import os
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest

from benchtrail import Benchmarks
from tests.samples.trtllm import Bench
from tests.samples.vllm import Serve
from tests.support import write

FIRST_NIGHT = datetime(2025, 1, 1, 3)
TRACEBACK = "Traceback (most recent call last):\nImportError: libmadeup.so: cannot open shared object file\n"
KEPT_LOGS = 4


def episodes(chance):
    """Yield what happens each night, and whether the gate should be red after it."""
    while True:
        yield from [("good", False)] * chance.randint(8, 14)
        match chance.choice(["failure", "failure", "spike", "slowdown", "upgrade", "bad upgrade"]):
            case "failure":
                yield from ((chance.choice(["crash", "hang", "traceback"]), True) for _ in range(chance.randint(1, 3)))
            case "spike":  # Where there are two in a month, two slow nights would prove nothing.
                yield from [("slow", False)] + [("good", False)] * 20
            case "upgrade":
                yield "upgrade", False
            case kind:  # A collapse shows on its second night, and its end on the third.
                yield "slow upgrade" if kind == "bad upgrade" else "slow", False
                yield from [("slow", True)] * chance.randint(3, 6) + [("good", True)] * 2


@dataclass
class Nightly:
    """`dated` is later archived, `rotated` is rotated, and `overwritten` is a log with no date in it."""

    name: str
    chance: random.Random
    setting: int = 1
    runs: list = field(default_factory=list)
    drawn: set = field(default_factory=set)

    def text(self, event, time):
        self.setting += "upgrade" in event
        # Real reports with no date differ in some figure. These follow from one number, so that must not repeat.
        while (seconds := round((100 if "slow" in event else 50) * self.chance.gauss(1, 0.003), 3)) in self.drawn:
            pass
        self.drawn.add(seconds)
        self.runs.append({"crash": "failed", "traceback": "failed", "hang": "incomplete"}.get(event, "complete"))
        if self.name == "overwritten":
            run = Serve(seconds)
            start, crash = run.arguments(), run.arguments() + TRACEBACK
        else:
            run = Bench(seconds, model=f"made-up/Example-{self.setting}", ended=time)
            start, crash = run.start(), run.crash()
        return {"crash": crash, "hang": start, "traceback": TRACEBACK}.get(event) or run.log()

    def make_room(self, scratch, time):
        if self.name == "rotated":
            for number in range(KEPT_LOGS, -1, -1):
                if (log := scratch / f"rotated.log.{number}".removesuffix(".0")).exists():
                    log.replace(scratch / f"rotated.log.{min(number + 1, KEPT_LOGS)}")
        elif self.name == "dated" and (old := scratch / f"{time - timedelta(days=KEPT_LOGS):%F}").exists():
            os.renames(old, scratch / "archive" / old.name)
        return scratch / (f"{time:%F}/dated.log" if self.name == "dated" else f"{self.name}.log")


@pytest.mark.parametrize(("seed", "count"), [(0, 45), pytest.param(1, 365, marks=pytest.mark.full)])
def test_nights(scratch, store, seed, count):
    chance, benchmarks = random.Random(seed), Benchmarks(store)
    nightlies = [(Nightly(name, chance), episodes(chance)) for name in ("dated", "rotated", "overwritten")]
    for night in range(count):
        time, should_be_red = FIRST_NIGHT + timedelta(days=night), set()
        stamp = (time.replace(tzinfo=UTC).timestamp(),) * 2
        for nightly, story in nightlies:
            event, is_red = next(story)
            log, text = nightly.make_room(scratch, time), nightly.text(event, time)
            if nightly.name != "overwritten" and chance.random() < 0.1:  # An ingest meets the log half written.
                os.utime(write(log, text[: len(text) // 2]), (stamp[0] - 60,) * 2)
                benchmarks.ingest(scratch)
            os.utime(write(log, text), stamp)
            should_be_red |= {nightly.name} if is_red else set()
        benchmarks.ingest(scratch)
        result = benchmarks.check(f"until={time + timedelta(hours=12):%FT%H:%M}")
        assert {series.dimensions["name"] for series, _ in result.open_findings()} == should_be_red, f"night {night}"
    assert benchmarks.ingest(scratch, reread=True).added == 0
    for nightly, _ in nightlies:
        assert [run.status for run in benchmarks.records(f"name={nightly.name}")] == nightly.runs
