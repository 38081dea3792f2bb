import json
import os
import subprocess
import sys

import pytest

from tests.support import write
from tests.tuning.samples import contents, embedded_in, group, model_file, results_file

pytestmark = pytest.mark.full

PRELUDE = """
import json
from airflow.sdk import DAG
from benchtrail.airflow.operators import *

def run(operator, run_id="night", **arguments):
    with DAG("own"):
        return operator(task_id=operator.__name__, **arguments).execute({"run_id": run_id})

def show(value):
    print("\\n" + json.dumps(value))
"""


@pytest.fixture
def script(airflow):
    """Run operators in a process that is configured as a worker is. Return what it shows last, or its error."""

    def run(code, **settings):
        own = {f"AIRFLOW__BENCHTRAIL__{name.upper()}": value for name, value in settings.items()}
        environment = os.environ | airflow.environment | own
        done = subprocess.run(
            [sys.executable, "-c", PRELUDE + code], env=environment, cwd=airflow.home, capture_output=True, text=True
        )
        return done.stderr if done.returncode else json.loads(done.stdout.splitlines()[-1])

    return run


def test_patterns_and_retries(script, scratch, store):
    model_file(scratch / "m.onnx")
    for node in (2, 1):
        results_file(scratch / f"node{node}/r.json", group({"k": node}))
    merged = script("""
for run_id in ("night", "night", "next night"):
    merged = run(MergeTuningResultsOperator, run_id, inputs="node*/*.json\\nnode2/r.json", labels={"gpu": "x"})
    run(OnnxBenchmarkOperator, run_id, model="m.onnx", batch_sizes=[2], repeats="3")
show(merged)
""")
    assert (merged["entries"], merged["conflicts"], merged["merged_files"]) == (1, 1, 2)
    assert "kept 1 in node1/r.json" in next(store.records()).context["conflict_sample"]
    assert sorted((record.benchmark, record.source.ingest) for record in store.records()) == [
        (benchmark, run_id) for benchmark in ("onnx-bench", "tuning-merge") for run_id in ("next night", "night")
    ]


def test_new_weights_replace_the_old_copy_and_a_damaged_model_does_not(script, airflow, scratch):
    model, _ = model_file(scratch / "m.onnx", data="m.data"), results_file(scratch / "r.json", group({"k": 1}))
    folder = airflow.output / "tuning/m"
    write(folder / "m.data", "the weights of last week"), write(folder / "m.onnx", "and their graph")
    embed = 'show(run(EmbedTuningResultsOperator, name="m", model="m.onnx", inputs=["r.json"]))'
    assert script(embed) == {"path": str(folder / "m.onnx"), "entries": 1, "conflicts": 0, "entries_loaded": 0}
    assert embedded_in(folder / "m.onnx") == [group({"k": 1})]
    before = contents(folder)
    model.write_bytes(model.read_bytes().replace(b"Relu", b"Nope"))
    failure = script(embed)
    assert "AirflowFailException" in failure and "Nope" in failure and contents(folder) == before


def test_a_job_on_object_storage(script, scratch):
    model_file(scratch / "m.onnx", data="m.data"), results_file(scratch / "r.json", group({"k": 1}))
    code = f"""
import fsspec
from airflow.sdk.io import attach
attach("memory", fs=fsspec.filesystem("memory"))
fsspec.filesystem("memory").put({f"{scratch}/"!r}, "/in/bert/", recursive=True)
(job,) = run(FindTuningJobsOperator)
merged = run(MergeTuningResultsOperator, name=job["name"], inputs="memory://in/*/*.json")
tuned = run(EmbedTuningResultsOperator, name=job["name"], model=job["model"], inputs=merged["path"])
extracted = run(ExtractTuningResultsOperator, name=job["name"], model=tuned["path"])
measured = run(OnnxBenchmarkOperator, name=job["name"], model=tuned["path"], repeats=2)
run(FinishTuningJobOperator, receipt=job["receipt"])
show([tuned["path"], extracted["entries"], measured["records"], run(FindTuningJobsOperator)])
"""
    assert script(code, scratch="memory://in", output="memory://out") == ["memory://out/tuning/bert/m/m.onnx", 1, 1, []]
