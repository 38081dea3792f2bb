"""Reports the conflicts of a merge, whether they were settled or stopped it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from benchtrail.files import AnyPath, publishing
from benchtrail.tuning.merging import ConflictError, Merge
from benchtrail.tuning.results import refuse_valuable

LISTED = 200


@contextmanager
def reporting(
    say: Callable[[str], object], target: "AnyPath | None", in_use: Iterable[AnyPath]
) -> Iterator[Callable[[Merge], None]]:
    """Yield a function to call with the finished merge. The first conflicts are said, and `target` gets them all."""
    if target:
        refuse_valuable(target, in_use, "the conflicts")

    def report(merge: Merge) -> None:
        for conflict in islice(merge.conflicts(), LISTED):
            say(f"Conflict: {conflict}")
        if target:
            _write(merge, target)
        if merge.conflict_count > LISTED:
            where = f"{target} lists them all" if target else "--conflicts FILE lists them all"
            say(f"... and {merge.conflict_count - LISTED:,} more: {where}")
        if merge.policy != "error":
            settled = f", settled by the policy '{merge.policy}'" if merge.conflict_count else ""
            say(f"{merge.conflict_count:,} of {merge.entries:,} keys conflict{settled}")

    try:
        yield report
    except ConflictError as error:
        report(error.merge)
        raise


def _write(merge: Merge, target: AnyPath) -> None:
    from benchtrail.exports import jsonl

    with publishing(target) as draft, draft.open("wb") as file:
        jsonl.write(merge.conflicts(), file)
