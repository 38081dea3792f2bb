"""Checks every file of a store, and rebuilds what is derived."""

import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from benchtrail.errors import StoreError
from benchtrail.store.lines import check_file
from benchtrail.store.observation import Decision, Observation
from benchtrail.store.snapshot import Snapshot
from benchtrail.store.store import Store

_FILES_AT_ONCE = 16
_DRAFT_LIFE_SECONDS = 24 * 3600


class Verification(Struct):
    files: int = 0
    observations: int = 0
    decisions: int = 0
    damage: list[str] = []


def verify(store: Store) -> Verification:
    """Name each damaged or missing file. If there is none, build the snapshot anew."""
    store.require()
    result, snapshot = Verification(), Snapshot(store.path, store.record_files)
    # Asked before the listing, so that a file which is published meanwhile cannot seem to be missing.
    covered = snapshot.covered()
    for folder, kind, counter in (
        (store.record_files, Observation, "observations"),
        (store.decision_files, Decision, "decisions"),
    ):
        names = folder.names()
        covered.difference_update(names)
        for start in range(0, len(names), _FILES_AT_ONCE):
            for name, content in sorted(folder.read(names[start : start + _FILES_AT_ONCE]).items()):
                result.files += 1
                try:
                    setattr(result, counter, getattr(result, counter) + check_file(content, kind, folder.path / name))
                except StoreError as error:
                    result.damage.append(str(error))
    result.damage += (
        f"{store.record_files.path / name} is missing: restore it, or delete {store.path / 'snapshot'} to go without"
        for name in sorted(covered)
    )
    if not result.damage:
        snapshot.discard()
        with store.observations():
            _remove_old_drafts(store)
    return result


def _remove_old_drafts(store: Store) -> None:
    """A writer that is killed leaves its hidden draft behind."""
    for draft in store.path.rglob(".*.draft") if isinstance(store.path, Path) else ():
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - _DRAFT_LIFE_SECONDS:
                draft.unlink()
