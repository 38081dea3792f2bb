"""When a new reading of a stored run takes the old one's place, and what it keeps of it."""

import msgspec

from benchtrail.ingest.sweeps import SWEEP_KEYS
from benchtrail.model.naming import Naming
from benchtrail.store.observation import Observation


def revise(old: Observation, new: Observation, naming: Naming, reread: bool) -> Observation | None:
    """Return the reading to store, or None if the stored one stands."""
    points = {key: value for key, value in new.dimensions.items() if key in SWEEP_KEYS}
    points = points if new.source.path == old.source.path else {}
    points |= {key: value for key, value in old.dimensions.items() if key in SWEEP_KEYS}
    replaces = tuple(dict.fromkeys(old.replaces + new.replaces))
    # Without a reread only this can change: the second point in a file shows that the first was one.
    revised = _reread(old, new, naming) if reread else old
    dimensions = {key: value for key, value in revised.dimensions.items() if key not in SWEEP_KEYS} | points
    revised = msgspec.structs.replace(revised, dimensions=dimensions, replaces=replaces, revision=old.revision + 1)
    return revised if revised.record() != old.record() else None


def _reread(old: Observation, new: Observation, naming: Naming) -> Observation:
    """A new reading keeps its first source, and the labels that this scan does not give anew."""
    is_same_file = new.source.path == old.source.path
    kept = old.labels
    if not (is_same_file and naming.has_patterns):
        for key in new.path_labels:
            new.dimensions.pop(key, None)
            new.context.pop(key, None)
            if reported := new.context.pop(f"reported_{key}", None):
                new.dimensions[key] = reported
        kept += new.path_labels + old.path_labels
        new.path_labels = tuple(key for key in old.path_labels if key not in new.labels)
    for key in (key for key in kept if key not in new.labels):
        if key in old.dimensions:
            if new.dimensions.get(key, old.dimensions[key]) != old.dimensions[key]:
                new.context[f"reported_{key}"] = new.dimensions[key]
            new.dimensions[key] = old.dimensions[key]
        elif key in old.context:
            new.context.setdefault(key, old.context[key])
    new.labels += tuple(key for key in old.labels if key not in new.labels)
    # A copy has another path and another modification time.
    if new.dated_by == "mtime" or (new.dated_by == "path" and not is_same_file):
        new.time, new.dated_by = old.time, old.dated_by
    new.source = old.source
    return new
