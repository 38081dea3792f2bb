"""The operator that sums up the history."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context

from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import lines, location


class SummarizeMetricsOperator(BenchtrailOperator):
    """Writes what `benchtrail summary` gives, as JSONL. Returns the path and its counts of rows, runs and failures.

    :param store: A directory or URL. Default: `[benchtrail] store`.
    :param output_path: The file. Default: one for each DAG run under `[benchtrail] output`.
    :param by: Dimensions, context or `benchmark` to group by. Default: the series.
    :param period: `day`, `week`, `month` or `year`. Default: all the time selected.
    :param metrics: Those to give the median and spread of.
    :param where: KEY=VALUE conditions, with `since` and `until`, as on the command line.
    """

    template_fields: Sequence[str] = ("store", "output_path", "by", "period", "metrics", "where", "since", "until")

    def __init__(
        self,
        *,
        store: str | None = None,
        store_conn_id: str | None = None,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        by: str | Sequence[str] | None = None,
        period: str | None = None,
        metrics: str | Sequence[str] | None = None,
        where: str | Sequence[str] | None = None,
        since: str | None = None,
        until: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.store = store
        self.store_conn_id = store_conn_id
        self.output_path = output_path
        self.output_conn_id = output_conn_id
        self.by = by
        self.period = period
        self.metrics = metrics
        self.where = where
        self.since = since
        self.until = until

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.analysis.summary import Summary, summarize
        from benchtrail.exports import jsonl
        from benchtrail.files import publishing
        from benchtrail.store import Selection, Store

        store = Store(location("store", self.store, self.store_conn_id))
        records = store.records(Selection.parse(lines(self.where), self.since, self.until))
        target = self.output_file(context, self.output_path, self.output_conn_id, ".jsonl")
        counts = {"rows": 0, "runs": 0, "failed": 0}

        def counted(row: Summary) -> Summary:
            counts.update(rows=counts["rows"] + 1, runs=counts["runs"] + row.runs, failed=counts["failed"] + row.failed)
            return row

        with publishing(target) as draft, draft.open("wb") as file:
            jsonl.write(map(counted, summarize(records, lines(self.by), self.period, lines(self.metrics))), file)
        self.log.info("Summed up %s runs as %s rows in %s", counts["runs"], counts["rows"], target)
        return {"path": str(target), **counts}
