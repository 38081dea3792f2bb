"""Operators that read a scratch directory."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from benchtrail.airflow.assets import HISTORY
from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import as_bool, as_list, labels_of, scratch_of, setting, store_of
from benchtrail.errors import BenchtrailError
from benchtrail.model.labels import Labels

if TYPE_CHECKING:
    from benchtrail.api.scanning import ScanOptions
    from benchtrail.ingest.tally import Tally


class _ScratchOperator(BenchtrailOperator):
    """
    :param scratch: The scratch root, a directory or URL. Default: `[benchtrail] scratch`.
    :param subfolder: Scan only this part of it. Series are still named from the root.
    :param pattern: Read only files that match, such as `*.log`.
    :param path_patterns: Take labels from paths. Default: `[benchtrail] path_patterns`.
    :param labels: A mapping, or KEY=VALUE lines, added to `[benchtrail] labels`.
    :param context: Likewise, labels that never start a new series, added to `[benchtrail] context`.
    :param strict: Fail if a file is unreadable, after all the others are done.
    """

    template_fields: Sequence[str] = ("scratch", "subfolder", "pattern", "path_patterns", "labels", "context", "strict")

    def __init__(
        self,
        *,
        scratch: str | None = None,
        scratch_conn_id: str | None = None,
        subfolder: str | None = None,
        pattern: str | None = None,
        path_patterns: str | Sequence[str] | None = None,
        labels: Labels = None,
        context: Labels = None,
        strict: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.scratch = scratch
        self.scratch_conn_id = scratch_conn_id
        self.subfolder = subfolder
        self.pattern = pattern
        self.path_patterns = path_patterns
        self.labels = labels
        self.context = context
        self.strict = strict

    def _options(self) -> "ScanOptions":
        from benchtrail.ingest.workers import available_cores

        return {
            "path_patterns": as_list(self.path_patterns or setting("path_patterns")),
            "labels": labels_of("labels", self.labels),
            "context": labels_of("context", self.context),
            "timezone": setting("timezone") or "UTC",
            "processes": available_cores(),
        }

    def _account(self, tally: "Tally") -> dict[str, Any]:
        self.say(*tally.lines())
        if tally.unreadable and as_bool(self.strict):
            raise BenchtrailError(f"{tally.unreadable} files are unreadable: {tally.problems}")
        return tally.brief()


class IngestBenchmarksOperator(_ScratchOperator):
    """Adds the new runs of a scratch directory to a store.

    Returns the tally, and puts it on its asset events.

    :param store: A directory or URL. Default: `[benchtrail] store`.
    :param mappings: TOML files that describe your own JSON or CSV results. Default: `[benchtrail] mappings`.
    :param reread: Read unchanged files too, and store readings that differ. Stored runs keep their labels.
    :param shard: One of the spans of paths that PlanIngestOperator returns. Default: all paths.
    """

    template_fields: Sequence[str] = (*_ScratchOperator.template_fields, "store", "mappings", "reread", "shard")

    def __init__(
        self,
        *,
        store: str | None = None,
        store_conn_id: str | None = None,
        mappings: str | Sequence[str] | None = None,
        reread: bool | str = False,
        shard: Sequence[str | None] = (None, None),
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("outlets", [HISTORY])
        super().__init__(**kwargs)
        self.store = store
        self.store_conn_id = store_conn_id
        self.mappings = mappings
        self.reread = reread
        self.shard = shard

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.api.benchmarks import Benchmarks

        first, end = self.shard
        options = self._options()
        options["mappings"] = as_list(self.mappings or setting("mappings"))
        tally = Benchmarks(store_of(self.store, self.store_conn_id)).ingest(
            scratch_of(self.scratch, self.scratch_conn_id, self.subfolder, self.pattern, (first, end)),
            reread=as_bool(self.reread),
            relabel=False,
            ingest_id=context["run_id"],
            dag_id=self.dag_id,
            **options,
        )
        self.announce(context, result := self._account(tally))
        return result


class TrtllmBenchToJsonlOperator(_ScratchOperator):
    """Writes the TensorRT-LLM runs of a scratch directory to one file, anew each time, with no store.

    :param output_path: The file. Default: one for each DAG run under `[benchtrail] output`.
    :param format: `jsonl` for records, or `xlml` for the two maps that XLML loads into BigQuery.
    """

    template_fields: Sequence[str] = (*_ScratchOperator.template_fields, "output_path", "format")

    def __init__(
        self,
        *,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        format: str = "jsonl",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.output_path = output_path
        self.output_conn_id = output_conn_id
        self.format = format

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.api.scanning import preview
        from benchtrail.exports import export

        target = self.output_file(context, self.output_path, self.output_conn_id, ".jsonl")
        scratch = scratch_of(self.scratch, self.scratch_conn_id, self.subfolder, self.pattern)
        scratch.never_scan(target)
        with preview(scratch, **self._options()) as found:
            written = export(
                (run for run in found.records() if run.benchmark.startswith("trtllm-")), self.format, target
            )
        self.say(*written.lines(target))
        return self._account(found.tally) | {"path": str(target), "records": written.records}
