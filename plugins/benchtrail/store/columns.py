"""Loads the history one series at a time, so that memory does not grow with the number of runs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from benchtrail.model.columns import RECENT_RUNS, Series
from benchtrail.model.selection import Selection
from benchtrail.model.series import series_id
from benchtrail.model.text import natural
from benchtrail.model.timelines import Timeline
from benchtrail.store.database import values
from benchtrail.store.history import OLDEST_FIRST, History


def read_series(history: History, selection: Selection, wanted: Callable[[str], bool]) -> Iterator[Series]:
    """Yield the selected series, with the wanted metrics that are still being measured.

    A series that has given way to another selected one comes as its predecessor.
    """
    condition, parameters = history.condition(selection)
    complete = f"(FROM history WHERE status = 'complete' AND {condition})"
    timelines, failures = history.traced(selection.until).timelines, history.failures(selection)
    recent = history.database.run(
        f"SELECT series, arg_max(id, time, {RECENT_RUNS}) FROM {complete} GROUP BY 1", parameters
    )
    numbers = {timelines[history.numbered[number].id]: number for number, _ in recent}
    measured = history.database.run(f"""SELECT DISTINCT unnest(json_keys(metrics)) FROM history
        WHERE id IN {values("id VARCHAR", ([id_] for _, ids in recent for id_ in ids))}""")
    names = sorted(name for (name,) in measured if wanted(name))
    decode = msgspec.json.Decoder(msgspec.defstruct("Figures", [(n, float, math.nan) for n in names], gc=False)).decode

    def series_of(timeline: Timeline, rows: list[tuple[Any, ...]]) -> Series:
        own = failures.get(series_id(timeline.benchmark, timeline.dimensions))
        figures = chain.from_iterable(map(msgspec.structs.astuple, map(decode, map(itemgetter(7), rows))))
        table = np.fromiter(figures, np.float64).reshape(len(rows), len(names)).T.copy()
        return Series(
            timeline=replace(
                timeline,
                times=[row[2] for row in rows],
                newest=(rows[-1][2], natural(rows[-1][4]), rows[-1][5]) if rows else timeline.newest,
                failures=own.failures if own else [],
                under_way=own.under_way if own else [],
            ),
            rows=[(row[3], row[4], row[6], history.numbered[row[1]].dimensions) for row in rows],
            metrics={name: column for name, column in zip(names, table, strict=True) if not np.isnan(column).all()},
        )

    heads = _heads(list(numbers))
    members = defaultdict(list)
    for timeline, head in heads.items():
        members[numbers[head]].append(timeline)
    lines = values("series INTEGER, head INTEGER", ((numbers[one], numbers[head]) for one, head in heads.items()))
    query = f"""SELECT head, series, epoch(time), id, path, line, context, metrics
        FROM {complete} JOIN {lines} USING (series) ORDER BY head, {OLDEST_FIRST}"""
    for number, group in groupby(history.database.stream(query, parameters), itemgetter(0)):
        rows, head = list(group), heads[members[number][0]]
        series = series_of(head, rows)
        by_member = defaultdict(list)
        for row in rows if len(members[number]) > 1 else ():
            by_member[row[1]].append(row)
        series.predecessors = [series_of(one, by_member[numbers[one]]) for one in members[number] if one is not head]
        yield series
    for id_, timeline in failures.items():
        if timelines[id_] not in numbers:
            yield series_of(timeline, [])


def _heads(selected: Sequence[Timeline]) -> dict[Timeline, Timeline]:
    """Return, for each, the selected series that carries it on."""
    heads: dict[Timeline, Timeline] = {}
    for timeline in sorted(selected, key=lambda one: -one.times[-1]):  # A successor ends later.
        heads[timeline] = heads.get(timeline.successor or timeline, timeline)
    return heads
