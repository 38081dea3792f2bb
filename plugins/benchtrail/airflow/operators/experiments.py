"""Operators that run benchmarks. Their command is part of the DAG, and is never templated: no form can choose it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import msgspec
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

import benchtrail
from benchtrail.airflow.operators.base import BenchtrailOperator, StoreOperator
from benchtrail.airflow.settings import as_list, location, setting, store_of
from benchtrail.experiments.process import TIME_LIMIT
from benchtrail.files import publishing, safe_join
from benchtrail.model.labels import Labels, parse_labels


class _CommandOperator(BenchtrailOperator):
    """
    :param command: A list of arguments. It never passes through a shell.
    :param variables: Added to the command's environment.
    :param time_limit: For each run of the command, as in `30m`. `execution_timeout` limits the whole task.
    :param mappings: TOML files that describe your own results. Default: `[benchtrail] mappings`.
    """

    template_fields: Sequence[str] = ("time_limit", "mappings")

    def __init__(
        self,
        *,
        command: Sequence[str],
        variables: Mapping[str, str] | None = None,
        time_limit: str | timedelta = TIME_LIMIT,
        mappings: str | Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.command = command
        self.variables = variables
        self.time_limit = time_limit
        self.mappings = mappings

    def on_kill(self) -> None:
        # Airflow calls this from its handler of SIGTERM. Unwinding ends the command's process group.
        raise AirflowException("the task was told to stop")

    def _options(self) -> dict[str, Any]:
        mappings = as_list(self.mappings or setting("mappings"))
        return {"variables": parse_labels(self.variables), "time_limit": self.time_limit, "mappings": mappings}


class RunBenchmarkOperator(_CommandOperator):
    """Runs a benchmark into the scratch directory, as `benchtrail run` does. Returns its folder.

    It fails without a retry if the command died or wrote no result. The next ingest stores that as a failed run.

    :param subfolder: The folder of the scratch directory in which each run gets its own. It names the series.
    :param scratch: A local or mounted directory. Default: `[benchtrail] scratch`.
    :param labels: A mapping, or KEY=VALUE lines, for the sidecar.
    :param context: Likewise, labels that never start a new series.
    """

    template_fields: Sequence[str] = (*_CommandOperator.template_fields, "subfolder", "scratch", "labels", "context")

    def __init__(
        self,
        *,
        subfolder: str,
        scratch: str | None = None,
        labels: Labels = None,
        context: Labels = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.subfolder = subfolder
        self.scratch = scratch
        self.labels = labels
        self.context = context

    def perform(self, context: Context) -> dict[str, Any]:
        out = safe_join(location("scratch", self.scratch), self.subfolder)
        ran = benchtrail.run(self.command, out, labels=self.labels, context=self.context, **self._options())
        self.say(f"Its output is in {ran.folder}")
        if ran.error:
            raise AirflowFailException(ran.error)
        return {"folder": ran.folder, "runs": len(ran.records)}


class _ExperimentOperator(_CommandOperator):
    """A retry, or a task that is cleared before its verdict, goes on from the trials in the store.

    :param git: A repository on the worker. The command then runs in a checkout of each revision.
    :param max_runs: Default: as on the command line.
    :param store: Default: `[benchtrail] store`.
    """

    template_fields: Sequence[str] = (*_CommandOperator.template_fields, "git", "max_runs", "store")

    def __init__(
        self,
        *,
        git: str | None = None,
        max_runs: int | str | None = None,
        store: str | None = None,
        store_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.git = git
        self.max_runs = max_runs
        self.store = store
        self.store_conn_id = store_conn_id

    def _trial_options(self, context: Context) -> dict[str, Any]:
        resume_key = f"{self.dag_id} {context['run_id']} {self.task_id} {context['ti'].map_index}"
        options = {"git": self.git, "store": store_of(self.store, self.store_conn_id), "resume_key": resume_key}
        limit = {"max_runs": int(self.max_runs)} if self.max_runs else {}
        return self._options() | options | limit | {"progress": self.say}


class AbOperator(_ExperimentOperator):
    """Runs two revisions in turn, as `benchtrail ab` does. Returns the verdict and the path of its Markdown.

    :param threshold: As in `3%` or `ttft_p99_ms=20%`; several as a list.
    :param metrics: Default: the headline metrics.
    :param gate: Fail, without a retry, unless the verdict is `pass`.
    :param output_path: For the Markdown. Default: below `[benchtrail] output`.
    """

    template_fields: Sequence[str] = (
        *_ExperimentOperator.template_fields,
        *("base", "candidate", "threshold", "metrics", "output_path"),
    )

    def __init__(
        self,
        *,
        base: str,
        candidate: str,
        threshold: str | Sequence[str] | None = None,
        metrics: str | Sequence[str] | None = None,
        allow_missing: bool = False,
        gate: bool = True,
        output_path: str | None = None,
        output_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.base = base
        self.candidate = candidate
        self.threshold = threshold
        self.metrics = metrics
        self.allow_missing = allow_missing
        self.gate = gate
        self.output_path = output_path
        self.output_conn_id = output_conn_id

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.analysis.comparison_text import comparison_lines

        index = context["ti"].map_index
        suffix = ".md" if index in (None, -1) else f".{index}.md"
        target = self.output_file(context, self.output_path, self.output_conn_id, suffix)
        result = benchtrail.ab(
            self.base,
            self.candidate,
            self.command,
            threshold=self.threshold or (),
            metrics=as_list(self.metrics),
            allow_missing=self.allow_missing,
            **self._trial_options(context),
        )
        self.say(*(lines := comparison_lines(result)))
        with publishing(target) as draft:
            draft.write_text("\n".join(comparison_lines(result, markdown=True)) + "\n", "utf-8")
        tally = {"verdict": result.verdict, "runs": result.runs, "experiment": result.experiment, "path": str(target)}
        if self.gate and result.verdict != "pass":
            context["ti"].xcom_push("return_value", tally)
            raise AirflowFailException(f"{lines[0]}: see {target}")
        return tally


class BisectOperator(_ExperimentOperator):
    """Finds the revision that made a benchmark slower or broke it, as `benchtrail bisect` does.

    Returns the outcome without its trials. Any verdict is a success: it is the gate's job to be red.

    :param revisions: Oldest first. Or give `git` with `good` and `bad`.
    :param incident: The id of an open incident, which gives the range, series and metric, and gets the outcome.
    :param where: The selection of the gate that found the incident.
    """

    template_fields: Sequence[str] = (
        *_ExperimentOperator.template_fields,
        *("revisions", "good", "bad", "incident", "where", "metric", "min_change"),
    )

    def __init__(
        self,
        *,
        revisions: str | Sequence[str] | None = None,
        good: str | None = None,
        bad: str | None = None,
        incident: str | None = None,
        where: str | Sequence[str] | None = None,
        metric: str | None = None,
        min_change: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.revisions = revisions
        self.good = good
        self.bad = bad
        self.incident = incident
        self.where = where
        self.metric = metric
        self.min_change = min_change

    def perform(self, context: Context) -> dict[str, Any]:
        from benchtrail.gate.outcomes import evidence_lines

        outcome = benchtrail.bisect(
            self.command,
            revisions=as_list(self.revisions) or None,
            good=self.good,
            bad=self.bad,
            incident=self.incident,
            where=self.where,
            metric=self.metric,
            min_change=self.min_change,
            **self._trial_options(context),
        )
        self.say(*evidence_lines(outcome))
        return {key: value for key, value in msgspec.to_builtins(outcome).items() if key != "trials"}


class FindIncidentsOperator(StoreOperator):
    """Returns the ids of incidents to bisect: slowdowns and crashes that came with a commit, version or image.

    Each is returned in one DAG run only, and again if it gets far worse.

    :param incident: Return just this one, new or not.
    """

    template_fields: Sequence[str] = (*StoreOperator.template_fields, "incident")

    def __init__(self, *, incident: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.incident = incident

    def perform(self, context: Context) -> list[str]:
        from benchtrail.experiments.leads import can_be_bisected
        from benchtrail.gate.reported import claim_new

        benchmarks = self.benchmarks()
        if self.incident:
            return [benchmarks.incident(self.incident, self.selection()).id]
        result = benchmarks.check(self.selection())
        new = claim_new(benchmarks.store, result, f"{self.dag_id}/{self.task_id}", context["run_id"])
        return [incident.id for incident in new if can_be_bisected(incident)]
