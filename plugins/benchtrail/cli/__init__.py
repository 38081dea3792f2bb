"""The `benchtrail` command. Exit 0 is success, 1 a verdict, 2 bad usage or input."""

import os
import sys
from importlib import import_module

import typer

from benchtrail.errors import BenchtrailError

# Command: "module:name" of its function, or of its Typer group.
COMMANDS = {
    "parse": "reading:parse",
    "ingest": "reading:ingest",
    "export": "export:export",
    "verify": "verify:verify",
    "check": "check:check",
    "accept": "check:accept",
    "exclude": "decisions:exclude",
    "relabel": "decisions:relabel",
    "decisions": "decisions:decisions",
    "undo": "decisions:undo",
    "summary": "summary:summary",
    "compare": "comparing:compare",
    "best": "comparing:best",
    "report": "report:report",
    "tuning": "tuning:tuning",
    "onnx-bench": "onnx_bench:onnx_bench",
}


def build_app(wanted: str | None = None) -> typer.Typer:
    """Load only the command that is wanted, if it is one: start-up is most of the time of a small job."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="A trustworthy history of inference benchmarks.")(lambda: None)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module, _, attribute = COMMANDS[name].partition(":")
        command = getattr(import_module(f"{__name__}.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="benchtrail")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # `| head` has seen enough.
    except (BenchtrailError, OSError) as error:
        print(f"benchtrail: {error}", file=sys.stderr)
        sys.exit(2)
