"""A check as flat lists for scripts, and as lines for people."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap
from typing import Any

from benchtrail.gate.findings import Check, Event, Finding, Incident, SeriesVerdict
from benchtrail.gate.wording import context_text, run_name, shifts_text
from benchtrail.model.series import varying
from benchtrail.model.text import counted, without_controls

_NOTIFICATION_CHARACTERS = 2500  # Slack takes 3,000 in a block, and a template adds its own.
_WIDTH = 110
_LISTED_MEMBERS = 3
# Names and errors come from logs. In a notification they must not become markup, links or mentions.
_INERT = str.maketrans("<>@", "\u2039\u203a\uff20")


def as_document(result: Check) -> dict[str, Any]:
    events = [
        (series, finding, event) for series in result.series for finding in series.findings for event in finding.events
    ]
    rows = [_row(*event) for event in events]
    return {
        "series": len(result.series),
        "open": sum(1 for _ in result.open_findings()),
        "counts": result.counts(),
        "incidents": list(map(incident_document, result.incidents)),
        "regressions": [row for row in rows if row["kind"] == "regression" and row["open"]],
        "findings": rows,
        "verdicts": [_identity(series) | {"verdict": series.verdict, "runs": series.runs} for series in result.series],
    }


def incident_document(incident: Incident) -> dict[str, Any]:
    fields = {name: getattr(incident, name) for name in incident.__struct_fields__ if name != "members"}
    return fields | {"findings": [_row(one.series, one.finding, one.event) for one in incident.members]}


def _identity(series: SeriesVerdict) -> dict[str, Any]:
    return {
        "series": series.title,
        "series_id": series.id,
        "benchmark": series.benchmark,
        "dimensions": series.dimensions,
    }


def _row(series: SeriesVerdict, finding: Finding, event: Event) -> dict[str, Any]:
    return _identity(series) | {
        "kind": finding.kind,
        "limit": finding.limit,
        "open": finding.open and not event.accepted,
        "metrics": event.shifts,
        "first_bad": None if finding.kind == "stale" else event.first,
        "last_good": event.first if finding.kind == "stale" else event.previous,
        "context": event.context,
        "population": event.population,
        "gradual": event.gradual,
        "accepted": event.accepted,
        "text": event.text,
    }


def headline(result: Check) -> str:
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in result.counts().items() if count)
    incidents = counted(len(result.incidents), "open incident") if result.incidents else "No open incidents"
    return f"{incidents} in {len(result.series):,} series: {counts}"


def incident_lines(incident: Incident, most: int | None = _LISTED_MEMBERS) -> Iterator[str]:
    """What, since when and with what, and then its worst series, in lines that fit a screen."""
    yield from _wrapped(f"{incident.kind} [{incident.id}]: {incident.title}", 0)
    first = min((member.event for member in incident.members), key=lambda event: event.first.time)
    if incident.kind != "stale":
        good = f", last good run {run_name(first.previous)}" if first.previous else ""
        yield f"  first bad run {'about ' if first.window else ''}{run_name(first.first)}{good}"
        if incident.context or good:
            yield from _wrapped(f"with {context_text(incident.context) or 'no change of context'}", 2)
    if incident.outcome:
        yield from _wrapped(f"bisection: {incident.outcome.sentence()}", 2)
    telling = varying([member.series.dimensions for member in incident.members])
    for member in incident.members[:most]:
        series, event = member.series, member.event
        own = [f"{key}={value}" for key, value in series.dimensions.items() if key in telling] or [series.title]
        own += [f"{key}={value}" for key, value in event.population.items()]
        what = (
            shifts_text(event.shifts) if incident.kind == "regression" else event.text.partition("; first bad run")[0]
        )
        yield from _wrapped(f"{' '.join(own)} [{series.id}]: {what}", 2)
    if most and len(incident.members) > most:
        yield f"  and {len(incident.members) - most:,} more"


def finding_lines(findings: Iterable[tuple[SeriesVerdict, Finding]]) -> Iterator[str]:
    for series, finding in findings:
        yield from _wrapped(f"{finding.kind}: {series.title} [{series.id}]", 0)
        for event in finding.events:
            accepted = f" (accepted by {event.accepted.user}: {event.accepted.reason})" if event.accepted else ""
            yield from _wrapped(f"{event.text}{accepted}", 2)


def check_lines(result: Check, everything: bool = False) -> Iterator[str]:
    """The incidents, and then what fails nothing. `everything` lists all their series, and accepted findings too."""
    for incident in result.incidents:
        yield from incident_lines(incident, None if everything else _LISTED_MEMBERS)
    others = [
        (series, finding)
        for series in result.series
        for finding in series.findings
        if (everything and any(event.accepted for event in finding.events))
        or not (finding.open or all(event.accepted for event in finding.events))
    ]
    shown = others if everything else others[:_LISTED_MEMBERS]
    yield from finding_lines(shown)
    if len(others) > len(shown):
        yield f"and {len(others) - len(shown):,} more that fail nothing: --all lists them"


def notification(result: Check, incidents: Sequence[Incident]) -> str:
    """Return plain text, short enough for a chat message."""
    lines: list[str] = []
    for told, incident in enumerate(incidents):
        more = list(incident_lines(incident, 1))[: _NOTIFICATION_CHARACTERS // _WIDTH // 2]
        if sum(map(len, lines + more)) > _NOTIFICATION_CHARACTERS:
            lines.append(f"and {len(incidents) - told:,} more: see the task's log")
            break
        lines += more
    lines.append(headline(result))
    return "\n".join(line.replace("<=", " \u2264 ").replace(">=", " \u2265 ").translate(_INERT) for line in lines)


def _wrapped(text: str, indent: int) -> list[str]:
    margins = {"initial_indent": " " * indent, "subsequent_indent": " " * (indent + 4)}
    return wrap(without_controls(text), _WIDTH, break_on_hyphens=False, **margins)  # type: ignore[arg-type]
