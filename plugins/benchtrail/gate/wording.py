"""Events in plain sentences, for terminals, notifiers and pages alike."""

import math
from collections.abc import Sequence
from datetime import timedelta

from benchtrail.gate.findings import ContextChange, Event, Run, Shift

_SHOWN = 3


def figure(value: float) -> str:
    decimals = max(3 - math.floor(math.log10(abs(value))), 0) if value else 0
    return f"{value:,.{decimals}f}".rstrip("0").rstrip(".") if decimals else f"{value:,.0f}"


def span(length: timedelta) -> str:
    unit, seconds = ("day", 86400) if length >= timedelta(hours=23) else ("hour", 3600)
    count = f"{length.total_seconds() / seconds:,.1f}".removesuffix(".0")
    return f"{count} {unit}{'s' * (count != '1')}"


def run_name(run: Run) -> str:
    return f"{run.time:%Y-%m-%d %H:%M} ({run.id[:8]})"


def shifts_text(shifts: Sequence[Shift]) -> str:
    def one(shift: Shift) -> str:
        size = "" if shift.size is None else f" {shift.size:+.1%}"
        return f"{shift.metric}{size} ({figure(shift.before)} to {figure(shift.after)})"

    return _some([one(shift) for shift in shifts])


def context_text(changes: Sequence[ContextChange]) -> str:
    return _some([f"{change.key} {change.before or 'unset'} to {change.after or 'unset'}" for change in changes])


def sentence(event: Event, what: str, sides: tuple[str, str] = ("first bad run", "last good run")) -> str:
    parts = [f"{what}, gradually" if event.gradual else what]
    parts.append(f"{sides[0]} {'about ' * event.gradual}{run_name(event.first)}")
    if event.previous:
        parts[-1] += f", {sides[1]} {run_name(event.previous)}"
        parts.append(f"with {context_text(event.context)}" if event.context else "no change of context")
    return "; ".join(parts)


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")
