"""Notices a history that has splintered: each night is a series of its own, so the gate compares nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from benchtrail.model.series import varying
from benchtrail.model.text import DAY, first_few
from benchtrail.store.lookup import SeriesSeen

_FEWEST_DAYS = 4


def splinter_hints(series: Sequence[SeriesSeen], added_to: Iterable[SeriesSeen]) -> Iterator[str]:
    """A figure or an id among the dimensions makes each night a series of its own."""
    touched = {(seen.benchmark, seen.dimensions.get("name")) for seen in added_to}
    families = defaultdict(list)
    for seen in series:
        families[seen.benchmark, seen.dimensions.get("name")].append(seen)
    for (benchmark, name), family in families.items():
        single = [seen for seen in family if seen.complete == 1]
        is_most = 2 * len(single) > sum(seen.complete for seen in family)
        if (benchmark, name) in touched and is_most and len({s.newest // DAY for s in single}) >= _FEWEST_DAYS:
            keys = first_few(sorted(varying([seen.dimensions for seen in single])))
            yield (
                f"Most runs of {name or benchmark} each start a new series, as they differ in {keys}."
                " If that is no setting, give it as --context, and mend stored runs with `relabel --remove`."
            )
