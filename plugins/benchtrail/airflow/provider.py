"""Registers benchtrail as a provider. Airflow loads this before it has a configuration, so it imports nothing."""

# Option: (default, example, description)
_OPTIONS: dict[str, tuple[str | None, str, str]] = {
    "scratch": (
        None,
        "/scratch",
        "The directory or URL where benchmarks leave their results. Only RunBenchmarkOperator writes to it.",
    ),
    "store": (None, "s3://benchmarks/store", "The directory or URL of the history."),
    "output": (
        None,
        "/data/benchtrail/output",
        "The directory or URL for exports, tuned models and reports.",
    ),
    "scratch_conn_id": (None, "aws_default", "The connection for a scratch directory on object storage."),
    "store_conn_id": (None, "aws_default", "The connection for a store on object storage."),
    "output_conn_id": (None, "aws_default", "The connection for an output directory on object storage."),
    "path_patterns": (None, "*/{gpu}/{date}/{name}.log", "Patterns that take labels from paths, one a line."),
    "labels": (None, "cluster=eu1", "KEY=VALUE labels for every run, one a line."),
    "mappings": (None, "/etc/benchtrail/load_test.toml", "TOML files that describe your own results, one a line."),
    "files_per_task": ("20000", "5000", "How many new files one ingest task reads before a scan is split."),
    "page_dag": ("benchtrail_ingest", "my_ingest", "Who may read this DAG sees the page; who may trigger it decides."),
    "context": (None, "driver=570.86", "KEY=VALUE labels that never start a new series, one a line."),
    "memory_mb": ("512", "2048", "What a query of the history may use before it spills to disk."),
    "prices": (None, "H100=2.50", "GPU=DOLLARS_AN_HOUR for the Pareto view, one a line."),
    "same_model": (None, "llama3=Llama-3.1-8B", "NAME=OTHER_NAME of one model, for the Pareto view, one a line."),
    "timezone": ("UTC", "Europe/Berlin", "The zone of times that state none."),
}


def get_provider_info() -> dict[str, object]:
    options = {
        name: {
            "default": default,
            "example": example,
            "description": text,
            "type": "string",
            "version_added": None,
        }
        for name, (default, example, text) in _OPTIONS.items()
    }
    return {
        "package-name": "benchtrail",
        "name": "benchtrail",
        "description": "A trustworthy history of inference benchmarks.",
        "operators": [{"integration-name": "benchtrail", "python-modules": ["benchtrail.airflow.operators"]}],
        "sensors": [{"integration-name": "benchtrail", "python-modules": ["benchtrail.airflow.sensors"]}],
        "triggers": [{"integration-name": "benchtrail", "python-modules": ["benchtrail.airflow.sensors"]}],
        "extra-links": [f"benchtrail.airflow.links.{name}Link" for name in ("Benchmarks", "AddedRuns", "Incident")],
        "config": {"benchtrail": {"description": "Where benchtrail reads and writes.", "options": options}},
    }
