"""Whether a run held the load that its settings name."""

from collections.abc import Mapping

from benchtrail.model.text import figure
from benchtrail.model.workloads import Measured, Workload

METRICS = ("requests", "requests_per_s", "duration_s", "concurrency_mean", "ttft_mean_ms")

# Shares of the offered rate. A run also lasts while its last answers drain, so a short one falls below the first
# although the server kept up. Down to the second, it passes if its requests did not queue.
_KEPT_UP, _DRAINED = 0.9, 2 / 3
# Behind a growing queue the mean wait is near half of the time by which the run overran. This much is no queue.
_NO_QUEUE = 0.05
_IN_FLIGHT = 0.5  # of the client's limit


def achieved_rate(metrics: Mapping[str, float]) -> float | None:
    """Return the requests served a second. Not every producer prints it."""
    if "requests_per_s" in metrics:
        return metrics["requests_per_s"]
    for amount, each in (("requests", "duration_s"), ("output_tokens_per_s", "output_tokens_mean")):
        if metrics.get(amount) and metrics.get(each):
            return metrics[amount] / metrics[each]
    return None


def shortfall(load: Workload, metrics: Mapping[str, float]) -> str | None:
    """Say how a run fell short of its load. What it did not measure is not held against it."""
    offered, limit = (_as_set(load.get(key)) for key in ("request_rate", "concurrency"))
    if offered:  # A concurrency is then only a cap.
        served = achieved_rate(metrics)
        if served is None or (share := served / offered) >= _KEPT_UP:
            return None
        overrun_ms = 1000 * metrics.get("duration_s", 0) * (1 - share)
        # Under a cap, requests queue in the client, where TTFT does not see them.
        if share >= _DRAINED and not limit and metrics.get("ttft_mean_ms", overrun_ms) < _NO_QUEUE * overrun_ms:
            return None
        return f"served {figure(served)} of the {figure(offered)} requests a second offered"
    if limit and metrics.get("requests", limit) < limit:
        return f"{figure(metrics['requests'])} requests cannot fill a concurrency of {figure(limit)}"
    if limit and metrics.get("concurrency_mean", limit) < _IN_FLIGHT * limit:
        return f"held {figure(metrics['concurrency_mean'])} requests in flight of a concurrency of {figure(limit)}"
    return None


def _as_set(amount: str | float | None) -> float | None:
    return amount if isinstance(amount, float) and not isinstance(amount, Measured) else None
