import json

import numpy
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from benchtrail.errors import BenchtrailError
from benchtrail.model.metrics import describe
from benchtrail.onnx_bench.workload import Workload, input_shapes
from tests.support import write
from tests.tuning.samples import group, holding, model_file


def records_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def one_node_model(path, op, inputs, weights=()):
    values = [helper.make_tensor_value_info(*described) for described in inputs]
    node = helper.make_node(op, [each.name for each in (*weights, *values)], ["y"])
    graph = helper.make_graph([node], "g", values, [helper.make_empty_tensor_value_info("y")], weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    return write(path, model.SerializeToString())


def test_a_record_for_each_batch_size(cli, tmp_path, store):
    model = model_file(tmp_path / "m.onnx", holding(group({"k": 1})), data="m.data")
    options = [
        "-b",
        "1,4",
        "--dim",
        "sequence=7",
        "--repeats",
        20,
        "--threads",
        1,
        "--name",
        "tiny",
        "--label",
        "gpu=x",
    ]
    one, four = records_of(done := cli("onnx-bench", model, *options, "--store", store.path))
    assert "CPUExecutionProvider loaded none of them" in done.stderr
    assert four["dimensions"] == {
        "name": "tiny",
        "provider": "CPUExecutionProvider",
        "batch_size": "4",
        "shapes": "features=4x7x32",
        "threads": "1",
        "gpu": "x",
    }
    assert (four["benchmark"], four["context"]["version"]) == ("onnx-bench", onnxruntime.__version__)
    assert four["context"]["tuning_entries_loaded"] == "0"  # The CPU provider takes none.
    figures = four["metrics"]
    assert all(map(describe, figures))
    assert (one["metrics"]["requests"], figures["requests"]) == (20, 80)
    assert figures["requests_per_s"] == pytest.approx(4 * 1000 / figures["latency_mean_ms"])
    ranked = [figures[f"latency_{stat}_ms"] for stat in ("min", "p50", "p90", "p95", "p99", "max")]
    assert ranked[0] > 0 and ranked == sorted(ranked)
    assert {record.id for record in store.records()} == {one["id"], four["id"]}


def test_peak_memory_is_that_of_each_batch_size_alone(cli, tmp_path):
    model = one_node_model(tmp_path / "m.onnx", "Relu", [("x", TensorProto.FLOAT, ["n", 1 << 18])])
    large, small = records_of(cli("onnx-bench", model, "-b", "128,1", "--repeats", 1, "--warmup", 0))
    # 128 MiB go in, and as much comes out.
    assert 0.26 < large["metrics"]["peak_memory_gb"] - small["metrics"]["peak_memory_gb"] < 0.5
    assert "latency_std_ms" not in small["metrics"]


def test_made_up_ids_are_valid_indices(cli, tmp_path):
    table = numpy_helper.from_array(numpy.ones((1, 4), "float32"), "table")
    model = one_node_model(tmp_path / "m.onnx", "Gather", [("ids", TensorProto.INT64, [None, None])], [table])
    (record,) = records_of(cli("onnx-bench", model, "--repeats", 2))
    assert record["dimensions"]["shapes"] == "ids=1x128"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--provider", "NoSuchExecutionProvider"], "has no NoSuchExecutionProvider, only"),
        (["--shape", "features=1x2x3"], "does not run on inputs of features=1x2x3"),
        (["--batch-size", "0"], "a batch size is '0'"),
        (["--output", "{}"], "names a model"),
    ],
)
def test_no_record_is_made_of_what_was_not_measured(cli, tmp_path, options, cause):
    model = model_file(tmp_path / "m.onnx")
    done = cli("onnx-bench", model, *(option.format(model) for option in options), code=2)
    assert cause in done.stderr and not done.stdout


TEXT = {"ids": ["batch_size", "length"], "scales": [3]}


@pytest.mark.parametrize(
    ("declared", "settings", "size", "expected"),
    [
        (TEXT, {"dims": ["length=5"]}, 8, ({"ids": [8, 5], "scales": [3]}, 8)),
        (TEXT, {"shapes": ["ids=2x9"]}, None, ({"ids": [2, 9], "scales": [3]}, 2)),
        (TEXT, {"dims": ["batch_size=6"]}, None, ({"ids": [6, 128], "scales": [3]}, 6)),
        ({"x": ["time", "batch", 4]}, {}, 8, ({"x": [128, 8, 4]}, 8)),
        ({"rate": [], "x": ["N", None], "y": [None]}, {}, 8, ({"rate": [], "x": [8, 128], "y": [8]}, 8)),
        ({"image": [4, 3, 9, 9]}, {}, None, ({"image": [4, 3, 9, 9]}, 4)),
        ({}, {}, None, ({}, 1)),
    ],
)
def test_shapes_and_the_batch_size_that_they_really_have(declared, settings, size, expected):
    assert input_shapes(declared, Workload.parse(**settings), size) == expected


@pytest.mark.parametrize(
    ("declared", "settings", "cause"),
    [
        ({"image": [1, 3, 9, 9]}, {}, "fixed at 1, so it cannot be 8"),
        (TEXT, {"shapes": ["ids=2x9"]}, "fixed at 2, so it cannot be 8"),
        (TEXT, {"dims": ["len=5"]}, "no dynamic axis 'len'; it has batch_size, length"),
        (TEXT, {"shapes": ["id=8x5"]}, "no input 'id'"),
        (TEXT, {"shapes": ["ids=8"]}, "has 2 axes, not 1"),
        (TEXT, {"dims": ["128"]}, "is not NAME=LENGTH"),
    ],
)
def test_settings_that_do_not_fit_the_model_are_refused(declared, settings, cause):
    with pytest.raises(BenchtrailError, match=cause):
        input_shapes(declared, Workload.parse(**settings), 8)
