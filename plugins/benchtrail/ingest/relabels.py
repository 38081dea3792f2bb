"""The labels of a reread reach stored runs only as a decision, which can be taken back."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from benchtrail.model.labels import is_context
from benchtrail.store import Decision, Store
from benchtrail.store.lines import Observation

_REASON = "given to a reread"


class Relabels:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By the labels that change: each a key, its value, and whether it was given as context against the rule.
        self._runs: dict[tuple[tuple[str, str, bool], ...], list[str]] = defaultdict(list)

    def note(self, old: Observation, new: Observation) -> None:
        """Compare with what earlier scans gave, so that the usual labels do not overrule a relabel by hand."""
        now, changes = new.context | new.dimensions, []
        for key in new.labels:
            given = self._given_before.get(old.id, {})
            is_forced = key not in new.dimensions and not is_context(key, now[key])
            leaves_dimensions = is_forced and key in old.dimensions and key not in given
            if (old.context | old.dimensions | given).get(key) != now[key] or leaves_dimensions:
                changes.append((key, now[key], is_forced))
        if changes:
            self._runs[tuple(changes)].append(old.id)

    def decide(self, user: Callable[[], str]) -> Iterator[Decision]:
        for changes, runs in self._runs.items():
            labels: dict[str, str | None] = {key: value for key, value, is_forced in changes if not is_forced}
            context = {key: value for key, value, is_forced in changes if is_forced}
            yield self._store.decide("relabel", runs, labels=labels, context=context, reason=_REASON, user=user())

    @cached_property
    def _given_before(self) -> dict[str, dict[str, str | None]]:
        given: dict[str, dict[str, str | None]] = defaultdict(dict)
        for made in self._store.decisions():
            for run in made.runs if made.action == "relabel" and made.reason == _REASON else ():
                given[run] |= made.labels | made.context
        return given


def keep_stored_labels(old: Observation, new: Observation) -> None:
    """Take this scan's labels out of a new reading, and put back what was stored under their keys."""
    for key in (*new.labels, *(f"reported_{key}" for key in new.labels)):
        for read, stored in ((new.dimensions, old.dimensions), (new.context, old.context)):
            read.pop(key, None)
            if key in stored:
                read[key] = stored[key]
    new.path_labels += tuple(key for key in old.path_labels if key in new.labels)
    new.labels = old.labels
