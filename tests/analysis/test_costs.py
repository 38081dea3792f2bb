"""Cost, capacity and sustained load in `best`. All runs and prices are made up."""

import pytest

from benchtrail.analysis.best import best
from benchtrail.analysis.compare import compare
from benchtrail.analysis.costs import Costing, Fleet
from benchtrail.errors import BenchtrailError
from benchtrail.model.workloads import model_aliases
from tests.support import make_record


def run(name, tokens_per_s, gpu=None, metrics=None, **dimensions):
    measured = {"output_tokens_per_s": tokens_per_s, "output_tokens_mean": 100, "tpot_mean_ms": 10} | (metrics or {})
    dimensions = {"name": name, "model": "llama", "tp": "1"} | dimensions
    return make_record(dimensions=dimensions, metrics=measured, context={"gpu": gpu} if gpu else {})


def ranking_of(runs, *costing):
    (ranking,) = best(runs, costing=Costing.parse(*costing))
    return ranking


def test_prices_rank_by_dollars_a_million_tokens():
    runs = [run("big", 5910, "H100", tp="2"), run("small", 1089, "L40S"), run("new", 9000, "B200"), run("bare", 9999)]
    assert ranking_of(runs).best.dimensions["name"] == "bare"
    ranking = ranking_of(runs, "H100=3, L40S=$1")
    small, big, bare, new = ranking.configurations
    assert (ranking.ranked_by, ranking.best) == ("dollars_per_million_tokens", small)
    assert [round(one.dollars_per_million_tokens, 3) for one in (small, big)] == [0.255, 0.282]
    assert new.rejected == ["no price for B200"] and "gpu=NAME" in bare.rejected[0]
    assert ranking.notes == ["no price for B200, runs that state no GPU"]


def test_prices_that_fit_nothing_leave_the_ranking_to_throughput_and_say_so():
    ranking = ranking_of([run("a", 1000, "H100")], "H10=3")
    assert (ranking.ranked_by, ranking.notes, ranking.best.rejected) == ("throughput", ["no price for H100"], [])


@pytest.mark.parametrize(
    ("gpu", "price"),
    [("NVIDIA H100 80GB HBM3", 3), ("h100-nvl", 2), ("8xH100", 3), ("H100x8", 3), ("NVIDIA_L40S", 9), (None, 9)],
)
def test_which_price_fits(gpu, price):
    assert Costing.parse("H100=3, H100 NVL=2, L4=0.5, *=9").price_of(gpu) == price


def test_two_prices_that_fit_equally_are_refused():
    with pytest.raises(BenchtrailError, match="both fit H100 SXM"):
        Costing.parse("H100=3, SXM=4").price_of("H100 SXM")


def test_a_demand_is_met_by_whole_replicas():
    runs = [run("wide", 16_000, "H100", tp="8"), run("narrow", 1000, "H100")]
    assert ranking_of(runs, "H100=3", 20).best.fleet == Fleet(replicas=2, gpus=2, dollars_per_hour=6)
    assert ranking_of(runs, "H100=3", 300).best.fleet == Fleet(replicas=2, gpus=16, dollars_per_hour=48)
    assert ranking_of(runs[1:], None, "100", "10%").best.fleet == Fleet(replicas=11, gpus=11, dollars_per_hour=None)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *(((price,), "is no price") for price in ("H100", "=3", "H100=0", "H100=nan", "H100=2,50")),
        *(((None, demand), "is no demand") for demand in (0, "-1", "inf", "many")),
        ((None, None, "10%"), "added to a demand"),
        ((None, 5, "0.2"), "with a % sign"),
    ],
)
def test_bad_prices_and_demands(arguments, cause):
    with pytest.raises(BenchtrailError, match=cause):
        Costing.parse(*arguments)


SHORT_RUN = {"requests_per_s": 8, "duration_s": 37.5}  # 300 requests


@pytest.mark.parametrize(
    ("load", "metrics", "reason"),
    [
        ({"request_rate": "10"}, {"requests_per_s": 0.38}, "served 0.38 of the 10 requests a second offered"),
        ({"request_rate": "10"}, {"requests": 100, "duration_s": 50}, "served 2 of the 10"),
        ({"request_rate": "10"}, {"requests_per_s": 9.2}, None),
        ({"request_rate": "10"}, SHORT_RUN | {"ttft_mean_ms": 60}, None),
        ({"request_rate": "10"}, SHORT_RUN | {"ttft_mean_ms": 3000}, "served 8 of"),
        ({"request_rate": "10"}, SHORT_RUN, "served 8 of"),
        ({"request_rate": "10", "concurrency": "4"}, SHORT_RUN | {"ttft_mean_ms": 60}, "served 8 of"),
        ({"request_rate": "1", "concurrency": "256"}, {"requests_per_s": 1, "requests": 100}, None),
        ({"request_rate": "inf", "concurrency": "256"}, {"requests": 100}, "100 requests cannot fill"),
        ({"concurrency": "256"}, {"requests": 1000, "concurrency_mean": 90}, "held 90 requests in flight"),
        ({"concurrency": "256"}, {"requests": 1000, "concurrency_mean": 230}, None),
        ({}, {"requests": 10, "concurrency_mean": 8}, None),
    ],
)
def test_only_a_sustained_load_can_win_or_be_on_the_front(load, metrics, reason):
    ranking = ranking_of([run("point", 5000, metrics=metrics, **load), run("modest", 100)])
    point = ranking.configurations[0]
    assert (point.sustained, point.on_front, ranking.best is point) == (not reason,) * 3
    assert [text[: len(reason or "")] for text in point.rejected] == ([reason] if reason else [])


def test_two_names_can_be_one_model():
    runs = [run("a", 1, model="served"), run("b", 2, model="org/Llama-8B"), run("c", 3, model="/models/l8")]
    aliases = model_aliases("served=L8, l8=other/llama-8b")
    (ranking,) = best(runs, aliases=aliases)
    assert (len(best(runs)), ranking.workload["model"], len(ranking.configurations)) == (3, "llama-8b", 3)
    assert ranking.best.dimensions["model"] == "/models/l8"
    assert not compare(runs[:1], runs[1:2]).pairs and compare(runs[:1], runs[1:2], aliases=aliases).pairs
    with pytest.raises(BenchtrailError, match="NAME=OTHER_NAME"):
        model_aliases("served")
