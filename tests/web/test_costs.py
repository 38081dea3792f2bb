"""Made-up runs and prices."""

import json

import pytest

from benchtrail import Benchmarks
from tests.web.made_up import night, text_of


@pytest.fixture
def two_gpus(store):
    for gpu, rate in (("NVIDIA H100 80GB HBM3", 3000), ("L40S", 1250)):
        metrics = {"output_tokens_per_s": rate, "requests_per_s": rate / 100, "tpot_mean_ms": 10}
        store.add([night(gpu[-4:], 0, rate, context={"gpu": gpu}, metrics=metrics)])
    return store


def test_the_page_the_command_and_python_agree_on_a_fleet(serve, cli, two_gpus, monkeypatch):
    text = text_of(serve(two_gpus, prices="H100=3\nL40S=1").get("/pareto?demand=100&headroom=10%25"))
    assert "L40S · trtllm-bench · tp=1 best 1,250 100 12.5 0.2222 9 9 9" in text
    assert "3,000 100 30 0.2778 4 4 12" in text
    (ranking,) = Benchmarks(two_gpus).best(prices="H100=3, L40S=1", demand=100, headroom="10%")
    monkeypatch.setenv("BENCHTRAIL_PRICES", "NVIDIA H100=3, L40S=1")
    (printed,) = json.loads(cli("best", "--store", two_gpus.path, "--demand=100", "--headroom=10%", "--json").stdout)
    assert printed["best"]["fleet"] == {"replicas": 9, "gpus": 9, "dollars_per_hour": 9}
    assert printed["best"]["dollars_per_million_tokens"] == ranking.best.dollars_per_million_tokens


def test_the_form_overrules_the_setting_and_explains_a_mistake(serve, two_gpus):
    page = serve(two_gpus, prices="H100=3\nL40S=1")
    text = text_of(page.get("/pareto?prices=H100=2"))
    assert "no price for L40S" in text and "HBM3 · trtllm-bench · tp=1 best" in text
    answer = page.get("/pareto?prices=<b>=cheap")
    assert "is no price" in answer.text and "<b>=" not in answer.text
