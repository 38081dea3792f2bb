"""Merges the tuning results in the scratch directory, embeds them in a copy of each model, and measures the copy.

Results go to `<output>/tuning`, and records to the history. Unchanged inputs are skipped.
A run's Benchmarks tab says where each model is, with its conflicts and its latency.
"""

from datetime import datetime, timedelta

from airflow.sdk import DAG, Param, task_group

from benchtrail.airflow.operators import (
    DiffTuningResultsOperator,
    EmbedTuningResultsOperator,
    ExtractTuningResultsOperator,
    FindTuningJobsOperator,
    FinishTuningJobOperator,
    MergeTuningResultsOperator,
    OnnxBenchmarkOperator,
)

POLICY = "{{ '' if params.policy == 'as before' else params.policy }}"
PROVIDER = "{{ params.provider }}"
BATCH_SIZES = "{{ params.batch_sizes or '' }}"
DIMS = "{{ (params.dims or []) | join('\n') }}"
SCOPE = {"subfolder": "{{ params.subfolder or '' }}", "redo": "{{ params.redo }}"}

with DAG(
    "benchtrail_tuning",
    doc_md=__doc__,
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=1,  # Nothing else of this DAG runs beside a measurement.
    default_args={"retries": 2, "retry_delay": timedelta(minutes=1)},
    tags={"benchtrail"},
    params={
        "subfolder": Param(
            None, type=["null", "string"], title="Sub-folder", description="Only work with a file in this folder."
        ),
        "policy": Param(
            "as before",
            enum=["as before", "default", "first", "last", "majority", "error"],
            title="Conflict policy",
            description=(
                "Each model keeps the policy that was last chosen for it. By default the first file wins for"
                " ONNX Runtime, and the fastest kernel for TunableOp."
            ),
        ),
        "provider": Param("CPUExecutionProvider", type="string", title="Execution provider"),
        "batch_sizes": Param(
            None,
            type=["null", "string"],
            title="Batch sizes",
            description="As in 1,8,32. By default 1, or the size that the model fixes.",
        ),
        "dims": Param(
            None,
            type=["null", "array"],
            items={"type": "string"},
            title="Dynamic axes",
            description="One NAME=LENGTH a line, as in sequence_length=64. Others are 128 long.",
        ),
        "redo": Param(False, type="boolean", title="Redo", description="Do unchanged inputs again."),
    },
):

    @task_group
    def tune(name, inputs, model, policy, receipt):
        merge = MergeTuningResultsOperator(task_id="merge", name=name, inputs=inputs, policy=policy)
        embed = EmbedTuningResultsOperator(
            task_id="embed", name=name, model=model, inputs=merge.output["path"], policy=policy, provider=PROVIDER
        )
        tuned = embed.output["path"]
        extract = ExtractTuningResultsOperator(task_id="extract", name=name, model=tuned)
        measure = OnnxBenchmarkOperator(
            task_id="measure", name=name, model=tuned, provider=PROVIDER, batch_sizes=BATCH_SIZES, dims=DIMS
        )
        # Where the model held results already, they won, and this says on which keys.
        diff = DiffTuningResultsOperator(task_id="diff", name=name, before=merge.output["path"], after=tuned)
        [extract, diff, measure] >> FinishTuningJobOperator(task_id="finish", receipt=receipt)

    @task_group
    def merge_only(name, inputs, policy, receipt):
        merge = MergeTuningResultsOperator(task_id="merge", name=name, inputs=inputs, policy=policy, split=True)
        merge >> FinishTuningJobOperator(task_id="finish", receipt=receipt)

    models = FindTuningJobsOperator(
        task_id="find_models", policy=POLICY, settings=[PROVIDER, BATCH_SIZES, DIMS], **SCOPE
    )
    others = FindTuningJobsOperator(task_id="find_others", with_model=False, policy=POLICY, **SCOPE)
    tune.expand_kwargs(models.output)
    merge_only.expand_kwargs(others.output)
