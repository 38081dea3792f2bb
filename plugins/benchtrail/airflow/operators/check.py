"""The operator that gates on regressions."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from benchtrail.airflow.links import IncidentLink
from benchtrail.airflow.operators.base import StoreOperator
from benchtrail.errors import BenchtrailError


class RegressionCheckOperator(StoreOperator):
    """Checks the history, as `benchtrail check` does. Returns the tally, also when it fails.

    It fails without a retry, with a short message that a notifier finds in `{{ exception }}`.

    :param limits: Hard limits on the newest run of each series, such as `ttft_p99_ms<=200`.
    :param min_change: Ignore smaller changes until they add up to this.
    :param fail_on: `new` for incidents that this task has not reported in another DAG run; `open` for any; or `never`.
    """

    operator_extra_links = (IncidentLink(), *StoreOperator.operator_extra_links)  # type: ignore[assignment]
    template_fields: Sequence[str] = (*StoreOperator.template_fields, "limits", "min_change", "fail_on")

    def __init__(
        self,
        *,
        limits: str | Sequence[str] | None = None,
        min_change: str = "1%",
        fail_on: str = "new",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.limits = limits
        self.min_change = min_change
        self.fail_on = fail_on

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.gate.render import check_lines, headline, notification
        from benchtrail.gate.reported import claim_new

        if self.fail_on not in ("new", "open", "never"):
            raise BenchtrailError(f"fail_on is {self.fail_on!r}: choose 'new', 'open' or 'never'")
        benchmarks = self.benchmarks()
        result = benchmarks.check(self.selection(), limits=self.limits, min_change=self.min_change)
        self.say(*check_lines(result, everything=True), headline(result))
        if self.fail_on == "new":
            failing = claim_new(benchmarks.store, result, f"{self.dag_id}/{self.task_id}", context["run_id"])
        else:
            failing = result.incidents if self.fail_on == "open" else []
        tally = {
            "series": len(result.series),
            "counts": result.counts(),
            "open": sum(1 for _ in result.open_findings()),
            "incidents": len(result.incidents),
            "failed_on": len(failing),
            "failed_ids": [incident.id for incident in failing],
        }
        if failing:
            context["ti"].xcom_push("return_value", tally)
            address = IncidentLink.address(failing[0].id, self.selection(), self.limits, self.min_change)
            context["ti"].xcom_push(IncidentLink.KEY, address)
            raise AirflowFailException(f"{notification(result, failing)}\n{address}")
        return tally
