"""Measures a model with onnxruntime, and proves that one loads."""

import platform
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from benchtrail.errors import BenchtrailError
from benchtrail.files import AnyPath
from benchtrail.model.naming import Naming
from benchtrail.model.record import SCHEMA, Record, Source
from benchtrail.onnx_bench.workload import Answer, Request, Workload
from benchtrail.tuning.embedding import copy_model
from benchtrail.tuning.model import files_of, open_model

BENCHMARK = "onnx-bench"


def check_loads(model: AnyPath, provider: str) -> Answer:
    with _local(model) as path:
        return _ask(model, Request(str(path), Workload(provider=provider)))


def check_graph_loads(model: AnyPath, provider: str) -> None:
    """Let bad tuning results pass, since embedding can mend them. The runtime parses them after all else."""
    try:
        check_loads(model, provider)
    except BenchtrailError as error:
        if "Tuning results stored in the model file cannot be parsed" not in str(error):
            raise


def measure(
    model: AnyPath, workload: Workload, name: str, naming: Naming, source: Source, warn: Callable[[str], object]
) -> list[Record]:
    """Return a record for each batch size."""
    facts = naming.facts(name.removesuffix(".onnx"))
    with _local(model) as path:
        answers = [_ask(model, Request(str(path), workload, size)) for size in workload.batch_sizes or [0]]
        if not answers[0].tuning_entries and _is_tuned(path):
            warn(
                f"{model} holds tuning results, and {workload.provider} loaded none of them, so these figures are of"
                " the untuned model. Results load only on the provider, version and device that made them."
            )
    threads = {"threads": str(workload.threads)} if workload.threads else {}
    return [
        Record(
            schema=SCHEMA,
            id="",  # Whoever stores it knows what a retry is.
            benchmark=BENCHMARK,
            status="complete",
            time=datetime.now(UTC),
            dimensions={
                "provider": workload.provider,
                "batch_size": str(answer.batch_size),
                "shapes": answer.shapes_text,
                **threads,
                **facts.dimensions,
            },
            context={
                "host": platform.node(),
                "warmup": str(workload.warmup),
                "repeats": str(workload.repeats),
                "tuning_entries_loaded": str(answer.tuning_entries),
                "version": answer.version,
                # A version in the model's path is the model's own, and must not hide the runtime's.
                **{"model_version" if key == "version" else key: value for key, value in facts.context.items()},
            },
            metrics=answer.metrics | {"session_creation_ms": answer.load_s * 1000},
            source=source,
        )
        for answer in answers
    ]


def summary(record: Record) -> str:
    figures = record.metrics
    return (
        f"{record.dimensions['shapes']}: p50 {figures['latency_p50_ms']:,.3f} ms,"
        f" p99 {figures['latency_p99_ms']:,.3f} ms,"
        f" {figures['requests_per_s']:,.1f} samples/s, peak memory {figures['peak_memory_gb']:.2f} GB"
    )


def _is_tuned(path: Path) -> bool:
    if path.suffix == ".ort":
        return False
    with open_model(path) as model:
        return model.has_results and model.results_text().strip() != "[]"


@contextmanager
def _local(model: AnyPath) -> Iterator[Path]:
    if not isinstance(model, Path):
        with TemporaryDirectory() as folder:
            yield copy_model(model, Path(folder))
    else:
        files_of(model)  # This says better than the runtime what is wrong with a file.
        yield model


def _ask(model: AnyPath, request: Request) -> Answer:
    if not find_spec("onnxruntime"):
        raise BenchtrailError("onnxruntime is not installed: install it, or onnxruntime-gpu")
    with TemporaryDirectory() as folder:
        reply = Path(folder, "answer.json")
        done = subprocess.run(
            [sys.executable, "-P", "-m", "benchtrail.onnx_bench.probe", reply],
            input=msgspec.json.encode(request),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if not reply.exists():
            last = done.stdout.decode(errors="replace").strip().rpartition("\n")[2]
            raise BenchtrailError(f"{model}: onnxruntime ended with status {done.returncode}. {last}".strip())
        answer = msgspec.json.decode(reply.read_bytes(), type=Answer)
    if answer.error:
        raise BenchtrailError(f"{model}: {answer.error}")
    return answer
