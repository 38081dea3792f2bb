"""The view of one run, beside the runs before and after it."""

from collections.abc import Iterable, Sequence

from benchtrail.gate.findings import ContextChange, Shift
from benchtrail.model.labels import marks_occasion
from benchtrail.model.record import Record
from benchtrail.model.series import series_id
from benchtrail.store import Decision, Selection
from benchtrail.store.fold import StoredSeries
from benchtrail.store.history import NEWEST_FIRST
from benchtrail.web.index import Index
from benchtrail.web.views import ROWS, NotFoundError, View
from benchtrail.web.views.history import key_of, known_first, shown_runs


def find_run(index: Index, id_: str) -> Record:
    for record in index.history.records(Selection(with_excluded=True).having("id", id_)):
        if record.id == id_:
            return record
    raise NotFoundError("there is no such run: a longer reading of its log may have replaced it")


def exclusions(decisions: Iterable[Decision], record: Record) -> list[Decision]:
    ids = {record.id, *record.replaces}
    return [made for made in decisions if made.action == "exclude" and not ids.isdisjoint(made.runs)]


def run(index: Index, record: Record, among: Sequence[Record] | None = None) -> View:
    """`among` are runs of its series, newest first, if the caller has them at hand."""
    key = key_of(index, series_id(record.benchmark, record.dimensions))
    timelines = index.history.traced(index.scope.until).owners.get(record.id, ())
    owners = [key_of(index, series_id(one.benchmark, one.dimensions)) for one in timelines] or [key]
    among = among or _with_neighbours(index, record, owners[0])
    at = [one.id for one in among].index(record.id)
    before = among[at + 1] if among[at + 1 :] else None
    shared = record.metrics.keys() & before.metrics.keys() if before else ()
    facts = {
        "run": record,
        "key": key,
        "owners": owners[:ROWS],
        "metrics": sorted(record.metrics, key=known_first),
        "before": before,
        "after": among[at - 1] if at else None,
        "differences": _differences(before, record) if before else [],
        "shifts": {name: Shift.between(name, before.metrics[name], record.metrics[name]) for name in shared if before},
        "exclusions": exclusions(index.history.decisions, record) if record.excluded else [],
    }
    return View("run", f"Run {record.id[:8]}", facts)


def _with_neighbours(index: Index, record: Record, series: StoredSeries) -> list[Record]:
    selection = shown_runs(index, series.id)
    ids = [id_ for (id_,) in index.history.rows("id", selection, f"ORDER BY {NEWEST_FIRST}")]
    if record.id not in ids:
        return [record]
    at = ids.index(record.id)
    return index.history.newest(selection.having("id", *ids[max(at - 1, 0) : at + 2]), 3)


def _differences(before: Record, after: Record) -> list[ContextChange]:
    old, new = before.dimensions | before.context, after.dimensions | after.context
    # A crash prints few settings, which does not mean that the others were unset.
    keys = old.keys() | new.keys() if before.status == after.status == "complete" else old.keys() & new.keys()
    differing = (key for key in sorted(keys) if old.get(key) != new.get(key) and not marks_occasion(key))
    return [ContextChange(key, old.get(key), new.get(key)) for key in differing]
