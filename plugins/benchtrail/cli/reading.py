"""`benchtrail parse` and `benchtrail ingest`."""

from collections.abc import Iterable
from itertools import chain
from typing import Annotated

from typer import Argument, Exit, Option

from benchtrail.cli.options import AsJson, Format, Labels, Output
from benchtrail.cli.terminal import emit, print_json, print_table, progress_bar, say
from benchtrail.errors import BenchtrailError
from benchtrail.ingest import pipeline
from benchtrail.ingest.parsing import parse_scratch, unless_all_damaged
from benchtrail.ingest.tally import Tally
from benchtrail.model.labels import parse_labels
from benchtrail.model.naming import Naming
from benchtrail.model.record import Record, series_title
from benchtrail.readers.registry import load_readers
from benchtrail.scratch import Scratch
from benchtrail.store import Store

Root = Annotated[str | None, Option(help="Name series by their path below this folder. Default: PATH.")]
Pattern = Annotated[str | None, Option(help="Read only files that match, such as '*.log'.")]
PathPatterns = Annotated[
    list[str] | None,
    Option("--path-pattern", help="Take labels from paths, as in '{gpu}/{date}/{model}.log'. Repeatable."),
]
Mappings = Annotated[
    list[str] | None,
    Option("--mapping", metavar="FILE", help="A TOML file that describes your own JSON or CSV results. Repeatable."),
]
Timezone = Annotated[str, Option(help="The zone of times that state none.")]
Strict = Annotated[bool, Option("--strict", help="Exit 1 if a file is unreadable.")]


def parse(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Files or folders.")],
    format: Format = "jsonl",
    output: Output = None,
    root: Root = None,
    pattern: Pattern = None,
    path_patterns: PathPatterns = None,
    labels: Labels = None,
    mappings: Mappings = None,
    timezone: Timezone = "UTC",
    strict: Strict = False,
) -> None:
    """Turn benchmark output into records, in file order, with no store."""
    naming, tally = _naming(path_patterns, labels, timezone), Tally()
    scans = [Scratch.at(path, root, pattern=pattern, never_scan=[output] if output else []) for path in paths]
    readers = load_readers(mappings or ())
    records = chain(*(parse_scratch(scan, tally, naming, readers) for scan in scans))
    emit(records if strict else unless_all_damaged(records, tally), format, output)
    say(*tally.lines())
    if strict and tally.unreadable:
        raise Exit(1)


def ingest(
    path: Annotated[str, Argument(help="The scratch directory, or a part of it.")],
    store: Annotated[str | None, Option(envvar="BENCHTRAIL_STORE", help="A folder or an fsspec URL.")] = None,
    root: Root = None,
    pattern: Pattern = None,
    path_patterns: PathPatterns = None,
    labels: Labels = None,
    mappings: Mappings = None,
    timezone: Timezone = "UTC",
    reread: Annotated[bool, Option("--reread", help="Read unchanged files too, and store new readings.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show how runs group into series; store nothing.")] = False,
    strict: Strict = False,
    as_json: AsJson = False,
) -> None:
    """Add the new runs of a scratch directory to a store."""
    naming, readers = _naming(path_patterns, labels, timezone), load_readers(mappings or ())
    scratch = Scratch.at(path, root, pattern=pattern, never_scan=[store] if store else [])
    if dry_run:
        tally = Tally()
        _preview(parse_scratch(scratch, tally, naming, readers), as_json)
        say(*tally.lines(), "Dry run: nothing was stored, or held against the store.")
    elif store:
        with progress_bar("Reading") as progress:
            tally = pipeline.ingest(scratch, Store(store), naming, readers=readers, reread=reread, progress=progress)
        if as_json:
            print_json(tally)
        say(*tally.lines())
    else:
        raise BenchtrailError("give --store, or --dry-run to look first")
    if strict and tally.unreadable:
        raise Exit(1)


def _naming(path_patterns: list[str] | None, labels: list[str] | None, timezone: str) -> Naming:
    naming = Naming(path_patterns or (), parse_labels(labels), timezone)
    say(*(f"Dropped the label {key!r}: it looks like a secret." for key in naming.dropped_labels))
    return naming


def _preview(records: Iterable[Record], as_json: bool) -> None:
    runs: dict[str, dict[str, str]] = {}
    for record in records:
        runs.setdefault(series_title(record.benchmark, record.dimensions), {})[record.id] = record.source.path
    rows = [(title, len(paths), min(paths.values())) for title, paths in sorted(runs.items())]
    if as_json:
        print_json([{"series": title, "runs": count, "first_file": path} for title, count, path in rows])
    elif rows:
        print_table(["runs", "series", "first file"], [(f"{count:,}", title, path) for title, count, path in rows])
