"""How often `bisect` and `ab` are right on made-up noise of several shapes, and for how many runs.

Run: python -m benchmarks.experiments [--problems 300] [--seed 1]
"""

import argparse
import math
import random
from collections import Counter
from statistics import fmean, median

from benchtrail.analysis.bisection import advise, believe
from benchtrail.analysis.sequential import Standing, side_of
from benchtrail.experiments.ab import MAX_AB_RUNS
from benchtrail.experiments.bisect import MAX_BISECT_RUNS
from benchtrail.model.text import table

REVISIONS, THRESHOLD, METRIC = 64, 0.03, "latency_p50_ms"
SHAPES = ("normal", "bimodal", "drifting", "wandering")


class Machine:
    """Gives the logarithm of a latency. Its scatter is anywhere from 0.5% to 2%."""

    def __init__(self, shape, rng):
        self.rng, self.runs, self.level = rng, 0, 0.0
        self.scatter = 0.005 * 4 ** rng.random()
        # As when some runs land on a slower host.
        self.slow_share, self.slow_by = (
            (rng.uniform(0.1, 0.5), rng.uniform(0.02, 0.08)) if shape == "bimodal" else (0, 0)
        )
        self.slope = rng.uniform(-0.004, 0.004) if shape == "drifting" else 0
        self.wander = self.scatter / 2 if shape == "wandering" else 0

    def run(self, harm):
        self.runs += 1
        self.level += self.slope + self.rng.gauss(0, self.wander)
        slow = self.slow_by if self.rng.random() < self.slow_share else 0
        return harm + self.level + slow + self.rng.gauss(0, self.scatter)


def search(measure, unbuildable=(), count=REVISIONS):
    """Bisect with a function that gives a revision's harm. Return the last advice and belief."""
    samples, met = [(0, measure(0)), (count - 1, measure(count - 1))], set()
    while True:
        advice = advise(belief := believe(samples, count, math.log1p(THRESHOLD)), samples, met)
        if advice.next is None or len(samples) + len(met) >= MAX_BISECT_RUNS:
            return advice, belief
        if advice.next in unbuildable:
            met.add(advice.next)
        else:
            samples.append((advice.next, measure(advice.next)))


def bisection(machine, rng, steps=None):
    """One problem in five has no step. The others have one of 3% to 20%."""
    sizes = {at: 0.03 * (20 / 3) ** rng.random() for at in rng.sample(range(1, REVISIONS), steps or rng.random() < 0.8)}
    advice, _ = search(lambda at: machine.run(sum(size for first, size in sizes.items() if at >= first)))
    if advice.verdict == "found":
        return "right" if advice.bounds[1] in sizes else "blamed wrongly"
    return "undecided" if advice.verdict == "undecided" else "missed" if sizes else "right"


def two_steps(machine, rng):
    return bisection(machine, rng, steps=2)


def comparison(machine, rng):
    """Half of the candidates are unchanged, and the others 6% to 20% slower."""
    size, trials = rng.choice([0, 0.06 * (20 / 6) ** rng.random()]), []
    for number in range(MAX_AB_RUNS):
        trials.append((side_of(number), math.exp(machine.run(size * side_of(number)))))
        if number % 2 and number > 1:
            old, new = (median(value for own, value in trials if own == side) for side in (False, True))
            standing, fails = Standing(trials, METRIC, THRESHOLD, among=1), new / old - 1 > THRESHOLD
            if standing.is_past if fails else standing.is_within:
                return "right" if fails == bool(size) else "missed" if size else "blamed wrongly"
    return "undecided"


def score(problem, shape, count, seed):
    """Return the share of each ending, and the mean number of runs."""
    endings, runs = Counter(), []
    for number in range(count):
        rng = random.Random(f"{problem.__name__} {shape} {seed} {number}")
        endings[problem(machine := Machine(shape, rng), rng)] += 1 / count
        runs.append(machine.runs)
    return endings, fmean(runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    arguments, rows = parser.parse_args(), []
    columns = ("right", "blamed wrongly", "missed", "undecided")
    cases = [*((problem, shape) for problem in (bisection, comparison) for shape in SHAPES), (two_steps, "normal")]
    for problem, shape in cases:
        endings, runs = score(problem, shape, arguments.problems, arguments.seed)
        rows.append([problem.__name__, shape, *(f"{endings[key]:.1%}" for key in columns), f"{runs:.1f}"])
    print(*table(["problem", "noise", *columns, "runs"], rows), sep="\n")


if __name__ == "__main__":
    main()
