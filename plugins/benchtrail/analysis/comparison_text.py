"""Comparisons spelled for a terminal or a pull request. What rows share is said once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from benchtrail.analysis.compare import Comparison, Pair, Ratio, Unpaired, Verdict
from benchtrail.model.series import shared_and_own
from benchtrail.model.text import counted, figure, markdown_table, markdown_text, table, without_controls, wrapped
from benchtrail.model.workloads import workload_title

_OPENINGS: dict[Verdict, str] = {
    "pass": "Pass: nothing is worse by more than the threshold",
    "fail": "Fail",
    "inconclusive": "Cannot tell yet",
}
_SHOWN_REASONS, _SHOWN_UNPAIRED = 20, 5
_HEADER = ["metric", "baseline", "candidate", "ratio", "95% interval", "verdict"]

# Rows of figures, under the line that says what they are of.
_Section = tuple[str, list[list[str]]]


def comparison_lines(result: Comparison, markdown: bool = False, width: int = 0) -> list[str]:
    """The verdict comes first, then the figures. Text wraps at `width`, if that is given."""

    def prose(text: str, lead: str = "") -> list[str]:
        return [lead + markdown_text(text)] if markdown else wrapped(lead + without_controls(text), width, "    ")

    blocks = []
    if result.verdict:
        opening = _OPENINGS[result.verdict]
        listed = [line for reason in _first(result.reasons, _SHOWN_REASONS) for line in prose(reason, "- ")]
        blocks.append([f"**{opening}**" if markdown else opening, *listed])
    if result.also_differs:
        facts = (f"{key} {old or 'unset'} vs {new or 'unset'}" for key, (old, new) in result.also_differs.items())
        blocks.append(prose(f"The sides differ in: {'; '.join(facts)}"))
    if result.pairs:
        shared, sections = _sections(result)
        blocks += [prose(f"All pairs: {shared}")] if shared else []
        blocks.append(_as_markdown(sections) if markdown else _as_text(sections, width))
    for heading, items in _unpaired(result.unpaired):
        blocks.append([*prose(heading), *(line for item in items for line in prose(item, "- "))])
    return [line for block in blocks for line in ("", *block)][1:]


def candidates_lines(key: str, results: Mapping[str, Comparison], markdown: bool = False, width: int = 0) -> list[str]:
    """Set several candidates side by side, and then spell each. Their means may be over different workloads."""
    means = [{mean.metric: f"{mean.ratio:.3f}x" for mean in one.geometric_means} for one in results.values()]
    rows = [
        [metric, *(own.get(metric, "-") for own in means)] for metric in dict.fromkeys(m for own in means for m in own)
    ]
    rows.append(["pairs", *(f"{len(one.pairs):,}" for one in results.values())])
    if any(one.verdict for one in results.values()):
        rows.insert(0, ["verdict", *(one.verdict or "-" for one in results.values())])
    header = [key, *results]
    lines = markdown_table(header, rows) if markdown else table(header, rows, width)
    for value, one in results.items():
        heading = f"### {markdown_text(f'{key}={value}')}" if markdown else f"== {key}={value}"
        lines += ["", heading, "", *comparison_lines(one, markdown, width)]
    return lines


def _sections(result: Comparison) -> tuple[str, list[_Section]]:
    first, *others = workloads = [pair.baseline.workload for pair in result.pairs]
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    unlike = [_unlike(pair) for pair in result.pairs]
    always = [text for text in unlike[0] if all(text in own for own in unlike)]
    sections = []
    for pair, workload, differences in zip(result.pairs, workloads, unlike, strict=True):
        names = dict.fromkeys(side.dimensions.get("name", side.benchmark) for side in (pair.baseline, pair.candidate))
        own = {key: value for key, value in workload.items() if key not in shared}
        notes = [*([workload_title(own)] if own else []), *(text for text in differences if text not in always)]
        heading = "; ".join([" vs ".join(names), *notes, f"runs {pair.baseline.runs}:{pair.candidate.runs}"])
        rows = [[one.metric, figure(one.baseline), figure(one.candidate), *_cells(one)] for one in pair.ratios]
        sections.append((heading, rows))
    if others:
        for count in dict.fromkeys(mean.pairs for mean in result.geometric_means):
            rows = [[mean.metric, "", "", *_cells(mean)] for mean in result.geometric_means if mean.pairs == count]
            sections.append((f"geometric mean of {count:,}", rows))
    return "; ".join([*([workload_title(shared)] if shared else []), *always]), sections


def _unlike(pair: Pair) -> list[str]:
    """Partners share a workload, and may still differ in what decides the ratio."""
    stated = [f"{key} {old} vs {new}" for key, (old, new) in pair.differences.items() if old and new and key != "name"]
    return stated + [f"{key} {figure(old)} vs {figure(new)}" for key, (old, new) in pair.moved.items()]


def _cells(ratio: Ratio) -> list[str]:
    interval = "{:.3f} to {:.3f}".format(*ratio.interval) if ratio.interval else ""
    return [f"{ratio.ratio:.3f}x", interval, ratio.verdict]


def _as_text(sections: Sequence[_Section], width: int) -> list[str]:
    aligned = iter(table(_HEADER, [row for _, rows in sections for row in rows]))
    lines = [f"  {next(aligned)}"]
    for heading, rows in sections:
        lines += [*wrapped(without_controls(heading), width, "    "), *(f"  {next(aligned)}" for _ in rows)]
    return lines


def _as_markdown(sections: Sequence[_Section]) -> list[str]:
    rows = [["" if at else heading, *row] for heading, own in sections for at, row in enumerate(own)]
    return markdown_table(["series", *_HEADER], rows)


def _unpaired(unpaired: Sequence[Unpaired]) -> Iterator[tuple[str, list[str]]]:
    alike: dict[tuple[str, str, str | None], list[Unpaired]] = defaultdict(list)
    for lone in unpaired:
        alike[lone.side, lone.cause, lone.option].append(lone)
    for (side, cause, option), group in alike.items():
        shared, own = shared_and_own([(lone.series.benchmark, lone.series.dimensions) for lone in group])
        remedy = f" Add {option}" if option else ""
        heading = f"Not compared ({cause}): {counted(len(group), 'series')} of the {side}.{remedy}"
        why = "Why" if len({lone.reason for lone in group}) == 1 else "Why, for the first"
        facts = [f"{why}: {group[0].reason}", *([f"All: {shared}" if group[1:] else shared] if shared else [])]
        yield heading, facts + _first(list(filter(None, own)), _SHOWN_UNPAIRED)


def _first(texts: Sequence[str], most: int) -> list[str]:
    return [*texts[:most], *([f"and {len(texts) - most:,} more, which --json lists"] if len(texts) > most else [])]
