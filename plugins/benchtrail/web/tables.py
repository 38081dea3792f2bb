"""A comparison or rankings as a file: the JSON that the command prints, or a row for each figure."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from benchtrail.analysis.best import Ranking
from benchtrail.analysis.compare import Comparison, Side
from benchtrail.exports.cells import text_cells
from benchtrail.model.workloads import LENGTHS, LOADS

Row = dict[str, object]
_WORKLOAD = ("model", *LENGTHS, *LOADS)


class Table(NamedTuple):
    document: object
    rows: Callable[[], Iterable[Row]]

    def json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self.document))

    def csv(self) -> bytes:
        rows = list(self.rows())
        header = list(dict.fromkeys(key for row in rows for key in row))
        lines = [header, *(["" if row.get(key) is None else str(row[key]) for key in header] for row in rows)]
        return b"".join(text_cells(line) + b"\n" for line in lines)


def of_comparison(result: Comparison) -> Table:
    def workload(side: Side) -> Row:
        return {key: side.workload.get(key) for key in _WORKLOAD}

    def rows() -> Iterable[Row]:
        for pair in result.pairs:
            sides = {"baseline_series": pair.baseline.title, "candidate_series": pair.candidate.title}
            for ratio in pair.ratios:
                low, high = ratio.interval or (None, None)
                figures = {"baseline": ratio.baseline, "candidate": ratio.candidate, "ratio": ratio.ratio}
                judged = {"ratio_low": low, "ratio_high": high, "verdict": ratio.verdict}
                yield {**sides, **workload(pair.baseline), "metric": ratio.metric, **figures, **judged}
        for one in result.unpaired:
            series = {f"{one.side}_series": one.series.title}
            yield {**series, **workload(one.series), "verdict": one.cause, "reason": one.reason}

    return Table(result, rows)


def of_rankings(rankings: Sequence[Ranking]) -> Table:
    def rows() -> Iterable[Row]:
        for ranking in rankings:
            columns = ranking.columns()
            for one in ranking.configurations:
                workload = {key: (ranking.workload | one.load).get(key) for key in _WORKLOAD}
                place = {"best": one is ranking.best, "on_front": one.on_front, "rejected": "; ".join(one.rejected)}
                costs = {heading: figure_of(one) for heading, figure_of in columns.items()}
                yield {"series": one.title, **workload, "gpu": one.gpu, **place, **one.metrics, **costs}

    return Table(rankings, rows)
