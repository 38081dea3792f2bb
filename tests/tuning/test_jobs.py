import json
import os

from benchtrail.scratch import Scratch
from benchtrail.tuning.jobs import Survey
from tests.support import write
from tests.tuning.samples import group, model_file, results_file, tunableop_file

RESULTS = group({"k": 1})


def inputs_of(jobs):
    return {job.name: [entry.path for entry in job.inputs] for job in jobs}


def test_results_go_with_the_nearest_models(scratch):
    for model in ("bert/onnx/model.onnx", "bert/onnx/int8.onnx", "vit/model.onnx", "plain/model.onnx"):
        model_file(scratch / model)
    for name in ("bert/tuning/gpu0.json", "vit/gpu0.json", "vit/night/gpu1.json"):
        results_file(scratch / name, RESULTS)
    survey = Survey(Scratch(scratch))
    jobs = list(survey.jobs_with_model())
    assert inputs_of(jobs) == {
        "bert/onnx/int8": ["bert/tuning/gpu0.json"],
        "bert/onnx/model": ["bert/tuning/gpu0.json"],
        "vit/model": ["vit/gpu0.json", "vit/night/gpu1.json"],
    }
    assert survey.notes == ["No tuning results go with plain/model.onnx"]
    assert [job.name for job in jobs if job.touches("vit/night/")] == ["vit/model"]
    assert not list(survey.jobs_without_model())


def test_files_are_known_by_content_and_without_a_model_are_merged_by_folder(scratch):
    write(scratch / "a/sorted.json", json.dumps([RESULTS], sort_keys=True, indent=2))
    write(scratch / "a/windows.json", json.dumps([RESULTS]).encode("utf-16"))
    write(scratch / "a/benchmark.json", json.dumps({"ep": "CUDAExecutionProvider", "results": [1.5]}))
    write(scratch / "a/benchmark.csv", "model,latency\nValidator,3\n")
    tunableop_file(scratch / "gpu10.csv", "k,A,1")
    assert inputs_of(Survey(Scratch(scratch)).jobs_without_model()) == {
        "(root)": ["gpu10.csv"],
        "a": ["a/sorted.json", "a/windows.json"],
    }


def test_the_fingerprint_follows_results_model_weights_and_settings(scratch):
    model, results = model_file(scratch / "m.onnx", data="m.data"), results_file(scratch / "r.json", RESULTS)

    def fingerprint(settings="first"):
        (job,) = Survey(Scratch(scratch)).jobs_with_model()
        return job.fingerprint(scratch, settings)

    seen = [fingerprint(), fingerprint("last")]
    assert fingerprint() == seen[0]
    for path in (results, model, scratch / "m.data"):
        os.utime(path, (1, 1))
        seen.append(fingerprint())
    assert len(set(seen)) == 5
