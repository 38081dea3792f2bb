"""What a reader returns: a run as its file tells it, with nothing about where the file lies."""

from datetime import datetime
from math import inf, isfinite
from typing import Literal

from msgspec import Struct

from benchtrail.model.metrics import HEADLINES, describe
from benchtrail.model.record import Status

Form = Literal["console", "json", "summary", "csv"]

MS_IN = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1000.0, "sec": 1000.0}

_PARTIAL_ABOVE = 0.01
_COUNTS = ("requests", "failed_requests", "total_requests")
_OUTPUT_COUNTS = ("output_tokens", "retokenized_output_tokens")


class Run(Struct, gc=False):
    benchmark: str
    dimensions: dict[str, str] = {}
    context: dict[str, str] = {}
    metrics: dict[str, float] = {}
    status: Status = "complete"
    error: str | None = None
    time: datetime | None = None  # as stated, so often without a zone
    # A full report has so many figures that no two runs print the same: wherever it turns up, it is one run.
    full: bool = True
    # The headline figures as the console prints them. Equal in every form of one run.
    fingerprint: str | None = None

    # The rest is filled in for the reader.
    form: Form = "console"
    text: bytes = b""  # what the id is made from
    line: int = 1
    first_line: int = 0  # of a run that a log announces ahead of its report
    unfinished: bool = False  # the file ended where more of this run could follow


def fingerprint(metrics: dict[str, float], *printed: tuple[str, str]) -> str | None:
    """Spell the named figures, each in the console's format; None unless the run has them all."""
    try:
        return " ".join([format(metrics[name], spec) for name, spec in printed])
    except KeyError:
        return None


def to_ms(time: float, unit: str) -> float:
    """Convert without the noise of binary fractions, so that 0.128936 s is 128.936 ms."""
    return time if unit == "ms" else float(f"{time * MS_IN[unit]:.15g}")


def settle(run: Run) -> Run:
    """Apply the rules that hold for every producer."""
    metrics, is_idle = run.metrics, False
    if metrics and not (min(metrics.values()) > 0 and isfinite(sum(metrics.values()))):
        doubtful = [name for name, value in metrics.items() if not 0 < value < inf]
        for name in [name for name in doubtful if not _measured(name, metrics)]:
            del metrics[name]
        # Not goodput, which is 0 where a server is only too slow.
        rates = [metrics[name] for name in HEADLINES["Throughput"] if name in metrics and name != "good_requests_per_s"]
        is_idle = bool(rates) and not any(rates)
    if metrics.get("total_requests", 0) > metrics.get("requests", inf):
        metrics.setdefault("failed_requests", metrics["total_requests"] - metrics["requests"])
    elif metrics.get("total_requests", inf) < metrics.get("requests", 0):
        del metrics["total_requests"]  # It counted something else, such as conversations.
    done, failed = metrics.get("requests"), metrics.get("failed_requests", 0)
    if run.status == "complete" and done == 0:
        run.status, run.error, run.full = "failed", run.error or "every request failed", False
        run.metrics = {name: metrics[name] for name in _COUNTS if name in metrics}
    elif run.status == "complete" and done and 0 in map(metrics.get, _OUTPUT_COUNTS):
        # A client may count the tokens that it asked for, and then its rates are fiction.
        run.status, run.error = "failed", "no text came back"
        run.metrics = {name: metrics[name] for name in _COUNTS if name in metrics}
    elif run.status == "complete" and is_idle:
        run.status, run.error = "failed", "its throughput is 0"
    elif run.status == "complete" and done and failed > _PARTIAL_ABOVE * (done + failed):
        run.status, run.error = "partial", f"{failed:.0f} of {done + failed:.0f} requests failed"
    if not run.text:  # Otherwise all runs of a reader that sets none would share one id.
        run.text = repr((run.benchmark, run.time, run.dimensions, run.metrics)).encode()
    return run


def _measured(name: str, metrics: dict[str, float]) -> bool:
    """Producers print 0 for a time or a size that they did not measure, and some -1 for anything."""
    if not isfinite(metrics[name]) or (metrics[name] < 0 and describe(name)):
        return False
    if name.endswith("_std_ms"):
        return metrics.get(name.replace("_std_", "_mean_"), 0) > 0
    return metrics[name] > 0 or not (name.endswith(("_ms", "_gb", "_w", "_j")) or name.startswith("decode_speed"))
