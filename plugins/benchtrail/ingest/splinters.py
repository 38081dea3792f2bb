"""Notices a history that has splintered: each night is a series of its own, so the gate compares nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from benchtrail.model.series import SeriesKey, series_key, varying
from benchtrail.model.text import DAY, first_few
from benchtrail.store.lookup import SeriesSeen

_FEWEST_DAYS = 4  # A sweep of two days can touch three dates.

_Name = tuple[str, str | None]  # with its benchmark


def splinter_hints(series: Sequence[SeriesSeen], added_to: Iterable[SeriesSeen]) -> list[str]:
    """Speak only of what this ingest has added to, so that a mended layout is not brought up again."""
    touched = set(map(_name, added_to))
    return [*_by_dimension(series, touched), *_by_name(series, touched)]


def _by_dimension(series: Sequence[SeriesSeen], touched: set[_Name]) -> Iterator[str]:
    """A figure or an id is among the dimensions."""
    families = defaultdict(list)
    for seen in series:
        families[_name(seen)].append(seen)
    for (benchmark, name), family in families.items():
        single = [seen for seen in family if seen.complete == 1]
        is_most = 2 * len(single) > sum(seen.complete for seen in family)
        if (benchmark, name) in touched and is_most and _spans_days(single):
            keys = first_few(sorted(varying([seen.dimensions for seen in single])))
            yield (
                f"Most runs of {name or benchmark} each start a new series, as they differ in {keys}."
                " If that is no setting, give it as --context, and mend stored runs with `relabel --remove`."
            )


def _by_name(series: Sequence[SeriesSeen], touched: set[_Name]) -> Iterator[str]:
    """The path marks the night in a way that is not understood. One hint serves all the benchmarks in that layout."""
    families: dict[SeriesKey, list[SeriesSeen]] = defaultdict(list)
    for seen in series:
        if seen.complete == 1 and "name" in seen.dimensions:
            # The names of one layout have the same separators, which a mended name no longer has.
            layout = re.sub(r"[^-_./ ]+", "", seen.dimensions["name"])
            families[series_key(seen.benchmark, seen.dimensions | {"name": layout})].append(seen)
    growing = [one for one in families.values() if _spans_days(one) and not touched.isdisjoint(map(_name, one))]
    if growing:
        # The last names of two days are likely to be one benchmark, and so show the part that changes.
        in_order = sorted((seen.newest // DAY, seen.dimensions["name"]) for seen in max(growing, key=len))
        *_, older, newer = dict(in_order).values()
        yield (
            f"{sum(map(len, growing)):,} runs each start a new series, as their names differ: {older!r}, {newer!r}."
            " If that is no setting, leave it out with --path-pattern, and add --reread to mend stored runs."
        )


def _name(seen: SeriesSeen) -> _Name:
    return seen.benchmark, seen.dimensions.get("name")


def _spans_days(series: Sequence[SeriesSeen]) -> bool:
    return len({seen.newest // DAY for seen in series}) >= _FEWEST_DAYS
