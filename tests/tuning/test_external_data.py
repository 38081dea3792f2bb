import os
from pathlib import Path

import numpy
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from benchtrail.files import as_path
from benchtrail.onnx_bench.measuring import check_loads
from benchtrail.tuning.embedding import embed
from benchtrail.tuning.model import files_of
from tests.support import write
from tests.tuning.samples import contents, embedded_in, group, holding, model_file, results_file

NEW = group({"k": 1})


@pytest.fixture
def model(tmp_path):
    results_file(tmp_path / "r.json", NEW)
    return model_file(tmp_path / "in" / "m.onnx", data="weights/m.data")


def stored_in(location):
    tensor = numpy_helper.from_array(numpy.ones(2, "float32"), "t")
    onnx.external_data_helper.set_external_data(tensor, location)
    tensor.ClearField("raw_data")
    return tensor


@pytest.mark.parametrize("output", ["in/m.onnx", "in/tuned.onnx", "elsewhere/tuned.onnx"])
def test_data_stays_external_and_the_output_loads_where_it_is(tuning, model, output):
    size, weights = model.stat().st_size, Path("in/weights/m.data").read_bytes()
    tuning("embed", output, model, "r.json")
    assert embedded_in(Path(output)) == [NEW]
    assert Path(output).stat().st_size < size + 300
    assert (Path(output).parent / "weights/m.data").read_bytes() == Path("in/weights/m.data").read_bytes() == weights


def test_equal_data_at_the_output_is_left_alone_and_other_data_is_refused(tuning, refusal, model):
    tuning("embed", "out/a.onnx", model, "r.json")
    inode = (data := Path("out/weights/m.data")).stat().st_ino
    tuning("embed", "out/b.onnx", model, "r.json")
    assert data.stat().st_ino == inode
    data.write_bytes(bytes(data.stat().st_size))
    assert "is not the external data of" in refusal("embed", "--force", "out/a.onnx", model, "r.json")


def test_data_past_2_gib_is_never_read(tuning, model):
    os.truncate(data := model.parent / "weights/m.data", 2_350_000_000)
    before = data.stat()
    tuning("embed", model, model, "r.json")
    tuning("extract", model, "out.json")
    assert data.stat() == before and Path("out.json").read_text() == Path("r.json").read_text()
    assert embedded_in(model) == [NEW]


def test_extract_needs_no_weights_but_embed_does(tuning, refusal, tmp_path):
    model = model_file(tmp_path / "m.onnx", holding(NEW), data="m.data")
    Path("m.data").unlink()
    tuning("extract", model, "r.json")
    assert "m.data is missing" in refusal("embed", "-f", "out/m.onnx", model, "r.json")


@pytest.mark.parametrize("output", ["out/m.onnx", "in/m.onnx", "in/tuned.onnx"])
def test_a_model_and_data_that_are_links_as_in_a_hub_cache(tuning, model, output):
    Path("blobs").mkdir()
    for number, path in enumerate([model, model.parent / "weights/m.data"]):
        path.symlink_to(path.rename(Path.cwd() / "blobs" / str(number)))
    blobs = contents(Path("blobs"))
    tuning("embed", output, model, "r.json")
    assert embedded_in(Path(output)) == [NEW] and contents(Path("blobs")) == blobs


def test_the_output_cannot_be_the_data(refusal, model):
    assert "is the model's external data" in refusal("embed", "in/weights/m.data", model, "r.json")


@pytest.mark.parametrize("location", ["../private", "{}/private", "link"])
def test_data_from_outside_the_models_folder_is_not_copied(refusal, model, tmp_path, location):
    (model.parent / "link").symlink_to(write(tmp_path / "private", "12345678"))
    graph = helper.make_graph([], "g", [], [], [stored_in(location.format(tmp_path))])
    write(model, helper.make_model(graph).SerializeToString())
    assert "not inside the model's folder" in refusal("embed", "out/m.onnx", model, "r.json")


def test_data_is_found_wherever_a_tensor_can_stand(tmp_path):
    def constant(location):
        return helper.make_node("Constant", [], ["c"], value=stored_in(location))

    inline = stored_in("stale")
    inline.data_location = TensorProto.DEFAULT
    branch = helper.make_graph([constant("deep")], "b", [], [], [stored_in("branch")], doc_string="long " * 2000)
    graph = helper.make_graph(
        [constant("attribute"), helper.make_node("If", ["location"], ["y"], then_branch=branch)],
        *("g", [], [], [stored_in("./top"), stored_in("top"), inline]),
        sparse_initializer=[helper.make_sparse_tensor(stored_in("sparse"), stored_in("indices"), [2])],
    )
    function = helper.make_function("d", "f", [], ["c"], [constant("function")], [])
    path = write(tmp_path / "m.onnx", helper.make_model(graph, functions=[function]).SerializeToString())
    assert files_of(path) == ["m.onnx", "attribute", "branch", "deep", "function", "indices", "sparse", "top"]


def test_to_and_from_a_remote_file_system(model, tmp_path):
    remote = as_path(f"memory://{tmp_path.name}/m.onnx")
    embed(model, remote, [tmp_path / "r.json"])
    assert check_loads(remote, "CPUExecutionProvider").version
    embed(remote, back := tmp_path / "back" / "m.onnx", [remote], existing="merge")
    assert embedded_in(back) == [NEW]
