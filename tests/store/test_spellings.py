import pytest

from benchtrail import Benchmarks
from tests.support import make_record

MODELS = ["made-up/Example-8B", "/models/Example-8B/", "other/Example-8B", "made-up/Example-8B-FP8"]
GPUS = ["NVIDIA H100 80GB HBM3", "8xH100", "NVIDIA GH100", "NVIDIA L40S"]


@pytest.mark.parametrize(
    ("where", "selected"),
    [
        ("gpu=H100", [0, 1]),
        ("gpu!=h100", [2, 3]),
        ("gpu=4xH100", []),
        ("gpu=L4", []),
        ("'gpu=H100 80GB', 'name>=0'", [0]),
        ("model=made-up/Example-8B", [0]),
        ("model=Made-up/example-8b", [0, 1]),
        ("model=example-8b", [0, 1, 2]),
        ("model=/models/Example-8B/", [1]),
    ],
)
def test_a_gpu_and_a_model_are_selected_however_runs_spell_them(store, where, selected):
    store.add(
        make_record(dimensions={"name": str(number), "model": model}, context={"gpu": gpu})
        for number, (model, gpu) in enumerate(zip(MODELS, GPUS, strict=True))
    )
    assert sorted(int(run.dimensions["name"]) for run in Benchmarks(store).records(where)) == selected


def test_a_name_that_runs_state_means_those_runs_alone(store):
    speeds = {"H100": 1000.0, "H100 NVL": 800.0, "L40S": 400.0}
    store.add(make_record(context={"gpu": gpu}, metrics={"output_tokens_per_s": rate}) for gpu, rate in speeds.items())
    compared = Benchmarks(store).compare_each("gpu", "gpu=L40S")
    assert {gpu: one.pairs[0].ratios[0].ratio for gpu, one in compared.items()} == {"H100": 2.5, "H100 NVL": 2.0}
