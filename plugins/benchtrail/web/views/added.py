"""The tab of a DAG run: what it stored, or why it stored nothing."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from benchtrail.store import Selection
from benchtrail.web.index import Index
from benchtrail.web.names import Names, labels_of
from benchtrail.web.views import Page, View


class DagRunState(NamedTuple):
    is_under_way: bool
    failed_tasks: Sequence[str]
    can_store: bool  # whether any of its tasks is known to store runs


def added_by(dag: str, run_id: str) -> Selection:
    return Selection().having("dag", dag).having("ingest", run_id)


def none_added(state: DagRunState | None) -> View:
    awaits = "its end" if state and state.is_under_way else ""
    return View("added", "Runs added", {"state": state, "runs": []}, awaits=awaits)


def added(index: Index, dag: str, run_id: str, state: DagRunState | None = None, page: int = 1) -> View:
    """A DAG run that found nothing new shows what the DAG stored last, since those are still its results."""
    history, view, shown_id = index.history, none_added(state), run_id
    counts = history.counts(added_by(dag, run_id))
    if not counts and dag and state and not state.is_under_way and not state.failed_tasks:
        for (shown_id,) in history.rows("ingest", Selection().having("dag", dag), "ORDER BY batch DESC LIMIT 1"):
            counts = history.counts(added_by(dag, shown_id))
    if not counts:
        return view
    statuses = Counter[str]()
    for _, status, count, _ in counts:
        statuses[status] += count
    paging, touched = Page(statuses.total(), page), map(index.entries.get, {key.id for key, *_ in counts})
    runs = history.newest(added_by(dag, shown_id), paging.size, paging.skip)
    stated = [(run.dimensions | run.context).items() for run in runs]
    facts = view.facts | {
        "run_id": shown_id,
        "is_earlier": shown_id != run_id,
        "statuses": statuses,
        "troubled": sum(any(finding.open for finding in entry.verdict.findings) for entry in touched if entry),
        "runs": runs,
        "names": Names(labels_of(key) for key, *_ in counts),
        "shared": [pair for pair in stated[0] if all(pair in other for other in stated)],
        "paging": paging,
    }
    return view._replace(facts=facts, download={"dag": dag, "run": shown_id})
