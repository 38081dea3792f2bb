"""The operator that gates on regressions."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import lines, location
from benchtrail.errors import BenchtrailError


class RegressionCheckOperator(BenchtrailOperator):
    """Checks the history, as `benchtrail check` does. Returns the tally, also when it fails.

    It fails without a retry, with a short message that a notifier finds in `{{ exception }}`.

    :param store: A directory or URL. Default: `[benchtrail] store`.
    :param where: KEY=VALUE conditions, with `since` and `until`, as on the command line.
    :param limits: Hard limits on the newest run of each series, such as `ttft_p99_ms<=200`.
    :param min_change: Smaller changes are left to add up.
    :param fail_on: `new` for findings that this task has not reported in another DAG run; `open` for any; or `never`.
    """

    template_fields: Sequence[str] = ("store", "where", "since", "until", "limits", "min_change", "fail_on")

    def __init__(
        self,
        *,
        store: str | None = None,
        store_conn_id: str | None = None,
        where: str | Sequence[str] | None = None,
        since: str | None = None,
        until: str | None = None,
        limits: str | Sequence[str] | None = None,
        min_change: str = "1%",
        fail_on: str = "new",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.store = store
        self.store_conn_id = store_conn_id
        self.where = where
        self.since = since
        self.until = until
        self.limits = limits
        self.min_change = min_change
        self.fail_on = fail_on

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.gate.check import check
        from benchtrail.gate.render import finding_lines, headline, notification
        from benchtrail.gate.reported import claim_new
        from benchtrail.gate.verdicts import Rules
        from benchtrail.store import Selection, Store

        if self.fail_on not in ("new", "open", "never"):
            raise BenchtrailError(f"fail_on is {self.fail_on!r}: choose 'new', 'open' or 'never'")
        selection = Selection.parse(lines(self.where), self.since, self.until)
        rules = Rules.parse(lines(self.limits), self.min_change)
        store = Store(location("store", self.store, self.store_conn_id))
        result = check(store, selection, rules)
        self.log.info("%s", headline(result))
        for line in finding_lines((series, finding) for series in result.series for finding in series.findings):
            self.log.info("%s", line)

        still_open = list(result.open_findings())
        if self.fail_on == "new":
            failing = claim_new(store, result, f"{self.dag_id}/{self.task_id}", context["run_id"])
        else:
            failing = still_open if self.fail_on == "open" else []
        tally = {
            "series": len(result.series),
            "counts": result.counts(),
            "open": len(still_open),
            "failed_on": len(failing),
        }
        if failing:
            context["ti"].xcom_push("return_value", tally)
            raise AirflowFailException(notification(result, failing))
        return tally
