"""Says what an incident is: what its series share, how bad it is, since when and with what, and what did not move."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from difflib import SequenceMatcher
from math import inf

from benchtrail.gate.findings import ContextChange, Incident, Member, SeriesVerdict
from benchtrail.model.labels import names_commit
from benchtrail.model.metrics import spoken
from benchtrail.model.series import NIGHT, varying
from benchtrail.model.text import counted, natural

_SHORT_COMMIT = 8
_ERROR_CHARACTERS = 120
_NAMED, _UNMOVED = 3, 10
_SETS_APART = 0.3  # the share of the other series that a label must rule out to be worth its room

Subject = dict[str, list[str]]  # the values of each label that picks the series out


class Titles:
    def __init__(self, verdicts: Sequence[SeriesVerdict], ran: Callable[[SeriesVerdict, float, float], bool]) -> None:
        self._ran = ran
        self._labels = [(series, _labels(series)) for series in verdicts if series.verdict != "retired"]
        self._telling = varying([labels for _, labels in self._labels])

    def incident(self, id_: str, members: list[Member], moved: Collection[str]) -> Incident:
        """`moved` are the ids of all series that it has touched, those that have recovered or been accepted too."""
        members.sort(key=lambda member: (-member.event.harm, natural(member.series.title)))
        kind, since = members[0].finding.kind, min(member.event.first.time for member in members)
        own = list({member.series.id: _labels(member.series) for member in members}.values())
        subject = self._subject(own)
        peers = [
            (series, labels)
            for series, labels in self._labels
            if series.id in moved
            or (series.verdict != "too few runs" and self._ran(series, since.timestamp() - NIGHT, inf))
        ]
        alike = sum(not _differing(subject, labels) for _, labels in peers)
        unmoved = _unmoved(subject, peers, moved) if kind == "regression" else []
        context = _narrowest(members)
        count = (
            f"{len(own):,} of {alike:,} series" if alike > len(own) else f"{len(own):,} series" if len(own) > 1 else ""
        )
        models = {labels.get("model") for labels in own}
        several = counted(len(models), "model") if len(models) > _NAMED else ""
        who = ", ".join(filter(None, [several, _spell(subject), count])) or members[0].series.title
        # The series of a pause had their last runs on different days.
        day = max(member.event.first.time for member in members) if kind == "stale" else since
        when = _spell_change(context[0]) if context else f"{day:%Y-%m-%d}"
        title = f"{who}: {_what(members)}{'' if kind == 'stale' else ','} since {when}"
        lead = members[0].event.shifts[0] if members[0].event.shifts else None
        return Incident(
            id=id_,
            kind=kind,
            title=f"{title}; {' and '.join(unmoved[:2])} did not move" if unmoved else title,
            subject=who,
            since=since,
            metric=lead.metric if lead else None,
            size=lead.size if lead else None,
            context=context,
            unmoved=unmoved,
            members=members,
        )

    def _subject(self, own: list[dict[str, str]]) -> Subject:
        """Name the series by their few names or models, and by what else sets them well apart from the others."""
        values = {key: sorted({labels.get(key, "") for labels in own}, key=natural) for key in own[0]}
        named = [key for key in ("name", "model") if key in values and key in self._telling]
        named = named or [key for key in ("name", "model") if key in values and len(self._labels) == len(own)][:1]
        subject: Subject = {key: values[key] for key in named if len(values[key]) <= _NAMED and all(values[key])}
        if len(subject.get("name", ())) == 1 and len(values.get("model", ())) == 1:
            subject.pop("model", None)  # It is added again below if the name has other models.
        shared = {key: stated for key, stated in values.items() if len(stated) == 1}
        while others := [labels for _, labels in self._labels if not _differing(subject, labels)]:
            excess = {key: sum(labels.get(key) != value for labels in others) for key, (value,) in shared.items()}
            if not (key := max(excess, key=excess.__getitem__, default="")) or excess[key] < len(others) * _SETS_APART:
                break
            subject[key] = shared[key]
        return subject


def _labels(series: SeriesVerdict) -> dict[str, str]:
    return {"benchmark": series.benchmark, **series.dimensions}


def _differing(subject: Subject, labels: dict[str, str]) -> list[str]:
    return [key for key, values in subject.items() if labels.get(key) not in values]


def _spell(subject: Subject) -> str:
    bare = ("name", "model", "benchmark")
    return " ".join(" and ".join(values) if key in bare else f"{key}={values[0]}" for key, values in subject.items())


def _unmoved(subject: Subject, peers: list[tuple[SeriesVerdict, dict[str, str]]], moved: Collection[str]) -> list[str]:
    """Name the groups that differ from the subject in one label and stayed as they were, the most alike first."""
    groups = defaultdict(list)
    for series, labels in peers:
        if len(differing := _differing(subject, labels)) == 1 and (key := differing[0]) in labels:
            groups[key, labels[key]].append(series.id not in moved and series.verdict not in ("suspect", "failing"))

    def likeness(pair: tuple[str, str]) -> tuple[float, str]:
        key, value = pair
        return -max(SequenceMatcher(None, value, own).ratio() for own in subject[key]), natural(value)

    steady = sorted((pair for pair, states in groups.items() if all(states)), key=likeness)
    return [_spell({key: [value]}) for key, value in steady[:_UNMOVED]]


def _narrowest(members: Sequence[Member]) -> list[ContextChange]:
    """Return what changed for all of them: from the latest last good run to the earliest first bad one."""
    events = [member.event for member in members if not member.event.window] or [members[0].event]
    changes = [{change.key: change for change in event.context} for event in events]
    last_good = max(range(len(events)), key=lambda at: (events[at].previous or events[at].first).time)
    first_bad = min(range(len(events)), key=lambda at: events[at].first.time)
    found = [
        ContextChange(key, changes[last_good][key].before, changes[first_bad][key].after)
        for key in changes[0]
        if all(key in own for own in changes)
    ]
    cause = events[0].cause.key if events[0].cause else None
    return sorted((change for change in found if change.before != change.after), key=lambda change: change.key != cause)


def _spell_change(change: ContextChange) -> str:
    if names_commit(change.key) and change.before and change.after:
        return f"{change.key} {change.before[:_SHORT_COMMIT]}..{change.after[:_SHORT_COMMIT]}"
    return f"{change.key} {change.before or 'unset'} to {change.after or 'unset'}"


def _what(members: Sequence[Member]) -> str:
    finding, event = members[0].finding, members[0].event
    if finding.kind == "regression":
        metric = event.shifts[0].metric
        sizes = sorted((s.size for m in members for s in m.event.shifts if s.metric == metric and s.size), key=abs)
        spelt = dict.fromkeys(f"{100 * size:+,.{int(abs(size) < 0.1)}f}" for size in sizes[:1] + sizes[-1:])
        return f"{spoken(metric)} {' to '.join(spelt)}%" if sizes else f"{spoken(metric)} up from zero"
    if finding.kind == "limit":
        return f"{finding.limit} does not hold"
    if finding.kind == "stale":
        return "no run"
    errors = {member.event.error for member in members}
    cause = f" ({(event.error or '')[:_ERROR_CHARACTERS]})" if event.error else ""
    more = f" and {counted(len(errors) - 1, 'other cause')}" if len(errors) > 1 else ""
    return f"{'failing' if finding.kind == 'failing' else 'failing often'}{cause}{more}"
