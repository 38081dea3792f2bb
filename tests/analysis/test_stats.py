import json
import math
import time
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchtrail.analysis import stats as kinds
from benchtrail.analysis.stats import EmaStats, MaxStats, MeanStats, MinStats, PercentilesStats, SumStats
from benchtrail.errors import BenchtrailError
from tests.support import CORPUS


def filled(kind, values, **options):
    stats = kind(**options)
    for value in values:
        stats.push(value)
    return stats


def travelled(stats):
    return type(stats).from_state(json.loads(json.dumps(stats.to_state(), allow_nan=False)))


def merged(kind, *children, **options):
    parent = kind(**options)
    parent.merge(children)
    return parent


@pytest.mark.parametrize(("kind", "result"), [(SumStats, 16), (MeanStats, 4), (MinStats, 1), (MaxStats, 10)])
def test_merging_gives_the_result_of_all_the_values(kind, result):
    children = [travelled(filled(kind, values).drain()) for values in ([1, 2, math.nan, 3], [10], [], [math.nan])]
    assert merged(kind, *children).peek() == result


@pytest.mark.parametrize("kind", [SumStats, MeanStats, MinStats, MaxStats])
@pytest.mark.parametrize("window", [None, 3])
@pytest.mark.parametrize("nans", [0, 1, 2])
def test_no_numbers_always_give_nan(kind, window, nans):
    assert math.isnan(filled(kind, nans * [math.nan], window=window).peek())


def test_a_window_goes_on_after_a_journey_and_past_the_buffer():
    stats = travelled(filled(MeanStats, [*range(5000), math.nan], window=3))
    assert (stats.peek(), len(stats)) == (4998.5, 3)
    stats.push(1)
    assert stats.peek() == 2500


@given(st.lists(st.lists(st.floats(-1e300, 1e300))))
def test_sums_are_correctly_rounded(groups):
    parent = merged(SumStats, *(travelled(filled(SumStats, [0, *values])) for values in [[], *groups]))
    assert parent.peek() == float(sum(Fraction(value) for values in groups for value in values))


def test_long_sums_are_exact_and_small():
    stats = filled(SumStats, 3000 * [1e16, 1, -1e16])
    assert (stats.peek(), len(stats)) == (3000, 1)
    assert filled(SumStats, [2**62, np.int64(2**62)]).peek() == 2**63


def test_opposite_infinities_are_never_forgotten():
    assert travelled(filled(SumStats, [math.inf, 5])).peek() == math.inf
    stats = travelled(filled(SumStats, [math.inf, -math.inf]))
    stats.push(5)
    assert math.isnan(stats.peek())


def test_what_arrives_twice_counts_once():
    child = filled(SumStats, [1, 2])
    early = travelled(child)
    child.push(4)
    root = merged(SumStats, merged(SumStats, child), travelled(merged(SumStats, child)), early)
    root.merge([child, root])
    assert root.peek() == 7


def test_a_retry_replaces_its_earlier_try_but_a_drained_source_adds():
    tries = [filled(SumStats, [count], source="task", started=0, ended=end) for count, end in ((9, 1), (5, 2))]
    assert merged(SumStats, *tries).peek() == merged(SumStats, *reversed(tries)).peek() == 5
    first = tries[0].drain()
    tries[0].push(1)
    assert merged(SumStats, first, tries[0].drain()).peek() == 10


def test_a_push_after_a_merge_adds_and_reduce_empties():
    root = merged(SumStats, *(filled(SumStats, [value]) for value in (1, 2, 4)))
    root.push(10)
    assert (root.peek(latest_merged_only=True), root.reduce(), len(root)) == (7, 17, 0)


def test_throughput_is_over_the_wall_clock_of_the_sources():
    children = [filled(SumStats, [600], started=start, ended=start + 2) for start in (100, 101)]
    assert travelled(merged(SumStats, travelled(merged(SumStats, *children)))).throughput() == 400
    restored = travelled(filled(SumStats, [500], started=time.time() - 1))
    rate = restored.throughput()
    time.sleep(0.01)
    assert 100 < rate == restored.throughput() <= 500
    with pytest.raises(BenchtrailError, match="no throughput"):
        SumStats(3).throughput()


def test_anything_with_a_float_is_taken_and_nothing_else():
    stats = filled(SumStats, [np.float32(0.5), np.array(2), Fraction(1, 2), True])
    for value in ("1", None, [1], np.ones(2)):
        with pytest.raises(TypeError):
            stats.push(value)
    assert stats.peek() == 4


def test_mistakes_are_refused_at_once():
    with pytest.raises(TypeError, match="cannot merge MaxStats into SumStats"):
        merged(SumStats, MaxStats())
    for mistake in (
        lambda: merged(SumStats, SumStats(2)),
        lambda: SumStats.from_state(MaxStats().to_state()),
        lambda: SumStats.from_state({"values": [1]}),
        lambda: SumStats(0),
        lambda: PercentilesStats([101]),
        lambda: EmaStats(2),
    ):
        with pytest.raises(BenchtrailError):
            mistake()


def test_percentiles_agree_with_numpy():
    values = np.random.default_rng(0).lognormal(size=5000)
    halves = [travelled(filled(PercentilesStats, half)) for half in np.split(values, 2)]
    result = merged(PercentilesStats, *halves).peek()
    assert list(result.values()) == pytest.approx(np.percentile(values, list(result)))


CASES = CORPUS / "sum_stats_cases.json"
# Where a case's marked quirk makes RLlib's answer wrong, the right one.
MENDED = {
    "sum_only_nan": {"peek_after_each_push": ["NaN", "NaN"], "len": 0, "reduce": "NaN"},
    "sum_rounding_and_infinities": {
        "peek_after_each_push": [1e16, 1e16, 1, "Infinity", "NaN", "NaN"],
        "len": 2,
        "reduce": "NaN",
    },
    "mean_of_means": {"peek_after_each_round": [4], "peek_latest_merged_only": 4, "reduce": 4},
}


def comparable(value):
    if isinstance(value, dict):
        return {float(rank): comparable(item) for rank, item in value.items()}
    return list(map(comparable, value)) if isinstance(value, list) else str(float("nan" if value is None else value))


@pytest.mark.full
@pytest.mark.skipif(not CASES.exists(), reason="no corpus")
def test_rllibs_own_results():
    cases = json.loads(CASES.read_text())["cases"]
    assert MENDED.keys() <= {case["name"] for case in cases if "quirk" in case}
    for case in cases:
        kind, options = getattr(kinds, case["cls"]), case["kwargs"]
        for way, expected in case["expected"].items() if case["kind"] == "merge" else [("leaf", case["expected"])]:
            stats = kind(**options)
            seen = {"peek_when_new": stats.peek(), "peek_after_each_push": [], "peek_after_each_round": []}
            for value in case.get("push", ()):
                stats.push(float(value))
                seen["peek_after_each_push"].append(stats.peek())
            for round_ in case.get("rounds", ()):
                children = [filled(kind, map(float, values), **options) for values in round_]
                stats.merge(child.drain() if way == "children_reduced_first" else child for child in children)
                seen["peek_after_each_round"].append(stats.peek())
            seen |= {"peek_latest_merged_only": stats.peek(latest_merged_only=True), "len": len(stats)}
            stats = travelled(stats)  # The state has another layout than RLlib's, so it is tested by what it restores.
            seen |= {"reduce": stats.reduce(), "peek_after_reduce": stats.peek()}
            for key, value in (expected | MENDED.get(case["name"], {})).items():
                assert key == "state" or comparable(seen[key]) == comparable(value), (case["name"], way, key)
