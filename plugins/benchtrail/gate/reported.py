"""Remembers which DAG run first reported each finding, so that a gate fails once for it and not every hour."""

from collections import defaultdict

import msgspec

from benchtrail.gate.findings import Check, Event, Finding, SeenEvents, SeriesVerdict
from benchtrail.model.record import make_id
from benchtrail.store import Store
from benchtrail.store.folder import Folder


class _Entry(msgspec.Struct):
    reporter: str
    series: str
    finding: str
    mark: SeenEvents


def claim_new(store: Store, result: Check, gate: str, reporter: str) -> list[tuple[SeriesVerdict, Finding]]:
    """Return the open findings, cut down to the events that no one at this gate reported before `reporter`.

    The same reporter gets them again for as long as they are open: a cleared task stays red.
    """
    folder = Folder(store.path / "reported" / make_id(gate.encode()), ".json")
    earlier = defaultdict(list)
    for entries in folder.read_derived(folder.names(), list[_Entry]).values():
        for entry in entries:
            earlier[entry.series, entry.finding].append(entry)
    claimed, entries = [], []
    for series, finding in result.open_findings():
        events = [
            (event, _first_reporter(event, finding, earlier[series.id, finding.name])) for event in finding.events
        ]
        own = [(event, first) for event, first in events if not event.accepted and first in (None, reporter)]
        if own:
            claimed.append((series, msgspec.structs.replace(finding, events=[event for event, _ in own])))
        if any(first is None for _, first in own):
            entries.append(_Entry(reporter, series.id, finding.name, SeenEvents.of(series, finding)))
    if entries:
        folder.publish(msgspec.json.encode(entries))
    return claimed


def _first_reporter(event: Event, finding: Finding, entries: list[_Entry]) -> str | None:
    return next((entry.reporter for entry in entries if event in entry.mark.covered(finding.events)), None)
