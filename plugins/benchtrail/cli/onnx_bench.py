"""`benchtrail onnx-bench`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from benchtrail.api.tuning import measure_onnx
from benchtrail.cli import terminal
from benchtrail.cli.terminal import say
from benchtrail.exports import export, suffix_of
from benchtrail.files import as_path
from benchtrail.onnx_bench.workload import CPU, DEFAULT_LENGTH, REPEATS, WARMUP
from benchtrail.tuning.results import refuse_model


@click.command()
@click.argument("model")
@click.option("--provider", default=CPU, help="The execution provider. It is an error if it does not start.")
@click.option("--batch-size", "-b", "batch_sizes", multiple=True, help="As in 1,8,32: one record each. Default: 1.")
@click.option("--dim", "dims", multiple=True, help=f"NAME=LENGTH of a dynamic axis, else {DEFAULT_LENGTH}. Repeatable.")
@click.option("--shape", "shapes", multiple=True, help="INPUT=1x3x224x224. Repeatable.")
@click.option("--warmup", default=WARMUP, show_default=True, help="Untimed runs before the timed ones.")
@click.option("--repeats", default=REPEATS, show_default=True, help="Timed runs.")
@click.option("--threads", type=int, help="Threads within an op. Default: onnxruntime's choice.")
@click.option("--name", help="The name of the series. Default: MODEL, less dates and ids.")
@terminal.label_option
@terminal.context_option
@click.option("--store", help="Also add the records to this store.")
@terminal.format_option
@terminal.output_option
def onnx_bench(name: str | None, labels: Sequence[str], format: str, output: str | None, **options: Any) -> None:
    """Measure an .onnx file with onnxruntime, and emit a record for each batch size."""
    # Both would otherwise be refused only after minutes of measuring.
    suffix_of(format)
    if output:
        refuse_model(as_path(output))
    labels = [*labels, f"name={name}"] if name else labels
    records = measure_onnx(labels=labels, say=say, warn=lambda text: say(f"Warning: {text}"), **options)
    export(records, format, output or sys.stdout.buffer)
