"""The verdict on a comparison: whether the candidate may take the baseline's place."""

from collections.abc import Iterable, Iterator
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from benchtrail.analysis.compare import Comparison, Pair, Ratio, Side, Verdict
from benchtrail.analysis.limits import parse_percent
from benchtrail.errors import BenchtrailError
from benchtrail.model.metrics import known_metric, worse_sign
from benchtrail.model.selection import items
from benchtrail.model.text import figure
from benchtrail.model.timelines import lost_far_more
from benchtrail.model.workloads import is_other_load

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


class Thresholds(Struct, frozen=True):
    """By what fraction a metric may be worse."""

    default: float | None
    by_metric: dict[str, float] = {}

    @classmethod
    def parse(cls, texts: str | Iterable[str]) -> Self:
        """Take `5%` for all metrics, and `ttft_p99_ms=20%` for one."""
        default, by_metric = None, {}
        for text in items(texts) or [""]:
            metric, _, size = text.rpartition("=")
            if not metric:
                default = parse_percent(size)
            elif worse_sign(metric := known_metric(metric.strip())):
                by_metric[metric] = parse_percent(size)
            else:
                raise BenchtrailError(f"{metric} has no better direction, so it can have no threshold")
        return cls(default, by_metric)

    def allowed(self, metric: str) -> float | None:
        return self.by_metric.get(metric, self.default)

    def is_past(self, ratio: Ratio) -> bool:
        allowed = self.allowed(ratio.metric)
        return allowed is not None and ratio.worse_by > allowed


def judged(result: Comparison, thresholds: Thresholds, allow_missing: bool = False) -> Comparison:
    """Return the comparison with its verdict. Refuse one that could not have failed."""
    found = [reason for pair in result.pairs for reason in _of_pair(pair, thresholds, allow_missing)]
    found += _of_unpaired(result, allow_missing)
    if failures := [reason for verdict, reason in found if verdict == "fail"]:
        return replace(result, verdict="fail", reasons=failures)
    measured = {ratio.metric for pair in result.pairs for ratio in pair.ratios if ratio.better}
    if result.pairs and (unmeasured := sorted(thresholds.by_metric.keys() - measured) or not measured):
        what = "a metric with a better direction" if unmeasured is True else unmeasured[0]
        raise BenchtrailError(f"the threshold cannot be checked: no pair measured {what}")
    if problem_of(result):
        return result
    return replace(result, verdict="inconclusive" if found else "pass", reasons=[reason for _, reason in found])


def problem_of(result: Comparison) -> str | None:
    """Say why the two selections could not be compared, unless the candidate has failed anyway."""
    if result.verdict == "fail":
        return None
    if ambiguous := [lone.reason for lone in result.unpaired if lone.cause == "ambiguous"]:
        return f"{len(ambiguous):,} series have no one partner, and were not compared: {ambiguous[0]}"
    return None if result.pairs else "the two selections have no workload in common"


def _of_pair(pair: Pair, thresholds: Thresholds, allow_missing: bool) -> Iterator[tuple[Verdict, str]]:
    old, new = pair.baseline, pair.candidate
    for ratio in filter(thresholds.is_past, pair.ratios):
        if ratio.verdict == "within noise":
            yield "inconclusive", f"{ratio.metric} is {ratio.worse_by:.1%} worse, but within noise: {new.title}"
        else:
            yield "fail", f"{ratio.metric} is {ratio.worse_by:.1%} worse: {new.title}"
    if new.failed * (old.failed + old.runs) > old.failed * (new.failed + new.runs):
        yield "fail", f"The candidate failed {new.failed:,} of {new.failed + new.runs:,} runs: {new.title}"
    elif new.failed:
        yield from _of_losses(old, new)
    for metric in () if allow_missing else pair.lacking:
        if thresholds.allowed(metric) is not None:
            yield "fail", f"The candidate did not measure {metric}: {new.title}"
    for key, (before, after) in pair.moved.items():
        if is_other_load(before, after):
            yield (
                "inconclusive",
                f"{key} was {figure(before)} and is {figure(after)}, which is another load: {new.title}",
            )


def _of_losses(old: Side, new: Side) -> Iterator[tuple[Verdict, str]]:
    """That the baseline fails too excuses only a failure of about that size."""
    if lost_far_more(new.lost, old.lost):
        yield (
            "fail",
            f"The candidate's failed runs lost {new.lost:.0%} of requests, the baseline's {old.lost:.0%}: {new.title}",
        )


def _of_unpaired(result: Comparison, allow_missing: bool) -> Iterator[tuple[Verdict, str]]:
    broken = {
        lone.series.title: lone.series
        for lone in result.unpaired
        if (lone.side, lone.cause) == ("baseline", "no complete run")
    }
    for lone in result.unpaired:
        if lone.cause == "no complete run" and lone.series.title in broken:
            yield from _of_losses(broken[lone.series.title], lone.series)
        elif lone.cause in ("failed", "no complete run"):
            yield "fail", f"The candidate failed: {lone.series.title}"
        elif lone.side == "baseline" and lone.cause in ("no partner", "no common metric") and not allow_missing:
            yield "fail", f"The candidate has no result for: {lone.series.title}"
