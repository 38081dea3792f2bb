"""Checks every file of a store, and rebuilds what is derived."""

import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from benchtrail.errors import StoreError
from benchtrail.store.lines import Decision, Observation, check_file
from benchtrail.store.snapshot import Snapshot
from benchtrail.store.store import Store

_FILES_AT_ONCE = 16
_DRAFT_LIFE_SECONDS = 24 * 3600


class Verification(Struct):
    files: int = 0
    observations: int = 0
    decisions: int = 0
    damage: list[str] = []
    given_up: list[str] = []  # the missing files whose loss was accepted


def verify(store: Store, accept_loss: bool = False) -> Verification:
    """Name each damaged or missing file. If there is none, build the snapshot anew.

    :param accept_loss: Go on without the missing files. The next ingest reads all of scratch again.
    """
    store.require()
    result, listing = Verification(), store.listing()
    for folder, names, kind, counter in (
        (store.record_files, listing.records, Observation, "observations"),
        (store.decision_files, listing.decisions, Decision, "decisions"),
    ):
        for start in range(0, len(names), _FILES_AT_ONCE):
            for name, content in sorted(folder.read(names[start : start + _FILES_AT_ONCE]).items()):
                result.files += 1
                try:
                    setattr(result, counter, getattr(result, counter) + check_file(content, kind, folder.path / name))
                except StoreError as error:
                    result.damage.append(str(error))
    if accept_loss and listing.lost:
        store.scan_files.remove(store.scan_files.names())
        store.ledger.remove(name + store.ledger.suffix for name in listing.lost)
        result.given_up = listing.lost
    else:
        result.damage += map(store.loss, listing.lost)
    if not result.damage:
        Snapshot(store.path, store.record_files).discard()
        with store.history():
            _remove_old_drafts(store)
    return result


def _remove_old_drafts(store: Store) -> None:
    """A writer that is killed leaves its hidden draft behind."""
    for draft in store.path.rglob(".*.draft") if isinstance(store.path, Path) else ():
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - _DRAFT_LIFE_SECONDS:
                draft.unlink()
