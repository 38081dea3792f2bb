"""What all the operators share."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from benchtrail.airflow.links import AddedRunsLink, BenchmarksLink
from benchtrail.airflow.settings import location, store_of
from benchtrail.errors import BenchtrailError
from benchtrail.files import AnyPath
from benchtrail.model.selection import Selection

if TYPE_CHECKING:
    from benchtrail.api.benchmarks import Benchmarks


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

    def say(self, *lines: str) -> None:
        for line in lines:
            self.log.info("%s", line)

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


class StoreOperator(BenchtrailOperator):
    """An operator on a selection of the history.

    :param store: A directory or URL. Default: `[benchtrail] store`.
    :param store_conn_id: The connection for a store on object storage. Default: `[benchtrail] store_conn_id`.
    :param where: Conditions such as `gpu=H100`, with `since` and `until`, as on the command line.
    """

    template_fields: Sequence[str] = ("store", "where", "since", "until")

    def __init__(
        self,
        *,
        store: str | None = None,
        store_conn_id: str | None = None,
        where: str | Sequence[str] | None = None,
        since: str | None = None,
        until: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.store = store
        self.store_conn_id = store_conn_id
        self.where = where
        self.since = since
        self.until = until

    def benchmarks(self) -> "Benchmarks":
        from benchtrail.api.benchmarks import Benchmarks

        return Benchmarks(store_of(self.store, self.store_conn_id))

    def selection(self) -> Selection:
        return Selection.parse(self.where, self.since, self.until)
