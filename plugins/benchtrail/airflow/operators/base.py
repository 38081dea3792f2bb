"""What all the operators share."""

import re
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from benchtrail.airflow.links import AddedRunsLink, BenchmarksLink
from benchtrail.airflow.settings import location
from benchtrail.errors import BenchtrailError
from benchtrail.files import AnyPath


class BenchtrailOperator(BaseOperator):
    """Subclasses work in `perform`, and import the library there, so that DAG files parse quickly."""

    ui_color = "#d7ecf5"
    operator_extra_links = (BenchmarksLink(), AddedRunsLink())

    def perform(self, context: Context) -> Any:
        raise NotImplementedError

    def execute(self, context: Context) -> Any:
        try:
            return self.perform(context)
        except BenchtrailError as error:
            raise AirflowFailException(str(error)) from None  # A retry cannot mend bad input.

    def announce(self, context: Context, extra: dict[str, Any]) -> None:
        """Put a tally on the events of this task's assets."""
        for asset in self.outlets:
            context["outlet_events"][asset].extra = extra

    def output_file(self, context: Context, given: str | None, conn_id: str | None, suffix: str) -> AnyPath:
        """Return the file that the task was given, or else `<output>/<dag>/<task>/<run><suffix>`."""
        if given:
            return location("output", given, conn_id)
        # Whoever triggers a run chooses its id.
        run = re.sub(r"[^\w.+:~-]|^\.", "_", context["run_id"])
        return location("output", None, conn_id) / self.dag_id / self.task_id / f"{run}{suffix}"
