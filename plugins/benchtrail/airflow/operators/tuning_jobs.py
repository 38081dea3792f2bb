"""Operators that open and close the jobs of a mapped task group, so that unchanged inputs are skipped."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context

from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.operators.tuning import job_folder
from benchtrail.airflow.settings import as_bool, location, setting
from benchtrail.errors import BenchtrailError
from benchtrail.files import AnyPath, publishing, safe_join


class FindTuningJobsOperator(BenchtrailOperator):
    """Returns the arguments of each job whose inputs have changed: `name`, `inputs`, `receipt` and perhaps `model`.

    :param with_model: True for ONNX Runtime's results with their models; False for results that are only merged.
    :param scratch: The scratch root, a directory or URL. Default: `[benchtrail] scratch`.
    :param subfolder: Only jobs with a file in this part of it. They keep their files from other parts.
    :param settings: Anything else that should redo a job when it changes.
    :param redo: Return unchanged jobs too.
    """

    template_fields: Sequence[str] = ("scratch", "subfolder", "settings", "redo")

    def __init__(
        self,
        *,
        with_model: bool = True,
        scratch: str | None = None,
        scratch_conn_id: str | None = None,
        output_conn_id: str | None = None,
        subfolder: str | None = None,
        settings: object = None,
        redo: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.with_model = with_model
        self.scratch = scratch
        self.scratch_conn_id = scratch_conn_id
        self.output_conn_id = output_conn_id
        self.subfolder = subfolder
        self.settings = settings
        self.redo = redo

    def perform(self, context: Context) -> list[dict[str, Any]]:
        from benchtrail.scratch import Scratch
        from benchtrail.tuning.jobs import Survey

        root = location("scratch", self.scratch, self.scratch_conn_id)
        if not safe_join(root, self.subfolder).exists():
            raise BenchtrailError(f"cannot read {safe_join(root, self.subfolder)}: it does not exist")
        survey = Survey(Scratch(root, never_scan=[location(own) for own in ("store", "output") if setting(own)]))
        found = survey.jobs_with_model() if self.with_model else survey.jobs_without_model()
        jobs, due = [job for job in found if job.touches(self.subfolder or "")], []
        for job in jobs:
            product = job_folder(job.name, self.output_conn_id) / job.product
            receipt, fingerprint = _receipt_of(product), job.fingerprint(root, self.settings)
            if not as_bool(self.redo) and product.exists() and receipt.exists() and receipt.read_text() == fingerprint:
                continue
            receipt.unlink(missing_ok=True)  # A job that stops half-way has done neither the old work nor the new.
            model = {"model": _address(root / job.model)} if job.model else {}
            inputs = [_address(root / entry.path) for entry in job.inputs]
            due.append({"name": job.name, "inputs": inputs, "receipt": [job.name, job.product, fingerprint], **model})
        for note in survey.notes:
            self.log.warning("%s", note)
        files = len(survey.ort_files) + len(survey.tunableop_files)
        self.log.info("Found %s tuning files and %s models in %s", files, len(survey.models), root)
        self.log.info("%s; %s unchanged", f"Jobs to do: {len(due)}" if due else "Nothing to do", len(jobs) - len(due))
        return due


class FinishTuningJobOperator(BenchtrailOperator):
    """Notes beside a job's output that it is done, so that FindTuningJobsOperator skips it until its inputs change."""

    template_fields: Sequence[str] = ("receipt",)

    def __init__(self, *, receipt: Sequence[str], output_conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.receipt = receipt
        self.output_conn_id = output_conn_id

    def perform(self, context: Context) -> None:
        name, product, fingerprint = self.receipt
        with publishing(_receipt_of(job_folder(name, self.output_conn_id) / product)) as draft:
            draft.write_text(fingerprint)


def _receipt_of(product: AnyPath) -> AnyPath:
    return product.with_name(f".{product.name}.done")


def _address(path: AnyPath) -> str:
    return str(path.absolute())
