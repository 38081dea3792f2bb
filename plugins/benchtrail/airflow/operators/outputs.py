"""Operators that write the history out: as records, as a summary, or as a report."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context

from benchtrail.airflow.operators.base import StoreOperator
from benchtrail.airflow.settings import as_bool, as_list, location
from benchtrail.errors import BenchtrailError


class ExportRecordsOperator(StoreOperator):
    """Writes records from a store to one file. Returns its path and how many records it holds.

    :param output_path: The file. Default: one for each DAG run under `[benchtrail] output`.
    :param format: Any format of `benchtrail export`.
    :param scope: `run` for what this DAG run added, so that a warehouse gets each record once; or `all`.
    """

    template_fields: Sequence[str] = (*StoreOperator.template_fields, "output_path", "format", "scope")

    def __init__(
        self,
        *,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        format: str = "jsonl",
        scope: str = "run",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_path = output_path
        self.output_conn_id = output_conn_id
        self.format = format
        self.scope = scope

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.exports import suffix_of

        if self.scope not in ("run", "all"):
            raise BenchtrailError(f"scope is {self.scope!r}: choose 'run' or 'all'")
        selection = self.selection()
        if self.scope == "run":
            selection = selection.having("dag", self.dag_id).having("ingest", context["run_id"])
        target = self.output_file(context, self.output_path, self.output_conn_id, suffix_of(self.format))
        written = self.benchmarks().export(target, self.format, selection)
        self.say(*written.lines(target))
        return {"path": str(target), "records": written.records}


class SummarizeMetricsOperator(StoreOperator):
    """Writes what `benchtrail summary` gives, as JSONL. Returns the path and its counts of rows, runs and failures.

    :param output_path: The file. Default: one for each DAG run under `[benchtrail] output`.
    :param by: Dimensions, context or `benchmark` to group by. Default: the series.
    :param period: `day`, `week`, `month` or `year`. Default: all the time selected.
    :param metrics: Those to give the median and spread of.
    """

    template_fields: Sequence[str] = (*StoreOperator.template_fields, "output_path", "by", "period", "metrics")

    def __init__(
        self,
        *,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        by: str | Sequence[str] | None = None,
        period: str | None = None,
        metrics: str | Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_path = output_path
        self.output_conn_id = output_conn_id
        self.by = by
        self.period = period
        self.metrics = metrics

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.analysis.summary import Summary
        from benchtrail.exports import jsonl, opened

        rows = self.benchmarks().summary(
            self.selection(), by=as_list(self.by), period=self.period, metrics=as_list(self.metrics)
        )
        target = self.output_file(context, self.output_path, self.output_conn_id, ".jsonl")
        counts = {"rows": 0, "runs": 0, "failed": 0}

        def counted(row: Summary) -> Summary:
            counts.update(rows=counts["rows"] + 1, runs=counts["runs"] + row.runs, failed=counts["failed"] + row.failed)
            return row

        with opened(target) as file:
            jsonl.write(map(counted, rows), file)
        self.log.info("Summed up %s runs as %s rows in %s", counts["runs"], counts["rows"], target)
        return {"path": str(target), **counts}


class BenchmarkReportOperator(StoreOperator):
    """Writes the Benchmarks page as one HTML file, as `benchtrail report` does. Returns its path and a tally.

    A report of the whole store also leaves an index in the store, with which the page opens at once.

    :param output_path: The file. Default: `<output>/<dag>/<task>.html`, which each DAG run replaces.
    :param baseline: KEY=VALUE conditions, with `candidate`, of the one comparison. Default: the two newest versions.
    :param comparison_only: Leave every other view out.
    :param limits: Limits for the Pareto plots, such as `ttft_p99_ms<=200`.
    """

    template_fields: Sequence[str] = (
        *StoreOperator.template_fields,
        "output_path",
        "baseline",
        "candidate",
        "comparison_only",
        "limits",
    )

    def __init__(
        self,
        *,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        baseline: str | Sequence[str] | None = None,
        candidate: str | Sequence[str] | None = None,
        comparison_only: bool | str = False,
        limits: str | Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_path = output_path
        self.output_conn_id = output_conn_id
        self.baseline = baseline
        self.candidate = candidate
        self.comparison_only = comparison_only
        self.limits = limits

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.web.offline import write_report

        target = location("output", self.output_path, self.output_conn_id)
        if not self.output_path:
            # A file for each hourly run would be gigabytes a year, all of it derived.
            target = target / self.dag_id / f"{self.task_id}.html"
        tally = write_report(
            self.benchmarks().store,
            target,
            self.selection(),
            baseline=self.baseline,
            candidate=self.candidate,
            limits=self.limits,
            comparison_only=as_bool(self.comparison_only),
        )
        self.log.info("Wrote the report to %s", target)
        return {"path": str(target), **tally}
