"""`benchtrail tuning`, which takes the arguments of ONNX Runtime's `offline_tuning`."""

from typing import Any

import click
import msgspec

from benchtrail.api.tuning import diff_tuning, embed_tuning, extract_tuning, merge_tuning
from benchtrail.cli.terminal import json_option, print_json, print_table, print_wrapped, say
from benchtrail.errors import BenchtrailError
from benchtrail.files import as_path
from benchtrail.model.text import figure
from benchtrail.tuning import results
from benchtrail.tuning.diffing import Choice, summary_lines
from benchtrail.tuning.groups import TUNABLEOP
from benchtrail.tuning.merging import POLICIES, Merge

_LISTED_KEYS = 10

_inputs = click.argument("inputs", nargs=-1, required=True, metavar="RESULTS...")
_policy = click.option(
    "--policy", help=f"Which kernel wins a conflict: {', '.join(POLICIES)}. Default: first, and fastest for TunableOp."
)
_conflicts = click.option("--conflicts", metavar="FILE", help="Also write every conflict here, as JSONL.")
_overwrite = click.option("--force", "-f", is_flag=True, help="Replace the output, whatever would be lost.")

tuning = click.Group(help="Merge kernel tuning results, and keep them in ONNX models.")


@tuning.command()
@click.argument("model")
@click.argument("output")
@_overwrite
def extract(model: str, output: str, force: bool) -> None:
    """Write the tuning results that a model holds to a JSON file."""
    extract_tuning(model, output, force=force, say=say)


@tuning.command()
@click.argument("output")
@click.argument("model")
@_inputs
@click.option("--force", "-f", is_flag=True, help="Replace the results that the model holds.")
@click.option("--merge", "keep", is_flag=True, help="Merge with them; they count as the first input.")
@_policy
@_conflicts
@click.option("--check/--no-check", default=True, help="Whether onnx.checker must accept it.")
@click.option("--load-on", metavar="PROVIDER", help="Prove that onnxruntime loads it, which overrules the checker.")
def embed(force: bool, keep: bool, **options: Any) -> None:
    """Merge ONNX Runtime's tuning results into a copy of a model. OUTPUT may be MODEL itself."""
    if force and keep:
        raise BenchtrailError("give --force or --merge, not both")
    embed_tuning(existing="replace" if force else "merge" if keep else "error", say=say, **options)


@tuning.command()
@click.argument("output")
@_inputs
@_overwrite
@_policy
@_conflicts
@click.option("--split", is_flag=True, help="Write each further set of TunableOp validators to OUTPUT-HASH.csv.")
def merge(**options: Any) -> None:
    """Merge ONNX Runtime's JSON files, or PyTorch TunableOp's CSV files."""
    merge_tuning(say=say, **options)


@tuning.command()
@click.argument("before")
@click.argument("after")
@click.option("--all", "everything", is_flag=True, help=f"List every key, not the first {_LISTED_KEYS} of each kind.")
@json_option
def diff(before: str, after: str, everything: bool, as_json: bool) -> None:
    """Say which keys were added, removed and changed. BEFORE and AFTER are files of results, or models."""
    found = diff_tuning(before, after)
    if as_json:
        print_json(found)
        return
    for one in found:
        for line in summary_lines(one):
            print_wrapped(line)
        for kind, keys in (("Changed", one.changed), ("Removed", one.removed), ("Added", one.added)):
            if shown := keys if everything else keys[:_LISTED_KEYS]:
                print(f"\n{kind}" + (f" (the first {len(shown)}; --all lists them all)" if shown != keys else ""))
                rows = ([key.op, key.params, _spelled(key.before), _spelled(key.after)] for key in shown)
                print_table(["op", "parameters", "before", "after"], rows, keys=2)
        print()


@tuning.command()
@click.argument("path")
def pprint(path: str) -> None:
    """Print a file of tuning results, or those in a model, for reading."""
    from pprint import pformat

    text = results.read_text(as_path(path))
    groups = results.parse(text, path)
    if groups and groups[0].ep == TUNABLEOP:
        # Repeated rows are shown as PyTorch takes them.
        shown = [{"validators": g.validators, "results": g.results} for g in Merge(groups, "first").groups]
    else:
        shown = msgspec.json.decode(text)
    print(pformat(shown))


def _spelled(choice: Choice | None) -> str:
    return f"{choice.kernel}{f' ({figure(choice.time_ms)} ms)' if choice.time_ms else ''}" if choice else "-"
