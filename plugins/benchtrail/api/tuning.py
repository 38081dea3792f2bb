"""The calls that merge, embed and compare tuning results, and that measure a model.

`inputs` are paths, URLs or glob patterns. `say` gets the lines that the command prints.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypedDict, Unpack

import msgspec

from benchtrail.errors import refuse_unknown_options
from benchtrail.files import AnyPath, Location, address_of, as_path, expanded, publishing
from benchtrail.model.record import Record, Source, make_id
from benchtrail.onnx_bench.workload import CPU, REPEATS, WARMUP, Workload
from benchtrail.tuning import diffing, embedding, results
from benchtrail.tuning.conflicts import reporting
from benchtrail.tuning.groups import Group
from benchtrail.tuning.merging import Merge, is_tunableop
from benchtrail.tuning.model import signature

if TYPE_CHECKING:
    from benchtrail.model.labels import Labels
    from benchtrail.model.naming import Naming
    from benchtrail.store import Store

Inputs: TypeAlias = "Location | Iterable[Location]"
Say: TypeAlias = Callable[[str], object]


class Recording(TypedDict, total=False):
    store: "Location | Store | None"  # With none, nothing is stored.
    name: str | None  # of the series
    labels: "Labels"
    context: "Labels"
    # A call that repeats all three is a retry: it stores nothing twice.
    ingest_id: str
    dag_id: str
    task_id: str


class Merged(NamedTuple):
    paths: list[AnyPath]  # the output, then any that `split` added
    entries: int
    conflicts: int
    merged_files: int
    validator_sets: int


class Embedded(NamedTuple):
    entries: int
    conflicts: int
    entries_loaded: int | None  # by onnxruntime, if it was asked


def _quiet(line: str) -> None:
    """Results are returned, so by default nothing is said."""


def merge_tuning(
    output: Location,
    inputs: Inputs,
    *,
    policy: str | None = None,
    split: bool = False,
    force: bool = False,
    conflicts: "Location | bool | None" = None,
    add_suffix: bool = False,
    say: Say = _quiet,
    **recording: Unpack[Recording],
) -> Merged:
    """Merge ONNX Runtime's JSON files, or PyTorch TunableOp's CSV files.

    :param split: Give each further set of TunableOp validators a file of its own, instead of refusing.
    :param conflicts: A file for all the conflicts, or True for `<output>.conflicts.jsonl`.
    :param add_suffix: Add `.csv` or `.json` to the output's name, whichever the inputs are.
    """
    refuse_unknown_options(recording, Recording)
    target, paths = as_path(output), results.distinct(expanded(inputs))
    naming = _naming(recording, say) if recording.get("store") else None
    groups = results.read_groups(paths)
    if add_suffix:
        target = target.with_name(target.name + (".csv" if is_tunableop(groups) else ".json"))
    conflicts = target.with_name(f"{target.name}.conflicts.jsonl") if conflicts is True else conflicts
    with reporting(say, as_path(conflicts) if conflicts else None, [target, *paths]) as report:
        merge = Merge(groups, policy)
        files = results.write_merged(merge, target, paths, overwrite=force, split=split)
        report(merge)
    for path, written in files.items():
        _say_written(say, path, written)
    if naming:
        from benchtrail.tuning.record import merge_record

        name = recording.get("name") or target.stem
        record = merge_record(merge, paths, name, naming, _source(name, recording))
        record.context["output"] = address_of(target)
        _keep([record], [record.context, record.metrics], recording)
    return Merged(list(files), merge.entries, merge.conflict_count, len(paths), len(merge.groups))


def embed_tuning(
    output: Location,
    model: Location,
    inputs: Inputs,
    *,
    existing: str = "error",
    policy: str | None = None,
    conflicts: "Location | None" = None,
    check: bool = True,
    load_on: str | None = None,
    replace_data: bool = False,
    say: Say = _quiet,
) -> Embedded:
    """Merge ONNX Runtime's results into a copy of a model. The output may be the model itself.

    :param existing: If the model holds results: `error`, `merge` with them (they count as first), or `replace` them.
    :param check: Refuse an output that `onnx.checker` rejects.
    :param load_on: An execution provider, on which onnxruntime must load the model. That overrules the checker.
    :param replace_data: Let external data take the place of different files of the same name.
    """
    source, target, paths = as_path(model), as_path(output), expanded(inputs)
    if load_on:
        from benchtrail.onnx_bench.measuring import check_graph_loads, check_loads

        check_graph_loads(source, load_on)  # A damaged model must not take the place of a good output.
    # The runtime's own optimiser writes operators that the checker does not know.
    on_invalid = (say if load_on else embedding.refuse_invalid) if check else None
    with reporting(say, as_path(conflicts) if conflicts else None, [source, target, *paths]) as report:
        merge = embedding.embed(
            source, target, paths, existing=existing, policy=policy, replace_data=replace_data, on_invalid=on_invalid
        )
        report(merge)
    _say_written(say, target, merge.groups)
    if not load_on:
        return Embedded(merge.entries, merge.conflict_count, None)
    loaded = check_loads(target, load_on).tuning_entries
    say(f"It loads, and {load_on} took {loaded:,} of the entries")
    return Embedded(merge.entries, merge.conflict_count, loaded)


def extract_tuning(model: Location, output: Location, *, force: bool = False, say: Say = _quiet) -> int:
    """Write the results that a model holds to a JSON file. Return their number, which is 0 if they need mending."""
    if groups := results.extract(as_path(model), as_path(output), say, overwrite=force):
        _say_written(say, as_path(output), groups)
    return sum(group.entries for group in groups)


def diff_tuning(before: Location, after: Location, *, output: "Location | None" = None) -> list[diffing.GroupDiff]:
    """Say which keys were added, removed and changed, for each set of validators. Either side may be a model.

    :param output: A file to write the answer to, as JSON.
    """
    found = diffing.diff(results.read_groups([as_path(before)]), results.read_groups([as_path(after)]))
    if output:
        results.refuse_valuable(target := as_path(output), [as_path(before), as_path(after)], "the differences")
        with publishing(target) as draft:
            draft.write_bytes(msgspec.json.encode(found))
    return found


def measure_onnx(
    model: Location,
    *,
    provider: str = CPU,
    batch_sizes: Iterable[int | str] = (),
    dims: Iterable[str] = (),
    shapes: Iterable[str] = (),
    warmup: int | str = WARMUP,
    repeats: int | str = REPEATS,
    threads: int | str | None = None,
    say: Say = _quiet,
    warn: Say = warnings.warn,
    **recording: Unpack[Recording],
) -> list[Record]:
    """Measure a model with onnxruntime, and return a record for each batch size."""
    from benchtrail.onnx_bench.measuring import measure, summary

    refuse_unknown_options(recording, Recording)
    workload = Workload.parse(provider, batch_sizes, dims, shapes, warmup, repeats, threads)
    path = as_path(model)
    name = recording.get("name") or str(path)
    records = measure(path, workload, name, _naming(recording, say), _source(name, recording), warn)
    _keep(records, [signature(path), workload], recording)
    for record in records:
        say(summary(record))
    return records


def _say_written(say: Say, path: AnyPath, groups: Sequence[Group]) -> None:
    say(f"Wrote {sum(group.entries for group in groups):,} entries to {path}")
    for group in groups:
        say(f"  {group.entries:,} for {group.title}")


def _naming(recording: Recording, say: Say) -> "Naming":
    from benchtrail.model.naming import Naming

    naming = Naming(labels=recording.get("labels"), context=recording.get("context"))
    for line in naming.warnings():
        say(line)
    return naming


def _source(name: str, recording: Recording) -> Source:
    from benchtrail.api.scanning import manual_ingest_id

    return Source(name, 1, recording.get("ingest_id") or manual_ingest_id(), recording.get("dag_id"))


def _keep(records: list[Record], subject: object, recording: Recording) -> None:
    """Store records under ids that a retry repeats, unless the `subject` that they describe has changed."""
    for record in records:
        record.id = make_id(msgspec.json.encode([recording.get("task_id"), record.source, record.dimensions, subject]))
    if store := recording.get("store"):
        from benchtrail.store import Store

        Store.of(store).add(records)
