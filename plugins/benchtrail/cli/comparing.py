"""`benchtrail compare` and `benchtrail best`."""

from collections.abc import Sequence
from typing import Annotated

from msgspec.structs import replace
from typer import Exit, Option

from benchtrail.analysis import best as ranking
from benchtrail.analysis import compare as comparison
from benchtrail.analysis.limits import parse_limits, parse_percent
from benchtrail.cli.options import AsJson, Since, StoreUrl, Until, Where
from benchtrail.cli.tables import figure, print_markdown
from benchtrail.cli.terminal import harmless, print_json, print_table, say
from benchtrail.errors import BenchtrailError
from benchtrail.model.workloads import workload_title
from benchtrail.store import Selection, Store

On = Annotated[list[str] | None, Option(help="A dimension or context to count as part of the workload. Repeatable.")]
Ignore = Annotated[list[str] | None, Option(help="A part of the workload to leave out, such as model. Repeatable.")]
Tolerance = Annotated[str, Option(metavar="PERCENT", help="How far the lengths of one workload may differ.")]


def compare(
    store: StoreUrl,
    baseline: Annotated[list[str], Option(help="KEY=VALUE that selects the baseline, as --where. Repeatable.")],
    candidate: Annotated[list[str], Option(help="KEY=VALUE that selects the candidate. Repeatable.")],
    metrics: Annotated[
        list[str] | None, Option("--metric", help="Repeatable. Default: throughput, TTFT, TPOT and latency.")
    ] = None,
    threshold: Annotated[
        str | None, Option(metavar="PERCENT", help="Exit 1 if a metric of a pair is worse by more, or a run failed.")
    ] = None,
    on: On = None,
    ignore: Ignore = None,
    tolerance: Tolerance = f"{comparison.LENGTH_TOLERANCE:.0%}",
    where: Where = None,
    since: Since = None,
    until: Until = None,
    markdown: Annotated[bool, Option("--markdown", help="Print Markdown, for a pull request.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare two selections, such as two versions, engines or GPUs, on the workloads that both ran."""
    allowed = None if threshold is None else parse_percent(threshold)
    both, history = Selection.parse(where, since, until), Store(store)
    old, new = _narrowed(both, baseline), _narrowed(both, candidate)
    result = comparison.compare(
        history.records(old),
        history.records(new.with_crashes(against=old)),
        metrics=metrics or (),
        on=on or (),
        ignore=ignore or (),
        tolerance=parse_percent(tolerance),
    )
    if as_json:
        print_json(result)
    else:
        _print_comparison(result, markdown)
    causes = [lone.cause for lone in result.unpaired]
    if allowed is not None and ((past := result.past(allowed)) or "failed" in causes):
        say(*(f"{ratio.metric} is {ratio.worse_by:.1%} worse: {pair.candidate.title}" for pair, ratio in past))
        say(*(f"The candidate failed: {lone.series.title}" for lone in result.unpaired if lone.cause == "failed"))
        raise Exit(1)
    if "ambiguous" in causes:
        raise BenchtrailError(f"{causes.count('ambiguous'):,} series have no one partner, and were not compared")
    if not result.pairs:
        raise BenchtrailError("the two selections have no workload in common")


def best(
    store: StoreUrl,
    limits: Annotated[list[str] | None, Option("--limit", help="Such as 'ttft_p99_ms<=200'. Repeatable.")] = None,
    front: Annotated[bool, Option("--pareto", help="List the Pareto front of each workload too.")] = False,
    everything: Annotated[bool, Option("--all", help="List every configuration, and why it was rejected.")] = False,
    on: On = None,
    ignore: Ignore = None,
    tolerance: Tolerance = f"{ranking.LENGTH_TOLERANCE:.0%}",
    where: Where = None,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
) -> None:
    """Find, for each workload, the configuration with most throughput a GPU within latency limits."""
    bounds = parse_limits(limits)
    records = Store(store).records(Selection.parse(where, since, until))
    rankings = ranking.best(records, bounds, on=on or (), ignore=ignore or (), tolerance=parse_percent(tolerance))
    if not rankings:
        raise BenchtrailError("no selected run is complete and measured output tokens a second")
    if as_json:
        print_json(rankings)
        return
    for one in rankings:
        shown = [c for c in one.configurations if everything or not one.best or c is one.best or (front and c.on_front)]
        _print_ranking(one, shown, list(dict.fromkeys(limit.metric for limit in bounds)))


def _narrowed(both: Selection, conditions: list[str]) -> Selection:
    own = Selection.parse(conditions).where
    # Conditions on one key are alternatives, so one of --where would widen the side.
    keys = {condition.key for condition in own if not condition.negated}
    return replace(both, where=(*(shared for shared in both.where if shared.negated or shared.key not in keys), *own))


def _print_comparison(result: comparison.Comparison, markdown: bool) -> None:
    rows = []
    for pair in result.pairs:
        names = dict.fromkeys(side.dimensions.get("name", side.benchmark) for side in (pair.baseline, pair.candidate))
        # Partners share a workload, and may still differ in what decides the ratio.
        unlike = [f"{key} {old} vs {new}" for key, (old, new) in pair.differences.items() if old and new]
        notes = [workload_title(pair.baseline.workload), ", ".join(t for t in unlike if not t.startswith("name "))]
        lead = [" vs ".join(names), f"{pair.baseline.runs}:{pair.candidate.runs}", "; ".join(filter(None, notes))]
        for ratio in pair.ratios:
            medians = figure(ratio.baseline), figure(ratio.candidate)
            rows.append([lead[0], ratio.metric, *medians, *_ratio_cells(ratio), *lead[1:]])
            lead = ["", "", ""]
    for mean in result.geometric_means if len(result.pairs) > 1 else ():
        rows.append([f"geometric mean of {mean.pairs:,}", mean.metric, "", "", *_ratio_cells(mean), "", ""])
    show = print_markdown if markdown else print_table
    if rows:
        show(["series", "metric", "baseline", "candidate", "ratio", "95% interval", "verdict", "runs", "notes"], rows)
    if result.unpaired:
        print(end="\n" if rows else "")
        lone = [(one.side, one.series.title, one.cause, one.reason) for one in result.unpaired]
        show(["side", "not compared", "cause", "why"], lone)


def _ratio_cells(ratio: comparison.Ratio) -> list[str]:
    interval = "{:.3f} to {:.3f}".format(*ratio.interval) if ratio.interval else ""
    return [f"{ratio.ratio:.3f}x", interval, ratio.verdict]


def _print_ranking(one: ranking.Ranking, shown: Sequence[ranking.Configuration], limited: Sequence[str]) -> None:
    per_gpu = one.throughput_metric.endswith("_per_gpu")
    notes = ["no GPU count is stated, so whole systems are ranked"] * (not per_gpu)
    notes += ["nothing is within the limits"] * (not one.best)
    notes += [f"tok/s/user is {one.per_user_metric}"] * bool(one.per_user_metric)
    print(harmless(workload_title(one.workload)) + (f" ({'; '.join(notes)})" if notes else ""))
    rows = [
        [
            "best" if c is one.best else "front" if c.on_front else "",
            *map(figure, (c.throughput, c.per_user, *map(c.metrics.get, limited))),
            str(c.runs),
            c.title + (f" (version {c.version})" if c.version else ""),
            "; ".join(c.rejected),
        ]
        for c in shown
    ]
    rejected = "rejected" if any(c.rejected for c in shown) else ""
    print_table(["", "tok/s/GPU" if per_gpu else "tok/s", "tok/s/user", *limited, "runs", "series", rejected], rows)
    print()
