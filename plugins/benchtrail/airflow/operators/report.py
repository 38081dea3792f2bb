"""The operator that writes the report."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context

from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import lines, location, switch


class BenchmarkReportOperator(BenchtrailOperator):
    """Writes the Benchmarks page as one HTML file, as `benchtrail report` does. Returns its path and a tally.

    A report of the whole store also leaves an index in the store, with which the page opens at once.

    :param store: A directory or URL. Default: `[benchtrail] store`.
    :param output_path: The file. Default: `<output>/<dag>/<task>.html`, which each DAG run replaces.
    :param where: KEY=VALUE conditions, with `since` and `until`, as on the command line.
    :param baseline: KEY=VALUE conditions, with `candidate`, of the one comparison. Default: the two newest versions.
    :param comparison_only: Leave every other view out.
    :param limits: Limits for the Pareto plots, such as `ttft_p99_ms<=200`.
    """

    template_fields: Sequence[str] = (
        *("store", "output_path", "where", "since", "until"),
        *("baseline", "candidate", "comparison_only", "limits"),
    )

    def __init__(
        self,
        *,
        store: str | None = None,
        store_conn_id: str | None = None,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        where: str | Sequence[str] | None = None,
        since: str | None = None,
        until: str | None = None,
        baseline: str | Sequence[str] | None = None,
        candidate: str | Sequence[str] | None = None,
        comparison_only: bool | str = False,
        limits: str | Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.store = store
        self.store_conn_id = store_conn_id
        self.output_path = output_path
        self.output_conn_id = output_conn_id
        self.where = where
        self.since = since
        self.until = until
        self.baseline = baseline
        self.candidate = candidate
        self.comparison_only = comparison_only
        self.limits = limits

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.store import Selection, Store
        from benchtrail.web.offline import Contents, write_report

        selection = Selection.parse(lines(self.where), self.since, self.until)
        sides = lines(self.baseline), lines(self.candidate)
        contents = Contents(*sides, lines(self.limits), switch(self.comparison_only))
        store = Store(location("store", self.store, self.store_conn_id))
        target = location("output", self.output_path, self.output_conn_id)
        if not self.output_path:
            # A file for each hourly run would be gigabytes a year, all of it derived.
            target = target / self.dag_id / f"{self.task_id}.html"
        tally = write_report(store, target, selection, contents)
        self.log.info("Wrote the report to %s", target)
        return {"path": str(target), **tally}
