"""What changed from one set of tuning results to another."""

from collections.abc import Iterator, Sequence
from math import fsum, inf

from msgspec import Struct

from benchtrail.model.text import counted, figure, percent
from benchtrail.tuning.groups import Group, Kernel
from benchtrail.tuning.merging import Merge, is_tunableop


class Choice(Struct, omit_defaults=True, gc=False):
    kernel: Kernel
    time_ms: float | None = None


class KeyChange(Struct, gc=False):
    op: str
    params: str
    before: Choice | None
    after: Choice | None


class RecordedTime(Struct):
    """Summed over the keys that both sides timed. Each counts once, however often a model calls it."""

    keys: int
    before_ms: float
    after_ms: float


class GroupDiff(Struct):
    ep: str
    # None on the side that has no results to hold against the other's.
    before_validators: dict[str, str] | None
    after_validators: dict[str, str] | None
    added: list[KeyChange]
    removed: list[KeyChange]
    changed: list[KeyChange]  # to another kernel; the most time lost comes first
    unchanged: int
    time: RecordedTime | None

    def counts(self) -> dict[str, int]:
        listed = {"added": self.added, "removed": self.removed, "changed": self.changed}
        return {name: len(keys) for name, keys in listed.items()} | {"unchanged": self.unchanged}


def diff(before: Sequence[Group], after: Sequence[Group]) -> list[GroupDiff]:
    is_tunableop([*before, *after])
    # Of a repeated key, the runtimes take the first.
    return [_between(*pair) for pair in _pairs(Merge(before, "first").groups, Merge(after, "first").groups)]


def _pairs(before: list[Group], after: list[Group]) -> Iterator[tuple[Group | None, Group | None]]:
    """Equal validators pair. So does what is left of a provider, if that is one set on each side."""
    old, new = ({group.environment: group for group in side} for side in (before, after))
    for environment in [environment for environment in old if environment in new]:
        yield old.pop(environment), new.pop(environment)
    for ep in dict.fromkeys(ep for ep, _ in (*old, *new)):
        gone, come = ([group for group in side.values() if group.ep == ep] for side in (old, new))
        if len(gone) == len(come) == 1:
            yield gone[0], come[0]
        else:
            yield from ((group, None) for group in gone)
            yield from ((None, group) for group in come)


def _between(before: Group | None, after: Group | None) -> GroupDiff:
    old, new = _choices(before), _choices(after)
    shared = [key for key in old if key in new]
    changed = [key for key in shared if old[key].kernel != new[key].kernel]
    times = {key: (was, now) for key in shared if (was := old[key].time_ms) and (now := new[key].time_ms)}
    changed.sort(key=lambda key: times[key][0] - times[key][1] if key in times else 0)
    return GroupDiff(
        ep=next(group.ep for group in (before, after) if group),
        before_validators=before.validators if before else None,
        after_validators=after.validators if after else None,
        added=[KeyChange(*key, None, choice) for key, choice in new.items() if key not in old],
        removed=[KeyChange(*key, choice, None) for key, choice in old.items() if key not in new],
        changed=[KeyChange(*key, old[key], new[key]) for key in changed],
        unchanged=len(shared) - len(changed),
        time=RecordedTime(len(times), *map(fsum, zip(*times.values(), strict=True))) if times else None,
    )


def _choices(group: Group | None) -> dict[tuple[str, str], Choice]:
    if not group:
        return {}
    return {
        (op, params): Choice(kernel, ms if group.timings and (ms := group.timings[op][params].ms) < inf else None)
        for op, kernels in group.results.items()
        for params, kernel in kernels.items()
    }


def summary_lines(one: GroupDiff) -> Iterator[str]:
    old, new = one.before_validators, one.after_validators
    if old is None or new is None:
        yield f"{Group(one.ep, old or new or {}, {}).title}: only {'after' if old is None else 'before'}"
    else:
        yield Group(one.ep, dict(sorted(old.items() & new.items())), {}).title
        for name in sorted({name for name, _ in old.items() ^ new.items()}):
            yield f"{name} differs: {old.get(name, 'unset')} -> {new.get(name, 'unset')}"
    yield "Keys: " + ", ".join(f"{count:,} {name}" for name, count in one.counts().items())
    if time := one.time:
        yield (
            f"Recorded time of the {counted(time.keys, 'key')} that both timed:"
            f" {figure(time.before_ms)} -> {figure(time.after_ms)} ms ({percent(time.after_ms / time.before_ms - 1)})"
        )
