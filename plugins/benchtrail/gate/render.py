"""A check as flat lists for scripts, and as lines for people."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from benchtrail.gate.findings import Check, Event, Finding, SeriesVerdict
from benchtrail.model.text import counted

_NOTIFICATION_CHARACTERS = 2500  # Slack takes 3,000 in a block, and a template adds its own.
_LINE_CHARACTERS = 600
# Names and errors come from logs. In a notification they must not become markup, links or mentions.
_INERT = str.maketrans("<>@" + "".join(map(chr, range(32))), "\u2039\u203a\uff20" + " " * 32)


def as_document(result: Check) -> dict[str, Any]:
    events = [
        (series, finding, event) for series in result.series for finding in series.findings for event in finding.events
    ]
    rows = [_row(*event) for event in events]
    return {
        "series": len(result.series),
        "open": sum(1 for _ in result.open_findings()),
        "counts": result.counts(),
        "regressions": [row for row in rows if row["kind"] == "regression" and row["open"]],
        "findings": rows,
        "verdicts": [_identity(series) | {"verdict": series.verdict, "runs": series.runs} for series in result.series],
    }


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
    still_open = sum(1 for _ in result.open_findings())
    findings = counted(still_open, "open finding") if still_open else "No open findings"
    return f"{findings} in {len(result.series):,} series" + (f": {counts}" if counts else "")


def finding_lines(findings: Iterable[tuple[SeriesVerdict, Finding]]) -> Iterator[str]:
    for series, finding in findings:
        yield f"{finding.kind}: {series.title} [{series.id}]"
        for event in finding.events:
            accepted = f" (accepted by {event.accepted.user}: {event.accepted.reason})" if event.accepted else ""
            yield f"  {event.text}{accepted}"


def notification(result: Check, findings: Sequence[tuple[SeriesVerdict, Finding]]) -> str:
    """Return plain text, short enough for a chat message."""
    lines = [headline(result)]
    for told, finding in enumerate(findings):
        title, *events = finding_lines([finding])
        more = [line[:_LINE_CHARACTERS] for line in (title, *events[-2:])]
        if sum(map(len, lines + more)) > _NOTIFICATION_CHARACTERS:
            lines.append(f"and {len(findings) - told:,} more: see the task's log")
            break
        lines += more
    return "\n".join(line.replace("<=", " \u2264 ").replace(">=", " \u2265 ").translate(_INERT) for line in lines)
