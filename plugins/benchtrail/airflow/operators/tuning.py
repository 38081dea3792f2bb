"""Operators that merge tuning results, keep them in ONNX models, and measure those models."""

from collections.abc import Iterable, Mapping, Sequence
from glob import has_magic
from typing import TYPE_CHECKING, Any

import msgspec
from airflow.sdk import Context

from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import as_bool, as_list, labels_of, location, setting, store_of
from benchtrail.errors import BenchtrailError
from benchtrail.files import AnyPath, safe_join
from benchtrail.model.record import Record, Source, make_id

if TYPE_CHECKING:
    from benchtrail.model.naming import Naming

_CPU = "CPUExecutionProvider"


def job_folder(name: str, conn_id: str | None) -> AnyPath:
    return safe_join(location("output", None, conn_id) / "tuning", name)


class _TuningOperator(BenchtrailOperator):
    """A path to read is absolute, a URL, or relative to `[benchtrail] scratch`.

    :param name: Names the series of its records, and the default folder, `<output>/tuning/<name>`.
    :param output_path: The file to write, in the place of one in that folder.
    :param input_conn_id: The connection for what it reads. Default: `[benchtrail] scratch_conn_id`.
    """

    template_fields: Sequence[str] = ("name", "output_path")

    def __init__(
        self,
        *,
        name: str | None = None,
        input_conn_id: str | None = None,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("multiple_outputs", True)  # for `task.output["path"]`
        super().__init__(**kwargs)
        self.name = name
        self.input_conn_id = input_conn_id
        self.output_path = output_path
        self.output_conn_id = output_conn_id

    @property
    def _job(self) -> str:
        return self.name or f"{self.dag_id}/{self.task_id}"

    def _target(self, file_name: str) -> AnyPath:
        if self.output_path:
            return location("output", self.output_path, self.output_conn_id)
        return job_folder(self._job, self.output_conn_id) / file_name

    def _input(self, path: str) -> AnyPath:
        if not path:
            raise BenchtrailError("a path is empty")
        if not path.startswith("/") and "://" not in path:
            return safe_join(location("scratch", None, self.input_conn_id), path)
        is_output = path.startswith(f"{(setting('output') or '').rstrip('/')}/")
        return location("output" if is_output else "scratch", path, self.input_conn_id)

    def _inputs(self, patterns: str | Iterable[str]) -> list[AnyPath]:
        """A pattern's files come in the order of their names, which decides `first` and `last`."""
        from benchtrail.tuning.results import distinct

        paths: list[AnyPath] = []
        for pattern in as_list(patterns):
            folder = path = self._input(pattern)
            if not has_magic(pattern) or path.exists():
                paths.append(path)
                continue
            while has_magic(str(folder)) and not folder.exists():
                folder = folder.parent
            found: list[Any] = sorted(folder.glob("/".join(path.parts[len(folder.parts) :])), key=str)
            if not found:
                raise BenchtrailError(f"no file matches {path}")
            paths += found
        if not paths:
            raise BenchtrailError("no tuning results were given")
        return distinct(paths)


class _RecordingOperator(_TuningOperator):
    """
    :param store: A directory or URL. Default: `[benchtrail] store`; with none, nothing is stored.
    :param labels: A mapping, or KEY=VALUE lines, added to `[benchtrail] labels`.
    """

    template_fields: Sequence[str] = (*_TuningOperator.template_fields, "store", "labels")

    def __init__(
        self,
        *,
        store: str | None = None,
        store_conn_id: str | None = None,
        labels: Mapping[str, str] | Iterable[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.store = store
        self.store_conn_id = store_conn_id
        self.labels = labels

    def _naming(self) -> "Naming":
        from benchtrail.model.naming import Naming

        naming = Naming(labels=labels_of("labels", self.labels), context=labels_of("context", None))
        self.say(*naming.warnings())
        return naming

    def _source(self, context: Context, path: str) -> Source:
        return Source(path, 1, context["run_id"], self.dag_id)

    def _keep(self, records: list[Record], subject: object) -> None:
        """Store records under ids that a retry repeats, unless the `subject` that they describe has changed."""

        for record in records:
            record.id = make_id(msgspec.json.encode([self.task_id, record.source, record.dimensions, subject]))
        if self.store or setting("store"):
            store_of(self.store, self.store_conn_id).add(records)


class MergeTuningResultsOperator(_RecordingOperator):
    """Merges ONNX Runtime's JSON files or PyTorch TunableOp's CSV files, and stores a `tuning-merge` record.

    It writes `merged.json` or `merged.csv`, and every conflict to `*.conflicts.jsonl` beside it.

    :param inputs: Paths or glob patterns: a list, or one a line.
    :param policy: `first`, `last`, `majority`, `fastest` or `error`. Default: first, and fastest for TunableOp.
    """

    template_fields: Sequence[str] = (*_RecordingOperator.template_fields, "inputs", "policy")

    def __init__(self, *, inputs: str | Sequence[str], policy: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.inputs = inputs
        self.policy = policy

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.tuning.conflicts import reporting
        from benchtrail.tuning.groups import TUNABLEOP
        from benchtrail.tuning.merging import Merge
        from benchtrail.tuning.record import merge_record
        from benchtrail.tuning.results import read_groups, write_merged

        paths, naming = self._inputs(self.inputs), self._naming()
        groups = read_groups(paths)
        target = self._target("merged.csv" if groups and groups[0].ep == TUNABLEOP else "merged.json")
        with reporting(self.say, target.with_name(f"{target.name}.conflicts.jsonl"), paths) as report:
            merge = Merge(groups, self.policy or None)
            files = [str(path) for path in write_merged(merge, target, overwrite=True)]
            report(merge)
        self.log.info("Wrote %s entries to %s", merge.entries, ", ".join(files))
        record = merge_record(merge, paths, self._job, naming, self._source(context, self._job))
        self._keep([record], [record.context, record.metrics])
        return {"path": str(target), "paths": files, **record.metrics}


class EmbedTuningResultsOperator(_TuningOperator):
    """Writes a copy of a model that holds ONNX Runtime's tuning results, with its external data beside it.

    :param inputs: Paths or glob patterns: a list, or one a line.
    :param existing: If the model holds results: `merge` with them (they count as first), `replace` them, or `error`.
    :param policy: `first`, `last`, `majority` or `error`.
    :param verify: Prove with onnxruntime, on `provider`, that the output loads.
    """

    template_fields: Sequence[str] = (
        *_TuningOperator.template_fields,
        *("model", "inputs", "existing", "policy", "verify", "provider"),
    )

    def __init__(
        self,
        *,
        model: str,
        inputs: str | Sequence[str],
        existing: str = "merge",
        policy: str | None = None,
        verify: bool | str = True,
        provider: str = _CPU,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.model = model
        self.inputs = inputs
        self.existing = existing
        self.policy = policy
        self.verify = verify
        self.provider = provider

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.onnx_bench.measuring import check_graph_loads, check_loads
        from benchtrail.tuning.conflicts import reporting
        from benchtrail.tuning.embedding import embed

        source, paths, verify = self._input(self.model), self._inputs(self.inputs), as_bool(self.verify)
        target = self._target(source.name)
        if verify:
            check_graph_loads(source, self.provider)  # A damaged model must not take the place of a good output.
        with reporting(self.say, None, ()) as report:
            # The default folder is this model's alone, so any data in it is that of an earlier copy.
            policy, own_folder = self.policy or None, not self.output_path
            merge = embed(source, target, paths, existing=self.existing, policy=policy, replace_data=own_folder)
            report(merge)
        self.log.info("Wrote %s entries to %s", merge.entries, target)
        result = {"path": str(target), "entries": merge.entries, "conflicts": merge.conflict_count}
        if verify:
            result["entries_loaded"] = check_loads(target, self.provider).tuning_entries
            self.log.info("It loads, and %s took %s of the entries", self.provider, result["entries_loaded"])
        return result


class ExtractTuningResultsOperator(_TuningOperator):
    """Writes the tuning results that a model holds, by default to `embedded.json`."""

    template_fields: Sequence[str] = (*_TuningOperator.template_fields, "model")

    def __init__(self, *, model: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.model = model

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.tuning.results import extract

        target = self._target("embedded.json")
        entries = sum(group.entries for group in extract(self._input(self.model), target, self.say))
        self.log.info("Wrote %s entries to %s", entries, target)
        return {"path": str(target), "entries": entries}


class OnnxBenchmarkOperator(_RecordingOperator):
    """Measures a model with onnxruntime. An `onnx-bench` record for each batch size goes to the store, and to
    `measured.jsonl`. The settings are those of `benchtrail onnx-bench`; a list may be text with one item a line.
    """

    template_fields: Sequence[str] = (
        *_RecordingOperator.template_fields,
        *("model", "provider", "batch_sizes", "dims", "shapes", "warmup", "repeats", "threads"),
    )

    def __init__(
        self,
        *,
        model: str,
        provider: str = _CPU,
        batch_sizes: str | Sequence[int | str] = (),
        dims: str | Sequence[str] = (),
        shapes: str | Sequence[str] = (),
        warmup: int | str = 10,
        repeats: int | str = 100,
        threads: int | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.model = model
        self.provider = provider
        self.batch_sizes = batch_sizes
        self.dims = dims
        self.shapes = shapes
        self.warmup = warmup
        self.repeats = repeats
        self.threads = threads

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.exports import export
        from benchtrail.onnx_bench.measuring import measure, summary
        from benchtrail.onnx_bench.workload import Workload
        from benchtrail.tuning.model import signature
        from benchtrail.tuning.results import refuse_model

        sizes = as_list(self.batch_sizes) if isinstance(self.batch_sizes, str) else self.batch_sizes
        workload = Workload.parse(
            self.provider, sizes, as_list(self.dims), as_list(self.shapes), self.warmup, self.repeats, self.threads
        )
        model, target, name = self._input(self.model), self._target("measured.jsonl"), self.name or self.model
        refuse_model(target)
        records = measure(model, workload, name, self._naming(), self._source(context, name))
        self._keep(records, [signature(model), workload])
        for record in records:
            self.say(summary(record))
        return {"path": str(target), "records": export(records, "jsonl", target).records}
