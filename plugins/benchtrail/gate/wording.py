"""Events in plain sentences, for terminals, notifiers and pages alike."""

from collections.abc import Sequence

from benchtrail.gate.findings import ContextChange, Event, Shift
from benchtrail.model.columns import RunRef
from benchtrail.model.text import figure, first_few, percent

NEUTRAL = ("first run", "the one before")


def run_name(run: RunRef) -> str:
    return f"{run.time:%Y-%m-%d %H:%M} ({run.id[:8]})"


def shifts_text(shifts: Sequence[Shift]) -> str:
    def one(shift: Shift) -> str:
        at_first = "" if shift.at_first is None else f", at first {percent(shift.at_first)}"
        return f"{shift.metric} {percent(shift.size)} ({figure(shift.before)} to {figure(shift.after)}{at_first})"

    return first_few(list(map(one, shifts)))


def context_text(changes: Sequence[ContextChange]) -> str:
    return first_few([f"{change.key} {change.before or 'unset'} to {change.after or 'unset'}" for change in changes])


def sentence(event: Event, what: str, sides: tuple[str, str] = ("first bad run", "last good run")) -> str:
    among = "".join(f", among runs with {key} {value}" for key, value in event.population.items())
    parts = [f"{what}{among}, gradually" if event.gradual else what + among]
    parts.append(
        f"{sides[0]} about {run_name(event.first)}" if event.gradual else f"{sides[0]} {run_name(event.first)}"
    )
    if event.previous:
        parts[-1] += f", {sides[1]} {run_name(event.previous)}"
        parts.append(f"with {context_text(event.context)}" if event.context else "no change of context")
    return "; ".join(parts)
