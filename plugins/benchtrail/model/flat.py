"""One row a run, under columns that are the same whatever the runs hold."""

import msgspec

from benchtrail.model.record import Record

# Warehouses are loaded by these names and in this order: change neither.
SETTINGS = (
    *("name", "model", "backend", "dtype", "quantization", "tp", "pp", "dp", "ep", "gpus", "batch_size"),
    *("input_length", "output_length", "concurrency", "request_rate", "gpu", "version", "commit"),
)
NUMERIC_SETTINGS = SETTINGS[SETTINGS.index("tp") : SETTINGS.index("gpu")]
OTHERS = ("other_dimensions", "other_context", "other_metrics")
TEXTS = ("id", "time", "benchmark", "status", *SETTINGS)
FIGURES = (
    *("requests", "failed_requests", "duration_s", "input_tokens", "output_tokens"),
    *("input_tokens_mean", "output_tokens_mean", "concurrency_mean", "requests_per_s", "good_requests_per_s"),
    *("input_tokens_per_s", "output_tokens_per_s", "total_tokens_per_s"),
    *("output_tokens_per_s_per_gpu", "output_tokens_per_s_per_user"),
    *(
        f"{family}_{statistic}_ms"
        for family in ("latency", "ttft", "tpot", "itl")
        for statistic in ("mean", "p50", "p90", "p95", "p99")
    ),
    *("acceptance_length_mean", "peak_gpu_memory_gb", "peak_memory_gb", "energy_j"),
)
NOTES = ("error", "excluded", "path", "line", *OTHERS)
COLUMNS = (*TEXTS, *FIGURES, *NOTES)

_IS_SETTING, _IS_FIGURE = frozenset(SETTINGS), frozenset(FIGURES)
_encode = msgspec.json.Encoder().encode


def texts_of(record: Record) -> tuple[str | None, ...]:
    """A setting comes from the dimensions, or else from the context."""
    settings = map((record.context | record.dimensions).get, SETTINGS)
    return record.id, _encode(record.time)[1:-1].decode(), record.benchmark, record.status, *settings


def notes_of(record: Record) -> tuple[str | None, ...]:
    """Whatever has no column of its own goes into three JSON objects, so nothing is lost."""
    dimensions = {key: text for key, text in record.dimensions.items() if key not in _IS_SETTING}
    context = {key: text for key, text in record.context.items() if key not in _IS_SETTING or key in record.dimensions}
    metrics = {key: figure for key, figure in record.metrics.items() if key not in _IS_FIGURE}
    return (
        record.error,
        record.excluded,
        record.source.path,
        str(record.source.line),
        _encode(dimensions).decode() if dimensions else None,
        _encode(context).decode() if context else None,
        _encode(metrics).decode() if metrics else None,
    )
