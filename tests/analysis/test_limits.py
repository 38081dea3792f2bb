import math

import pytest

from benchtrail.analysis.limits import Limit, parse_limits
from benchtrail.errors import BenchtrailError


def test_a_limit_includes_its_bound():
    ceiling, floor = parse_limits(["ttft_p99_ms<=200", " output_tokens_per_s >= 1500.5 "])
    assert [ceiling.allows(value) for value in (199, 200, 200.1)] == [True, True, False]
    assert [floor.allows(value) for value in (1500, 1500.5, 1501)] == [False, True, True]
    assert (str(ceiling), str(floor)) == ("ttft_p99_ms<=200", "output_tokens_per_s>=1500.5")


@pytest.mark.parametrize("text", ["ttft_p99_ms<=200", "ttft_p99_ms>=0"])
@pytest.mark.parametrize("value", [None, math.nan])
def test_not_measured_never_passes(text, value):
    assert not Limit.parse(text).allows(value)


@pytest.mark.parametrize("bound", ["", "=200", "<200", "<=200ms", "<=nan", "<=inf", "<=1,500"])
def test_a_malformed_limit_is_refused_with_an_example(bound):
    with pytest.raises(BenchtrailError, match="as in 'ttft_p99_ms<=200'"):
        Limit.parse(f"ttft_p99_ms{bound}")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("ttft_p99", "ttft_p99_ms"), ("TPOT_median_ms", "tpot_p50_ms"), ("itl_p99.9_ms", "itl_p99_9_ms")],
)
def test_an_unknown_metric_is_refused_with_the_nearest_names(typed, meant):
    with pytest.raises(BenchtrailError, match=f"did you mean {meant}"):
        Limit.parse(f"{typed}<=5")
