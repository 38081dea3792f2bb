"""Compare and Pareto."""

import csv
import re

import msgspec

from benchtrail import Benchmarks
from tests.web.made_up import dimensions_of, names_in, night, nights, sweep, text_of

LOADS = ["concurrency=1", "concurrency=16", "concurrency=128"]


def test_a_sweep_is_compared_load_by_load_and_its_crossover_shows(serve, store):
    store.add(sweep())
    answer = serve(store).get("/compare")
    assert names_in(answer) == LOADS
    text = text_of(answer)
    assert "made-up/8B · in=1024 · out=128 · NVIDIA H100 80GB HBM3" in text
    assert "mixed: each from -39.0% to +25.0%" in text
    assert re.search(r"crosses over .* concurrency → 1 \+25.0% 16 \+16.0% 128 -39.0%", text)


def test_series_that_differ_in_more_than_their_load_are_no_curve(serve, store):
    runs = sweep()
    for run in runs:
        run.dimensions["tp"] = str(run.metrics["concurrency_mean"])
    store.add(runs)
    answer = serve(store).get("/compare")
    assert len(names_in(answer)) == 3 and "<figure" not in answer.text


def test_a_ranking_names_each_load_and_takes_the_advice_of_its_fields(serve, store):
    store.add(sweep())
    answer = serve(store).get("/pareto", params={"where": "gpu=H100", "limits": "'tpot_mean_ms<=50'"})
    assert names_in(answer) == LOADS[::-1]
    assert re.search(r"concurrency=16 NVIDIA H100 80GB HBM3 [^/]* slurm best", text_of(answer))


def test_compare_does_not_open_on_the_versions_of_two_tools(serve, store):
    for number, (benchmark, version) in enumerate((("vllm-serve", "0.6.2"), ("ort-perf-test", "1.32.0")), 30):
        store.add([night(benchmark, number, 9, benchmark=benchmark, context={"version": version})])
    assert "Choose two selections" in text_of(serve(store).get("/compare"))
    store.add(nights())
    assert "version=0.21.0 against version=0.20.0" in text_of(serve(store).get("/compare"))


def test_runs_of_unknown_models_have_no_winner_until_they_are_said_to_be_one(serve, store):
    store.add(night(name, 0, rate, dimensions={"name": name}) for name, rate in (("tiny", 9000), ("huge", 90)))
    page = serve(store)
    assert "badge best" not in (answer := page.get("/pareto")).text and "state no model" in text_of(answer)
    assert Benchmarks(store).best()[0].best is None
    assert "tiny trtllm-bench best" in text_of(page.get("/pareto?ignore=model"))


def test_why_a_series_is_not_compared_names_no_flag(serve, store):
    store.add([*nights(), night("new", 15, 9, dimensions=dimensions_of("new", model="other"))])
    text = text_of(serve(store).get("/compare"))
    assert "no partner" in text and "--" not in text


def test_both_download_what_the_commands_say(serve, store):
    store.add(sweep())
    page, benchmarks = serve(store), Benchmarks(store)
    for view, answer in (
        ("compare", benchmarks.compare("version=0.20.0", "version=0.21.0")),
        ("pareto", benchmarks.best()),
    ):
        assert f'href="/{view}?format=json"' in page.get(f"/{view}").text
        assert page.get(f"/{view}?format=json").json() == msgspec.json.decode(msgspec.json.encode(answer))
    compared, ranked = (
        list(csv.DictReader(page.get(f"/{view}?format=csv").text.splitlines())) for view in ("compare", "pareto")
    )
    assert [(row["concurrency"], round(float(row["ratio"]), 2)) for row in compared[::2]] == [
        ("1.0", 1.25),
        ("16.0", 1.16),
        ("128.0", 0.61),
    ]
    assert [(row["concurrency"], row["best"]) for row in ranked[:2]] == [("128.0", "True"), ("16.0", "False")]
