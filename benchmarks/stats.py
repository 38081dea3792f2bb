"""A push to a statistic beside RLlib's, in one process. Needs `pip install 'ray[rllib]'`.

python -m benchmarks.stats
"""

import random
import time
from math import isclose

from ray.rllib.utils.metrics import stats as theirs

from benchtrail.analysis import stats as ours

CASES = (("SumStats", None), ("MinStats", None), ("MaxStats", None), ("MeanStats", None), ("SumStats", 100))


def seconds_and_result(stats, values: list[float]) -> tuple[float, float]:
    """The closing peek is timed too, since either side may put work off until then."""
    began = time.perf_counter()
    for value in values:
        stats.push(value)
    result = stats.peek()
    return time.perf_counter() - began, result


def main() -> None:
    chance = random.Random(0)
    values = [chance.lognormvariate(5, 2) for _ in range(100_000)]
    for name, window in CASES:
        rounds = [
            [seconds_and_result(getattr(side, name)(window=window), values) for side in (theirs, ours)]
            for _ in range(5)
        ]
        (peer, expected), (mine, result) = map(min, zip(*rounds, strict=True))
        assert isclose(result, expected, rel_tol=1e-9)
        each = 1e6 / len(values)
        costs = f"RLlib {peer * each:.2f} us, benchtrail {mine * each:.2f} us"
        print(f"{name}(window={window}): {peer / mine:.1f}x ({costs})")


if __name__ == "__main__":
    main()
