"""Made-up tuning results and models, and the real tools that judge them."""

import json
import runpy
import sys
from unittest.mock import patch

import numpy
import onnx
import onnxruntime

from tests.support import REPOSITORY, write

EXAMPLES = REPOSITORY / "examples" / "scratch" / "tuning"
generator = runpy.run_path(str(EXAMPLES / "generate.py"))

OP = "onnxruntime::cuda::GemmTunableOp<float, 1>"


def group(kernels, device="A", ep="CUDAExecutionProvider"):
    return {"ep": ep, "validators": {"ORT_VERSION": "1.22.1", "DEVICE_MODEL": device}, "results": {OP: kernels}}


def results_file(path, *groups):
    return write(path, json.dumps(groups))


def tunableop_file(path, *rows, version="2.6.0"):
    lines = [f"Validator,PT_VERSION,{version}", "Validator,GCN_ARCH_NAME,gfx942", *(f"Gemm,{row}" for row in rows)]
    return write(path, "".join(f"{line}\n" for line in lines))


def model_file(path, *metadata, data=None):
    model = generator["small_model"]()
    for key, value in metadata:
        model.metadata_props.add(key=key, value=value)
    (path.parent / (data or "x")).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, format="protobuf", save_as_external_data=bool(data), location=data)
    return path


def holding(*groups):
    return "tuning_results", json.dumps(groups)


def loaded(path):
    """Return the outputs that onnxruntime computes, and the tuning results that it saw."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    (scores,) = session.run(None, {"features": numpy.linspace(-1, 1, 64, dtype="float32").reshape(1, 2, 32)})
    return scores.tolist(), json.loads(session.get_modelmeta().custom_metadata_map.get("tuning_results", "null"))


def embedded_in(path):
    """Return the results in a copy of the small model, having checked that it is valid and computes what it did."""
    onnx.checker.check_model(str(path))
    scores, results = loaded(path)
    assert scores == loaded(EXAMPLES / "made-up-onnx" / "model.onnx")[0]
    return results


def offline_tuning(*arguments):
    """Run ONNX Runtime's own tool."""
    from onnxruntime.tools.offline_tuning import main

    with patch.object(sys, "argv", ["offline_tuning", *map(str, arguments)]):
        main()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
