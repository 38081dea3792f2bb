"""Operators that read a scratch directory."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import msgspec
from airflow.sdk import Context

from benchtrail.airflow.assets import HISTORY
from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import lines, location, scratch_of, setting, switch
from benchtrail.errors import BenchtrailError

if TYPE_CHECKING:
    from benchtrail.ingest.tally import Tally
    from benchtrail.model.naming import Naming


class _ScratchOperator(BenchtrailOperator):
    """
    :param scratch: The scratch root, a directory or URL. Default: `[benchtrail] scratch`.
    :param subfolder: Scan only this part of it. Series are still named from the root.
    :param pattern: Read only files that match, such as `*.log`.
    :param path_patterns: Take labels from paths. Default: `[benchtrail] path_patterns`.
    :param labels: A mapping, or KEY=VALUE lines, added to `[benchtrail] labels`.
    :param strict: Fail if a file is unreadable, after all the others are done.
    """

    template_fields: Sequence[str] = ("scratch", "subfolder", "pattern", "path_patterns", "labels", "strict")

    def __init__(
        self,
        *,
        scratch: str | None = None,
        scratch_conn_id: str | None = None,
        subfolder: str | None = None,
        pattern: str | None = None,
        path_patterns: str | Sequence[str] | None = None,
        labels: Mapping[str, str] | Iterable[str] | None = None,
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
        self.strict = strict

    def _naming(self) -> "Naming":
        from benchtrail.model.labels import parse_labels
        from benchtrail.model.naming import Naming

        labels = parse_labels(lines(setting("labels")))
        labels |= self.labels if isinstance(self.labels, Mapping) else parse_labels(lines(self.labels))
        naming = Naming(lines(self.path_patterns or setting("path_patterns")), labels, setting("timezone") or "UTC")
        for key in naming.dropped_labels:
            self.log.warning("Dropped the label %r: it looks like a secret.", key)
        return naming

    def _account(self, tally: "Tally") -> dict[str, Any]:
        for line in tally.lines():
            self.log.info("%s", line)
        if tally.unreadable and switch(self.strict):
            raise BenchtrailError(f"{tally.unreadable} files are unreadable: {tally.problems}")
        return dict(msgspec.to_builtins(tally))


class IngestBenchmarksOperator(_ScratchOperator):
    """Adds the new runs of a scratch directory to a store.

    Returns the tally, with `states` for MergeTalliesOperator, and puts it on its asset events.

    :param store: A directory or URL. Default: `[benchtrail] store`.
    :param mappings: TOML files that describe your own JSON or CSV results. Default: `[benchtrail] mappings`.
    :param reread: Read unchanged files too, and store readings that differ.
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
        from benchtrail.ingest.pipeline import ingest
        from benchtrail.ingest.totals import tally_states
        from benchtrail.readers.registry import load_readers
        from benchtrail.store import Store

        store = Store(location("store", self.store, self.store_conn_id))
        started, (first, end) = datetime.now(UTC), self.shard
        tally = ingest(
            scratch_of(self.scratch, self.scratch_conn_id, self.subfolder, self.pattern, (first, end)),
            store,
            self._naming(),
            readers=load_readers(lines(self.mappings or setting("mappings"))),
            reread=switch(self.reread),
            ingest_id=context["run_id"],
            dag_id=self.dag_id,
        )
        result = self._account(tally)
        self.announce(context, result)
        source = f"{self.task_id}[{context['ti'].map_index}]"
        return result | {"states": tally_states(tally, source, started, datetime.now(UTC))}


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
        from benchtrail.exports import export
        from benchtrail.ingest.parsing import parse_scratch
        from benchtrail.ingest.tally import Tally

        target, tally = self.output_file(context, self.output_path, self.output_conn_id, ".jsonl"), Tally()
        scratch = scratch_of(self.scratch, self.scratch_conn_id, self.subfolder, self.pattern)
        scratch.never_scan(target)
        records = parse_scratch(scratch, tally, self._naming())
        count = export((run for run in records if run.benchmark.startswith("trtllm-")), self.format, target)
        self.log.info("Wrote %s runs to %s", count, target)
        return self._account(tally) | {"path": str(target), "records": count}
