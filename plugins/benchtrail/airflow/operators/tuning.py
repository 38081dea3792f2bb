"""Operators that merge tuning results, keep them in ONNX models, and measure those models."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.settings import as_bool, as_list, labels_of, location, setting, store_of
from benchtrail.errors import BenchtrailError
from benchtrail.files import AnyPath, safe_join
from benchtrail.onnx_bench.workload import CPU, REPEATS, WARMUP

if TYPE_CHECKING:
    from benchtrail.api.tuning import Recording


def jobs_folder(conn_id: str | None) -> AnyPath:
    return location("output", None, conn_id) / "tuning"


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
        return safe_join(jobs_folder(self.output_conn_id), self._job) / file_name

    def _input(self, path: str) -> AnyPath:
        if not path:
            raise BenchtrailError("a path is empty")
        if not path.startswith("/") and "://" not in path:
            return safe_join(location("scratch", None, self.input_conn_id), path)
        is_output = path.startswith(f"{(setting('output') or '').rstrip('/')}/")
        return location("output" if is_output else "scratch", path, self.input_conn_id)

    def _inputs(self, patterns: str | Iterable[str]) -> list[AnyPath]:
        return [self._input(pattern) for pattern in as_list(patterns)]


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

    def _recording(self, context: Context, name: str) -> "Recording":
        return {
            "store": store_of(self.store, self.store_conn_id) if self.store or setting("store") else None,
            "name": name,
            "labels": labels_of("labels", self.labels),
            "context": labels_of("context", None),
            "ingest_id": context["run_id"],
            "dag_id": self.dag_id,
            "task_id": self.task_id,
        }


class MergeTuningResultsOperator(_RecordingOperator):
    """Merges ONNX Runtime's JSON files or PyTorch TunableOp's CSV files, and stores a `tuning-merge` record.

    It writes `merged.json` or `merged.csv`, and every conflict to `*.conflicts.jsonl` beside it.

    :param inputs: Paths or glob patterns: a list, or one a line.
    :param policy: `first`, `last`, `majority`, `fastest` or `error`. Default: first, and fastest for TunableOp.
    :param split: Give each further set of TunableOp validators a file, listed in `paths`. Otherwise they fail the task.
    """

    template_fields: Sequence[str] = (*_RecordingOperator.template_fields, "inputs", "policy", "split")

    def __init__(
        self, *, inputs: str | Sequence[str], policy: str | None = None, split: bool | str = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.inputs = inputs
        self.policy = policy
        self.split = split

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.api.tuning import merge_tuning

        merged = merge_tuning(
            self._target("merged"),
            self._inputs(self.inputs),
            policy=self.policy,
            split=as_bool(self.split),
            force=True,
            conflicts=True,
            add_suffix=not self.output_path,
            say=self.say,
            **self._recording(context, self._job),
        )
        return merged._asdict() | {"path": str(merged.paths[0]), "paths": list(map(str, merged.paths))}


class EmbedTuningResultsOperator(_TuningOperator):
    """Writes a copy of a model that holds ONNX Runtime's tuning results, with its external data beside it.

    :param inputs: Paths or glob patterns: a list, or one a line.
    :param existing: If the model holds results: `merge` with them (they count as first), `replace` them, or `error`.
    :param policy: `first`, `last`, `majority` or `error`.
    :param verify: Prove with onnxruntime, on `provider`, that the output loads. That overrules `onnx.checker`.
    :param check: False skips `onnx.checker`.
    """

    template_fields: Sequence[str] = (
        *_TuningOperator.template_fields,
        *("model", "inputs", "existing", "policy", "verify", "check", "provider"),
    )

    def __init__(
        self,
        *,
        model: str,
        inputs: str | Sequence[str],
        existing: str = "merge",
        policy: str | None = None,
        verify: bool | str = True,
        check: bool | str = True,
        provider: str = CPU,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.model = model
        self.inputs = inputs
        self.existing = existing
        self.policy = policy
        self.verify = verify
        self.check = check
        self.provider = provider

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.api.tuning import embed_tuning

        source = self._input(self.model)
        embedded = embed_tuning(
            target := self._target(source.name),
            source,
            self._inputs(self.inputs),
            existing=self.existing,
            policy=self.policy,
            check=as_bool(self.check),
            load_on=self.provider if as_bool(self.verify) else None,
            # The default folder is this model's alone, so any data in it is that of an earlier copy.
            replace_data=not self.output_path,
            say=self.say,
        )
        return {"path": str(target), **embedded._asdict()}


class ExtractTuningResultsOperator(_TuningOperator):
    """Writes the tuning results that a model holds, by default to `embedded.json`."""

    template_fields: Sequence[str] = (*_TuningOperator.template_fields, "model")

    def __init__(self, *, model: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.model = model

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.api.tuning import extract_tuning

        target = self._target("embedded.json")
        return {"path": str(target), "entries": extract_tuning(self._input(self.model), target, say=self.say)}


class DiffTuningResultsOperator(_TuningOperator):
    """Writes what `benchtrail tuning diff --json` prints, by default to `diff.json`, and returns the counts of keys.

    :param before: A file of tuning results, or a model. So is `after`.
    """

    template_fields: Sequence[str] = (*_TuningOperator.template_fields, "before", "after")

    def __init__(self, *, before: str, after: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.before = before
        self.after = after

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.api.tuning import diff_tuning
        from benchtrail.tuning.diffing import summary_lines

        target = self._target("diff.json")
        found = diff_tuning(self._input(self.before), self._input(self.after), output=target)
        self.say(*(line for one in found for line in summary_lines(one)))
        kinds = ("added", "removed", "changed", "unchanged")
        return {"path": str(target)} | {kind: sum(one.counts()[kind] for one in found) for kind in kinds}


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
        provider: str = CPU,
        batch_sizes: str | Sequence[int | str] = (),
        dims: str | Sequence[str] = (),
        shapes: str | Sequence[str] = (),
        warmup: int | str = WARMUP,
        repeats: int | str = REPEATS,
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
        from benchtrail.api.tuning import measure_onnx
        from benchtrail.exports import export
        from benchtrail.tuning.results import refuse_model

        refuse_model(target := self._target("measured.jsonl"))
        records = measure_onnx(
            self._input(self.model),
            provider=self.provider,
            batch_sizes=as_list(self.batch_sizes) if isinstance(self.batch_sizes, str) else self.batch_sizes,
            dims=as_list(self.dims),
            shapes=as_list(self.shapes),
            warmup=self.warmup,
            repeats=self.repeats,
            threads=self.threads,
            say=self.say,
            warn=lambda text: self.log.warning("%s", text),
            **self._recording(context, self.name or self.model),
        )
        return {"path": str(target), "records": export(records, "jsonl", target).records}
