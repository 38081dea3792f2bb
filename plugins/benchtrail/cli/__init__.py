"""The `benchtrail` command. Exit 1 is a verdict and nothing else: a refusal or a crash exits 2."""

import gc
import os
import signal
import sys
from importlib import import_module

import click

from benchtrail.errors import BenchtrailError

# Command: its module.
COMMANDS = {
    "parse": "reading",
    "ingest": "reading",
    "export": "history",
    "warehouse": "history",
    "summary": "history",
    "report": "history",
    "verify": "history",
    "check": "check",
    "series": "showing",
    "show": "showing",
    "accept": "check",
    "exclude": "check",
    "relabel": "check",
    "decisions": "check",
    "undo": "check",
    "compare": "comparing",
    "best": "comparing",
    "run": "experiments",
    "ab": "experiments",
    "bisect": "experiments",
    "tuning": "tuning",
    "onnx-bench": "onnx_bench",
}


class _Commands(click.Group):
    """Loads only the command that is wanted: start-up is most of the time of a small job."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{COMMANDS[cmd_name]}"), cmd_name.replace("-", "_"))
        return command


def run(group: click.Group, name: str) -> None:
    """Run a command, and exit as the shell expects. click's own `main` would exit 1 on Ctrl-C or a closed pipe."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:  # An exit unwinds, and so removes drafts and temporary folders.
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        try:
            with group.make_context(name, sys.argv[1:]) as context:
                group.invoke(context)
        finally:
            sys.stdout.flush()
        sys.exit(0)
    except click.exceptions.Exit as done:
        sys.exit(done.exit_code)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # `| head` has seen enough.
        sys.exit(128 + signal.SIGPIPE)
    except (BenchtrailError, OSError) as error:
        print(f"benchtrail: {error}", file=sys.stderr)
        sys.exit(2)
    except (KeyboardInterrupt, Exception) as error:
        cause = error.__cause__ or error.__context__ or error  # DuckDB wraps what interrupts a query.
        if isinstance(cause, SystemExit):
            sys.exit(cause.code)
        if isinstance(error, KeyboardInterrupt) or isinstance(cause, KeyboardInterrupt):
            sys.exit(128 + signal.SIGINT)
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(2)


def main() -> None:
    gc.set_threshold(100_000)  # Imports and records make many objects, and hardly a cycle.
    run(_Commands(help="A trustworthy history of inference benchmarks."), "benchtrail")
