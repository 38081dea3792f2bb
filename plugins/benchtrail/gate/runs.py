"""Excluding and relabelling runs, and taking decisions back."""

import re
from collections.abc import Mapping, Sequence

import msgspec

from benchtrail.errors import BenchtrailError
from benchtrail.model.labels import is_context
from benchtrail.model.record import Record
from benchtrail.model.redaction import is_secret_label, redact
from benchtrail.model.selection import Condition
from benchtrail.store import Decision, Selection, Store

SHORTEST_ID = 6


def choose_runs(store: Store, ids: Sequence[str], selection: Selection) -> list[Record]:
    """Return the selected runs, or those of them whose ids start so. Each id must name exactly one."""
    if not ids and not (selection.where or selection.since or selection.until):
        raise BenchtrailError("say which runs: give their ids, or --where, --since or --until")
    for start in ids:
        if len(start) < SHORTEST_ID or not re.fullmatch(r"[\w.:-]+", start):
            raise BenchtrailError(f"{start!r} is no run id: give at least its first {SHORTEST_ID} characters")
    if ids and any(condition.key == "id" for condition in selection.where):
        raise BenchtrailError("give run ids or --where id=..., not both")
    where = (*selection.where, *(Condition("id", f"{start}*") for start in ids))
    runs = list(store.records(msgspec.structs.replace(selection, where=where)))
    for start in ids:
        count = sum(run.id.startswith(start) for run in runs)
        if count > 1:
            raise BenchtrailError(f"{count} runs have an id that starts with {start}: give more of it")
        if not count:
            raise BenchtrailError(f"no selected run has an id that starts with {start}; it may be excluded already")
    if not runs:
        raise BenchtrailError("no run matches the selection")
    return runs


def label_changes(labels: Mapping[str, str], removed: Sequence[str]) -> dict[str, str | None]:
    if not labels and not removed:
        raise BenchtrailError("say what to change: give --label KEY=VALUE or --remove KEY")
    for key, value in labels.items():
        if is_secret_label(key, value):
            raise BenchtrailError(f"the label {key!r} looks like a secret, which a store must not hold")
        if is_context(key, value):
            raise BenchtrailError(f"{key!r} is context, and relabel changes dimensions: it would split the series")
        if key in removed:
            raise BenchtrailError(f"{key!r} is both set and removed")
    return {**{key: redact(value) for key, value in labels.items()}, **dict.fromkeys(removed)}


def undo(store: Store, ids: Sequence[str], *, reason: str, user: str) -> list[Decision]:
    """Take decisions back, and return them. If one is not in force, none is taken back."""
    store.require()
    in_force = {decision.id: decision for decision in store.decisions()}
    if unknown := [id_ for id_ in ids if id_ not in in_force]:
        raise BenchtrailError(f"no decision in force has the id {unknown[0]}: `benchtrail decisions` lists them")
    undone = [in_force[id_] for id_ in dict.fromkeys(ids)]
    for decision in undone:
        store.decide("undo", undoes=decision.id, reason=reason, user=user)
    return undone
