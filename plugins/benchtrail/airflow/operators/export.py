"""The operator that writes stored records for other systems."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context

from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import lines, location
from benchtrail.errors import BenchtrailError


class ExportRecordsOperator(BenchtrailOperator):
    """Writes records from a store to one file. Returns its path and how many records it holds.

    :param store: A directory or URL. Default: `[benchtrail] store`.
    :param output_path: The file. Default: one for each DAG run under `[benchtrail] output`.
    :param format: Any format of `benchtrail export`.
    :param scope: `run` for what this DAG run added, so that a warehouse gets each record once; or `all`.
    :param where: KEY=VALUE conditions, with `since` and `until`, as on the command line.
    """

    template_fields: Sequence[str] = ("store", "output_path", "format", "scope", "where", "since", "until")

    def __init__(
        self,
        *,
        store: str | None = None,
        store_conn_id: str | None = None,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        format: str = "jsonl",
        scope: str = "run",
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
        self.format = format
        self.scope = scope
        self.where = where
        self.since = since
        self.until = until

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.exports import Counted, export, suffix_of
        from benchtrail.store import Selection, Store

        if self.scope not in ("run", "all"):
            raise BenchtrailError(f"scope is {self.scope!r}: choose 'run' or 'all'")
        own_run = [f"dag={self.dag_id}", f"ingest={context['run_id']}"] if self.scope == "run" else []
        selection = Selection.parse([*own_run, *lines(self.where)], self.since, self.until)
        store = Store(location("store", self.store, self.store_conn_id))
        target = self.output_file(context, self.output_path, self.output_conn_id, suffix_of(self.format))
        count = export(selected := Counted(store.records(selection)), self.format, target)
        self.log.info("Wrote %s runs to %s", count, target)
        if left_out := selected.count - count:
            self.log.warning("Left out %s that are not complete: %s has no place for a status.", left_out, self.format)
        return {"path": str(target), "records": count}
