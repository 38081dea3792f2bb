"""`benchtrail tuning`, which takes the arguments of ONNX Runtime's `offline_tuning`."""

from collections.abc import Sequence

import click
import msgspec

from benchtrail.cli.terminal import say
from benchtrail.errors import BenchtrailError
from benchtrail.files import as_path
from benchtrail.tuning import embedding, results
from benchtrail.tuning.conflicts import reporting
from benchtrail.tuning.groups import TUNABLEOP, Group
from benchtrail.tuning.merging import POLICIES, Merge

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
    if groups := results.extract(as_path(model), as_path(output), say, overwrite=force):
        _say_written(output, groups)


@tuning.command()
@click.argument("output")
@click.argument("model")
@_inputs
@click.option("--force", "-f", is_flag=True, help="Replace the results that the model holds.")
@click.option("--merge", "keep", is_flag=True, help="Merge with them; they count as the first input.")
@_policy
@_conflicts
def embed(
    output: str, model: str, inputs: Sequence[str], force: bool, keep: bool, policy: str | None, conflicts: str | None
) -> None:
    """Merge ONNX Runtime's tuning results into a copy of a model. OUTPUT may be MODEL itself."""
    if force and keep:
        raise BenchtrailError("give --force or --merge, not both")
    existing = "replace" if force else "merge" if keep else "error"
    source, target, paths = as_path(model), as_path(output), [as_path(path) for path in inputs]
    with reporting(say, as_path(conflicts) if conflicts else None, [source, target, *paths]) as report:
        merged = embedding.embed(source, target, paths, existing=existing, policy=policy)
        report(merged)
    _say_written(output, merged.groups)


@tuning.command()
@click.argument("output")
@_inputs
@_overwrite
@_policy
@_conflicts
def merge(output: str, inputs: Sequence[str], force: bool, policy: str | None, conflicts: str | None) -> None:
    """Merge ONNX Runtime's JSON files, or PyTorch TunableOp's CSV files."""
    target, paths = as_path(output), [as_path(path) for path in inputs]
    with reporting(say, as_path(conflicts) if conflicts else None, [target, *paths]) as report:
        merged = Merge(results.read_groups(paths), policy)
        files = results.write_merged(merged, target, paths, overwrite=force)
        report(merged)
    for path, groups in files.items():
        _say_written(str(path), groups)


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


def _say_written(output: str, groups: list[Group]) -> None:
    say(f"Wrote {sum(group.entries for group in groups):,} entries to {output}")
    say(*(f"  {group.entries:,} for {group.title}" for group in groups))
