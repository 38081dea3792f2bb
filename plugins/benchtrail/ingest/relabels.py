"""The labels of a reread reach stored runs only as a decision, which can be taken back."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from benchtrail.model.naming import Naming
from benchtrail.store import Decision, Store
from benchtrail.store.lines import Observation

_REASON = "given to a reread"


class Relabels:
    def __init__(self, store: Store, naming: Naming) -> None:
        self._store, self._naming = store, naming
        self._runs: dict[tuple[tuple[str, str], ...], list[str]] = defaultdict(list)  # by the labels that change

    def note(self, old: Observation, new: Observation) -> None:
        """Compare with what earlier scans gave, so that the usual labels do not overrule a relabel by hand."""
        if not new.labels:
            return
        had = old.context | old.dimensions | self._given_before.get(old.id, {})
        now = new.context | new.dimensions
        moving = self._naming.context.keys() & old.dimensions.keys() - self._given_before.get(old.id, {}).keys()
        if changes := tuple((key, now[key]) for key in new.labels if had.get(key) != now[key] or key in moving):
            self._runs[changes].append(old.id)

    def decide(self, user: Callable[[], str]) -> Iterator[Decision]:
        for changes, runs in self._runs.items():
            labels: dict[str, str | None] = {key: value for key, value in changes if key not in self._naming.context}
            context = {key: value for key, value in changes if key in self._naming.context}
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
