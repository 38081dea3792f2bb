"""The operators before and after an ingest that is mapped over shards."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from airflow.sdk import Context

from benchtrail.airflow.assets import HISTORY
from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import as_bool, labels_of, scratch_of, setting, store_of
from benchtrail.errors import BenchtrailError
from benchtrail.model.labels import Labels


class PlanIngestOperator(BenchtrailOperator):
    """Splits the files that wait to be read, and returns shards to expand IngestBenchmarksOperator over.

    Give it the same `scratch`, `store`, `subfolder`, `pattern`, `labels` and `reread` as that operator.
    """

    template_fields: Sequence[str] = ("scratch", "store", "subfolder", "pattern", "labels", "reread")

    def __init__(
        self,
        *,
        scratch: str | None = None,
        scratch_conn_id: str | None = None,
        store: str | None = None,
        store_conn_id: str | None = None,
        subfolder: str | None = None,
        pattern: str | None = None,
        labels: Labels = None,
        reread: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.scratch = scratch
        self.scratch_conn_id = scratch_conn_id
        self.store = store
        self.store_conn_id = store_conn_id
        self.subfolder = subfolder
        self.pattern = pattern
        self.labels = labels
        self.reread = reread

    def perform(self, context: Context) -> list[list[str | None]]:
        from benchtrail.ingest.shards import plan_shards

        labels_of("labels", self.labels)  # A mistake fails here, once, and not in each shard.
        files_per_task = setting("files_per_task") or ""
        if not files_per_task.isdecimal() or not int(files_per_task):
            raise BenchtrailError(f"[benchtrail] files_per_task is {files_per_task!r}, not a number above 0")
        scratch = scratch_of(self.scratch, self.scratch_conn_id, self.subfolder, self.pattern)
        store = store_of(self.store, self.store_conn_id)
        return list(map(list, plan_shards(scratch, store, int(files_per_task), as_bool(self.reread))))


class MergeTalliesOperator(BenchtrailOperator):
    """Returns the totals and rates of a DAG run's ingest tasks, and puts them on its asset events.

    :param tallies: The output of a mapped IngestBenchmarksOperator, or a list of outputs.
    """

    template_fields: Sequence[str] = ("tallies",)

    def __init__(self, *, tallies: Iterable[Mapping[str, Any] | None], **kwargs: Any) -> None:
        kwargs.setdefault("outlets", [HISTORY])
        super().__init__(**kwargs)
        self.tallies = tallies

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.ingest.tally import Tally

        totals = Tally.sum(msgspec.convert(tally, Tally) for tally in self.tallies if tally).totals()
        self.log.info("Totals: %s", totals)
        self.announce(context, totals)
        return totals
