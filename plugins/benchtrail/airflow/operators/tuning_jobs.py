"""Operators that open and close the jobs of a mapped task group, so that unchanged inputs are skipped."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context

from benchtrail.airflow.operators.base import BenchtrailOperator
from benchtrail.airflow.operators.tuning import jobs_folder
from benchtrail.airflow.settings import as_bool, location, setting


class FindTuningJobsOperator(BenchtrailOperator):
    """Returns the arguments of each job whose inputs have changed: `name`, `inputs`, `receipt` and perhaps `model`.

    :param with_model: True for ONNX Runtime's results with their models; False for results that are only merged.
    :param scratch: The scratch root, a directory or URL. Default: `[benchtrail] scratch`.
    :param subfolder: Only jobs with a file in this part of it. They keep their files from other parts.
    :param policy: If given, each job has a `policy` too: this one, or for empty text its last one.
    :param settings: Anything else that should redo a job when it changes.
    :param redo: Return unchanged jobs too.
    """

    template_fields: Sequence[str] = ("scratch", "subfolder", "policy", "settings", "redo")

    def __init__(
        self,
        *,
        with_model: bool = True,
        scratch: str | None = None,
        scratch_conn_id: str | None = None,
        output_conn_id: str | None = None,
        subfolder: str | None = None,
        policy: str | None = None,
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
        self.policy = policy
        self.settings = settings
        self.redo = redo

    def perform(self, context: Context) -> list[dict[str, Any]]:
        from benchtrail.scratch import Scratch
        from benchtrail.tuning.jobs import Receipts, Survey

        root = location("scratch", self.scratch, self.scratch_conn_id)
        survey = Survey(Scratch(root, never_scan=[location(own) for own in ("store", "output") if setting(own)]))
        jobs = survey.jobs(self.with_model, self.subfolder)
        due = Receipts(jobs_folder(self.output_conn_id)).start(
            jobs, root, self.settings, as_bool(self.redo), self.policy
        )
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
        from benchtrail.tuning.jobs import Receipts

        Receipts(jobs_folder(self.output_conn_id)).finish(*self.receipt)
