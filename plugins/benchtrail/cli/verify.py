"""`benchtrail verify`."""

from typer import Exit

from benchtrail.cli.options import AsJson, StoreUrl
from benchtrail.cli.terminal import print_json, say
from benchtrail.store import Store
from benchtrail.store.verify import verify as verify_store


def verify(store: StoreUrl, as_json: AsJson = False) -> None:
    """Check every file of a store, and rebuild what is derived. Exit 1 if any is damaged."""
    result = verify_store(Store(store))
    if as_json:
        print_json(result)
    if result.damage:
        say(*result.damage, f"Damaged or missing files: {len(result.damage):,}. Nothing was changed.")
        raise Exit(1)
    say(f"{result.files:,} files are whole, with {result.observations:,} readings and {result.decisions:,} decisions.")
