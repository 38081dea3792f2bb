"""`benchtrail onnx-bench`."""

from datetime import UTC, datetime
from typing import Annotated

from typer import Argument, Option

from benchtrail.cli.options import Format, Labels, Output
from benchtrail.cli.terminal import emit, say
from benchtrail.exports import suffix_of
from benchtrail.files import as_path
from benchtrail.model.labels import parse_labels
from benchtrail.model.naming import Naming
from benchtrail.model.record import Source
from benchtrail.onnx_bench.measuring import measure, summary
from benchtrail.onnx_bench.workload import CPU, DEFAULT_LENGTH, Workload
from benchtrail.tuning.results import refuse_model


def onnx_bench(
    model: Annotated[str, Argument(help="An .onnx file.")],
    provider: Annotated[str, Option(help="The execution provider. It is an error if it does not start.")] = CPU,
    batch_sizes: Annotated[
        list[str] | None, Option("--batch-size", "-b", help="As in 1,8,32: one record each. Default: 1.")
    ] = None,
    dims: Annotated[
        list[str] | None, Option("--dim", help=f"NAME=LENGTH of a dynamic axis, else {DEFAULT_LENGTH}. Repeatable.")
    ] = None,
    shapes: Annotated[list[str] | None, Option("--shape", help="INPUT=1x3x224x224. Repeatable.")] = None,
    warmup: Annotated[int, Option(help="Untimed runs before the timed ones.")] = 10,
    repeats: Annotated[int, Option(help="Timed runs.")] = 100,
    threads: Annotated[int | None, Option(help="Threads within an op. Default: onnxruntime's choice.")] = None,
    name: Annotated[str | None, Option(help="The name of the series. Default: MODEL, less dates and ids.")] = None,
    labels: Labels = None,
    store: Annotated[str | None, Option(help="Also add the records to this store.")] = None,
    format: Format = "jsonl",
    output: Output = None,
) -> None:
    """Measure a model with onnxruntime, and emit a record for each batch size."""
    workload = Workload.parse(provider, batch_sizes or (), dims or (), shapes or (), warmup, repeats, threads)
    naming = Naming(labels=parse_labels(labels) | ({"name": name} if name else {}))
    say(*(f"Dropped the label {key!r}: it looks like a secret." for key in naming.dropped_labels))
    # Both would otherwise be refused only after minutes of measuring.
    suffix_of(format)
    if output:
        refuse_model(as_path(output))
    path = as_path(model)
    source = Source(str(path), 1, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
    records = measure(path, workload, str(path), naming, source)
    if store:
        from benchtrail.store import Store

        Store(store).add(records)
    emit(records, format, output)
    say(*map(summary, records))
