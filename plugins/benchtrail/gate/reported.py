"""Remembers which DAG run first reported each incident, so that a gate fails once for it and not every hour."""

from collections import defaultdict
from itertools import chain
from math import log

import msgspec

from benchtrail.gate.findings import Check, Incident, SeenEvents
from benchtrail.model.record import make_id
from benchtrail.store import Store
from benchtrail.store.folder import Folder

# An incident that was reported is news again when its harm has doubled, and has grown by this much.
_FAR_WORSE = log(1.1)


class _Entry(msgspec.Struct):
    """One finding of an incident, as it was reported."""

    reporter: str
    series: str
    finding: str
    mark: SeenEvents
    incident: str = ""
    harm: float | None = None  # of the incident; None if it has no measure


def claim_new(store: Store, result: Check, gate: str, reporter: str) -> list[Incident]:
    """Return the open incidents that no one at this gate reported before `reporter`.

    The same reporter gets them again for as long as they are open: a cleared task stays red.
    """
    folder = Folder(store.path / "reported" / make_id(gate.encode()), ".json")
    by_finding, by_incident = defaultdict(list), defaultdict(list)
    for entries in folder.read_derived(folder.names(), list[_Entry]).values():
        for entry in entries:
            by_finding[entry.series, entry.finding].append(entry)
            by_incident[entry.incident].append(entry)
    claimed, new = [], []
    for incident in result.incidents:
        # Later runs can move its start, and with that its id. Then it is known by most of its findings.
        known = [
            [
                entry
                for entry in by_finding[one.series.id, one.finding.name]
                if one.event in entry.mark.covered(one.finding.events)
            ]
            for one in incident.members
        ]
        earlier = by_incident[incident.id] or (list(chain(*known)) if 2 * sum(map(bool, known)) >= len(known) else [])
        harm = max(member.event.harm for member in incident.members)
        told = [entry for entry in earlier if entry.harm is None or harm < max(2 * entry.harm, entry.harm + _FAR_WORSE)]
        if not told or told[0].reporter == reporter:
            claimed.append(incident)
        for member in () if told else incident.members:
            seen = SeenEvents((member.event.first.time,), max(member.series.newest.time, member.event.first.time))
            new.append(_Entry(reporter, member.series.id, member.finding.name, seen, incident.id, harm))
    if new:
        folder.publish(msgspec.json.encode(new))
    return claimed
