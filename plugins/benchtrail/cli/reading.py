"""`benchtrail parse` and `benchtrail ingest`."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from benchtrail.api.benchmarks import Benchmarks
from benchtrail.api.scanning import preview
from benchtrail.cli import terminal
from benchtrail.cli.terminal import Command, print_json, print_table, progress_bar, say
from benchtrail.errors import BenchtrailError
from benchtrail.exports import export, suffix_of
from benchtrail.ingest.tally import Tally
from benchtrail.ingest.workers import available_cores
from benchtrail.scratch import Scratch


def _scan_options(command: Command) -> Command:
    options = [
        click.option("--root", help="Name series by their path below this folder. Default: PATH."),
        click.option("--pattern", help="Read only files that match, such as '*.log'."),
        click.option(
            "--path-pattern",
            "path_patterns",
            multiple=True,
            help="Take labels from paths, as in '{gpu}/{date}/{model}.log'. Repeatable.",
        ),
        terminal.label_option,
        terminal.context_option,
        click.option(
            "--mapping", "mappings", multiple=True, help="A TOML file that describes your own JSON or CSV. Repeatable."
        ),
        click.option("--timezone", default="UTC", help="The zone of times that state none. Default: UTC."),
        click.option(
            "--processes", type=click.IntRange(1), default=available_cores, help="Default: one a core, up to 8."
        ),
        click.option("--strict", is_flag=True, help="Exit 1 if a file is unreadable."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@terminal.format_option
@terminal.output_option
@_scan_options
def parse(
    paths: Sequence[str],
    format: str,
    output: str | None,
    root: str | None,
    pattern: str | None,
    strict: bool,
    **options: Any,
) -> None:
    """Turn benchmark output into records, in file order, with no store."""
    suffix_of(format)  # It would otherwise be refused only after all is read.
    scans = [Scratch.at(path, root, pattern=pattern, never_scan=[output] if output else []) for path in paths]
    with preview(*scans, **options) as found:
        if not strict:
            found.require_some()
        export(found.records(), format, output or sys.stdout.buffer)
    _account(found.tally, strict)


@click.command()
@click.argument("path")
@click.option("--store", envvar="BENCHTRAIL_STORE", metavar="URL", help="The store: a folder or an fsspec URL.")
@_scan_options
@click.option("--reread", is_flag=True, help="Read unchanged files too, and store new readings.")
@click.option("--dry-run", is_flag=True, help="Show how runs group into series; store nothing.")
@terminal.json_option
def ingest(
    path: str, store: str | None, reread: bool, dry_run: bool, strict: bool, as_json: bool, **options: Any
) -> None:
    """Add the new runs of a scratch directory, or of a part of it, to a store."""
    scratch = Scratch.at(path, options.pop("root"), pattern=options.pop("pattern"), never_scan=[store] if store else [])
    if dry_run:
        with preview(scratch, **options) as found:
            tally, rows = found.tally, found.series()
        if as_json:
            print_json([{"series": title, "runs": count, "first_file": first} for title, count, first in rows])
        elif rows:
            print_table(
                ["runs", "series", "first file"], [(f"{count:,}", title, first) for title, count, first in rows]
            )
        tally.hints.append("Dry run: nothing was stored, or held against the store.")
    elif store:
        with progress_bar("Reading") as progress:
            tally = Benchmarks(store).ingest(scratch, reread=reread, progress=progress, **options)
        if as_json:
            print_json(tally)
    else:
        raise BenchtrailError("give --store, or --dry-run to look first")
    _account(tally, strict)


def _account(tally: Tally, strict: bool) -> None:
    say(*tally.lines())
    if strict and tally.unreadable:
        sys.exit(1)
