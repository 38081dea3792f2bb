"""What the runs of one file show about each other."""

from collections import defaultdict

from benchtrail.model.path_tokens import split_path
from benchtrail.readers.core.run import Run


def without_excerpts(runs: list[Run]) -> list[Run]:
    """A write-up may show a report, and its headline figures once more."""
    fullest: dict[tuple[str, float | None], Run] = {}
    for run in sorted((run for run in runs if run.full and "requests_per_s" in run.metrics), key=_size):
        fullest[run.benchmark, run.metrics["requests_per_s"]] = run
    return [
        run for run in runs if not _is_excerpt(run, fullest.get((run.benchmark, run.metrics.get("requests_per_s"))))
    ]


def _is_excerpt(run: Run, report: Run | None) -> bool:
    return bool(
        report
        and run.first_line == run.line  # A run that was announced did happen.
        and run.text != report.text  # A whole copy has the report's id, and counts once by that.
        and _size(run) < _size(report)
        # One that stands ahead of its report is a summary, and has fewer figures.
        and (run.line > report.line or report.metrics.keys() - run.metrics.keys() - {"total_requests"})
        and run.metrics.items() <= report.metrics.items()
        and run.dimensions.items() <= report.dimensions.items()
    )


def _size(run: Run) -> int:
    return len(run.metrics) + len(run.dimensions)


def tell_engines_apart(runs: list[Run]) -> None:
    """Where an engine lies is context. But runs of one file that differ in nothing else compare engines."""
    alike: dict[object, list[tuple[str, Run]]] = defaultdict(list)
    for run in runs:
        if folder := run.context.get("engine_dir") or run.context.get("model_path"):
            # A folder that differs only in its date or commit holds the same engine, built again.
            alike[run.benchmark, frozenset(run.dimensions.items())].append((split_path(folder).name.strip("/"), run))
    for group in alike.values():
        if len({engine for engine, _ in group}) > 1:
            for engine, run in group:
                run.dimensions["engine"] = engine or "/"
