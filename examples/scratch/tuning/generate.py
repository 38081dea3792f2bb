"""Writes the files in this folder. All are made up: no GPU tuned anything, and the model has random weights.

Run it as `.venv/bin/python examples/scratch/tuning/generate.py [FOLDER]`.
"""

import json
import sys
from pathlib import Path

import numpy
from onnx import TensorProto, helper, numpy_helper

MADE_UP = "made-up-example"
MATMUL = "onnxruntime::cuda::tunable::blas::internal::MatMulTunableOp<float>"


def small_model():
    random = numpy.random.RandomState(0)
    weights = [
        numpy_helper.from_array(random.uniform(-1, 1, shape).astype("float32"), name)
        for name, shape in (("hidden_weights", (32, 48)), ("score_weights", (48, 8)))
    ]
    nodes = [
        helper.make_node("MatMul", ["features", "hidden_weights"], ["hidden"]),
        helper.make_node("Relu", ["hidden"], ["active"]),
        helper.make_node("MatMul", ["active", "score_weights"], ["scores"]),
    ]
    features = helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", "sequence", 32])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", "sequence", 8])
    graph = helper.make_graph(nodes, MADE_UP, [features], [scores], weights)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])


def ort_results(kernels):
    validators = {
        "ORT_VERSION": "1.22.1",
        "ORT_GIT_COMMIT": "",
        "ORT_BUILD_CONFIG": "ENABLE_TRITON=1|",
        "CUDA_VERSION": "12020",
        "DEVICE_MODEL": MADE_UP,
    }
    group = {"ep": "CUDAExecutionProvider", "validators": validators, "results": {MATMUL: kernels}}
    return json.dumps([group], indent=1) + "\n"


def tunableop_results(*rows):
    lines = ["Validator,PT_VERSION,2.6.0", f"Validator,GCN_ARCH_NAME,{MADE_UP}"]
    return "".join(f"{line}\n" for line in [*lines, *(f"GemmTunableOp_Half_TN,{row}" for row in rows)])


def generate(folder):
    files = {
        "made-up-onnx/model.onnx": small_model().SerializeToString(),
        "made-up-onnx/gpu0.json": ort_results({"NN_128_48_32": 1, "NN_128_8_48": 0}).encode(),
        "made-up-onnx/gpu1.json": ort_results({"NN_128_48_32": 2, "NN_128_8_48": 0, "NN_1024_48_32": 2}).encode(),
        "made-up-pytorch/tunableop_results0.csv": tunableop_results(
            "tn_4096_64_4096,Gemm_Hipblaslt_101,0.052", "tn_4096_8_4096,Default,0.017"
        ).encode(),
        "made-up-pytorch/tunableop_results1.csv": tunableop_results(
            "tn_4096_64_4096,Gemm_Rocblas_202,0.044", "tn_4096_8_4096,Default,0.018"
        ).encode(),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
