"""Loads and times one model. It is a process of its own, so that its peak memory is the model's, a crash in native
code is only an error, and no other module imports onnxruntime. A Request comes on stdin; the answer goes to a file.
"""

import re
import resource
import sys
import time
from pathlib import Path
from typing import Any

import msgspec
import numpy
import onnxruntime

from benchtrail.errors import BenchtrailError
from benchtrail.onnx_bench.workload import Answer, Request, input_shapes

_NUMPY_TYPES = {"float": "float32", "double": "float64", "string": "str"}
_PERCENTILES = (50, 90, 95, 99)


def probe(request: Request) -> Answer:
    began = time.perf_counter()
    session = _session(request)
    answer = Answer(
        version=onnxruntime.__version__,
        load_s=time.perf_counter() - began,
        tuning_entries=sum(
            len(kernels) for group in session.get_tuning_results() for kernels in group["results"].values()
        ),
    )
    if request.batch_size is not None:
        _measure(session, request, answer)
    return answer


def _session(request: Request) -> Any:
    provider, available = request.workload.provider, onnxruntime.get_available_providers()
    if provider not in available:
        raise BenchtrailError(f"this onnxruntime has no {provider}, only {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request.workload.threads or 0
    session = onnxruntime.InferenceSession(request.model, options, providers=[provider], enable_fallback=False)
    # Left to itself the runtime goes on with the CPU, whose figures would then be stored as the GPU's.
    session.disable_fallback()
    if provider not in session.get_providers():
        raise BenchtrailError(f"{provider} did not start, and the model would have run on the CPU")
    return session


def _measure(session: Any, request: Request, answer: Answer) -> None:
    workload, inputs = request.workload, session.get_inputs()
    answer.shapes, answer.batch_size = input_shapes(
        {i.name: i.shape for i in inputs}, workload, request.batch_size or None
    )
    try:
        feed = {given.name: _made_up(given, answer.shapes[given.name]) for given in inputs}
        for _ in range(workload.warmup):
            session.run(None, feed)
        seconds = []
        for _ in range(workload.repeats):
            began = time.perf_counter()
            session.run(None, feed)
            seconds.append(time.perf_counter() - began)
    except Exception as error:
        raise BenchtrailError(f"it does not run on inputs of {answer.shapes_text}: {error}") from error
    ms, samples = numpy.array(seconds) * 1000, answer.batch_size * workload.repeats
    statistics = {"mean": ms.mean(), "min": ms.min(), "max": ms.max()}
    statistics |= {f"p{rank}": numpy.percentile(ms, rank) for rank in _PERCENTILES}
    if len(ms) > 1:
        statistics["std"] = ms.std(ddof=1)
    answer.metrics = {f"latency_{name}_ms": float(value) for name, value in statistics.items()} | {
        "requests": samples,
        "duration_s": sum(seconds),
        "requests_per_s": samples / sum(seconds),
        "peak_memory_gb": _peak_bytes() / 1e9,
    }


def _made_up(given: Any, shape: list[int]) -> Any:
    found = re.fullmatch(r"tensor\((float|float16|double|bool|string|u?int(?:8|16|32|64))\)", given.type)
    if not found:
        raise BenchtrailError(f"no value can be made up for {given.name!r}, which is a {given.type}")
    kind = numpy.dtype(_NUMPY_TYPES.get(found[1], found[1]))
    if kind.kind == "f":
        return numpy.random.default_rng(0).random(shape, "float32").astype(kind, copy=False)
    # 0 is a valid index into every table; a mask of zeros would hide all the work.
    return numpy.ones(shape, kind) if "mask" in given.name.lower() else numpy.zeros(shape, kind)


def _peak_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, getrusage starts from the peak of the process that started this one.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


if __name__ == "__main__":
    try:
        result = probe(msgspec.json.decode(sys.stdin.buffer.read(), type=Request))
    except Exception as error:  # onnxruntime's errors have no base class of their own.
        result = Answer(error=str(error).strip() or type(error).__name__)
    Path(sys.argv[1]).write_bytes(msgspec.json.encode(result))
