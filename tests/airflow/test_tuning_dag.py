import json
import shutil

import pytest

from tests.support import write
from tests.tuning.samples import EXAMPLES, contents, embedded_in, group, model_file, results_file

pytestmark = pytest.mark.full

DAG = "benchtrail_tuning"


def test_the_examples_are_tuned_once_and_again_when_asked(airflow, scratch, store):
    shutil.copytree(EXAMPLES, scratch / "tuning")
    before = contents(scratch)
    tasks = airflow.run(DAG)
    assert {state for state, _ in tasks.values()} == {"success"}, airflow.failure
    folder = airflow.output / "tuning/tuning/made-up-onnx/model"
    merged = json.loads((folder / "merged.json").read_text())
    assert embedded_in(folder / "model.onnx") == json.loads((folder / "embedded.json").read_text()) == merged
    assert [(one["changed"], one["unchanged"]) for one in json.loads((folder / "diff.json").read_text())] == [([], 3)]
    assert "Gemm_Rocblas_202,0.044" in (airflow.output / "tuning/tuning/made-up-pytorch/merged.csv").read_text()
    records = {(record.benchmark, record.dimensions["name"]): record for record in store.records()}
    merge = records.pop(("tuning-merge", "tuning/made-up-onnx/model"))
    assert (merge.metrics["entries"], merge.metrics["conflicts"], merge.source.dag) == (3, 1, DAG)
    assert merge.context["conflict_sample"].endswith("NN_128_48_32: kept 1 in gpu0.json; 2 in gpu1.json")
    assert set(records) == {("tuning-merge", "tuning/made-up-pytorch"), ("onnx-bench", "tuning/made-up-onnx/model")}

    written = contents(airflow.output)
    tasks = airflow.run(DAG)
    assert tasks["find_models"] == tasks["find_others"] == ("success", []) and not airflow.failure
    assert contents(airflow.output) == written and len(list(store.records())) == 3

    airflow.run(DAG, subfolder="tuning/made-up-onnx", policy="last", batch_sizes="2,4", dims=["sequence=5"])
    shapes = [record.dimensions["shapes"] for record in store.records() if record.benchmark == "onnx-bench"]
    assert shapes == ["features=1x128x32", "features=2x5x32", "features=4x5x32"]
    assert embedded_in(folder / "model.onnx") != merged and len(list(store.records())) == 6
    assert contents(scratch) == before
    assert merge.context["output"] == str(folder / "merged.json")

    chosen = embedded_in(folder / "model.onnx")
    assert airflow.run(DAG, subfolder="tuning/made-up-onnx")["tune.finish"][0] == "success"
    assert embedded_in(folder / "model.onnx") == chosen


def test_a_scratch_with_nothing_to_tune_succeeds_and_says_so(airflow, scratch):
    write(scratch / "result.json", '{"completed": 10}')
    assert airflow.run(DAG)["find_models"] == ("success", []) and not airflow.failure
    assert "Found 0 tuning files and 0 models" in airflow.log_of("dags").read_text()
    assert not airflow.store.exists() and not airflow.output.exists()


def test_one_bad_folder_fails_the_run_but_not_the_others(airflow, scratch):
    good = "{{ 7*7 }} [x]"  # A folder's name is neither a template nor a pattern.
    for name, kernel in (("bad", "one"), (good, 1)):
        model_file(scratch / name / "m.onnx", data="m.data")
        results_file(scratch / name / "r.json", group({"k": kernel}))
    airflow.run(DAG)
    assert "bad/r.json: group 1" in airflow.failure
    assert embedded_in(airflow.output / "tuning" / good / "m/m.onnx") == [group({"k": 1})]
    assert [path.parent.parent.name for path in airflow.output.rglob("*.done")] == [good]
