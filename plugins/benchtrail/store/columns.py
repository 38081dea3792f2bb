"""Loads the history one series at a time, so that memory does not grow with the number of runs."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from benchtrail.model.columns import RECENT_RUNS, Floats, Series
from benchtrail.model.selection import Selection
from benchtrail.model.text import natural
from benchtrail.model.timelines import Timeline
from benchtrail.store.database import values
from benchtrail.store.history import OLDEST_FIRST, History

_COMPLETE = "AND status = 'complete' GROUP BY series"
_Table = Callable[[list[str]], dict[str, Floats]]


class SelectedSeries:
    """The series of a selection. One that has given way to another selected one comes as its predecessor."""

    def __init__(self, history: History, selection: Selection) -> None:
        self._history, self._selection = history, selection
        self._timelines, self._failures = history.traced(selection.until).timelines, history.failures(selection)
        # Any new, reread, excluded or relabelled run changes the sum.
        summed = "bit_xor(hash(id, batch, time, len(replaces), patch))"
        self._sums = {
            history.numbered[n].id: sum_ for n, sum_ in history.rows(f"series, {summed}", selection, _COMPLETE)
        }
        ids = {self._timelines[id_]: id_ for id_ in self._sums}
        # By the id of each series that is not a predecessor: its own, and those of its predecessors.
        self.members = {id_: [id_] for id_ in self._failures if id_ not in self._sums}
        for timeline, head in _heads(list(ids)).items():
            self.members.setdefault(ids[head], []).append(ids[timeline])

    def state(self, id_: str) -> object:
        """Return something that is equal for as long as the runs of a series are."""
        own = self._failures.get(id_)
        failures = own and (own.failures, own.under_way, [len(one.times) for one in own.relatives])
        return [(member, self._sums.get(member)) for member in self.members[id_]], failures

    def read(self, ids: Collection[str], wanted: Callable[[str], bool]) -> Iterator[Series]:
        """Yield series with the wanted metrics that are still being measured."""
        history, stored = self._history, [member for id_ in ids for member in self.members[id_] if member in self._sums]
        condition, parameters = history.condition(self._selection)
        complete = f"(FROM history WHERE status = 'complete' AND {condition} AND {history.stored_under(stored)})"
        recent = f"SELECT unnest(arg_max(id, time, {RECENT_RUNS})) FROM {complete} GROUP BY series"
        measured = f"SELECT DISTINCT unnest(json_keys(metrics)) FROM {complete} WHERE id IN ({recent})"
        names = [name for (name,) in history.database.run(measured, parameters * 2)]
        table = _table_of(sorted(filter(wanted, names)))
        heads = ((history.series[one].number, history.series[id_].number) for id_ in ids for one in self.members[id_])
        lines = values("series INTEGER, head INTEGER", heads)
        query = f"""SELECT head, series, epoch(time), id, path, line, context, metrics
            FROM {complete} JOIN {lines} USING (series) ORDER BY head, {OLDEST_FIRST}"""
        for number, group in groupby(history.database.stream(query, parameters), itemgetter(0)):
            own, *earlier = self.members[history.numbered[number].id]
            series = self._series(own, rows := list(group), table)
            by_member = defaultdict(list)
            for row in rows if earlier else ():
                by_member[history.numbered[row[1]].id].append(row)
            series.predecessors = [self._series(id_, by_member[id_], table) for id_ in earlier]
            yield series
        yield from (self._series(id_, [], table) for id_ in ids if id_ not in self._sums)

    def _series(self, id_: str, rows: list[tuple[Any, ...]], table: _Table) -> Series:
        timeline, own = self._timelines[id_], self._failures.get(id_)
        return Series(
            timeline=replace(
                timeline,
                times=[row[2] for row in rows],
                newest=(rows[-1][2], natural(rows[-1][4]), rows[-1][5]) if rows else timeline.newest,
                failures=own.failures if own else [],
                under_way=own.under_way if own else [],
            ),
            rows=[(row[3], row[4], row[6], self._history.numbered[row[1]].dimensions) for row in rows],
            metrics=table([row[7] for row in rows]),
        )


def _table_of(names: Sequence[str]) -> _Table:
    """Return a function from the metrics of runs, as JSON, to a column for each of these that any run has."""
    decode = msgspec.json.Decoder(msgspec.defstruct("Figures", [(n, float, math.nan) for n in names], gc=False)).decode

    def table(texts: list[str]) -> dict[str, Floats]:
        figures = chain.from_iterable(map(msgspec.structs.astuple, map(decode, texts)))
        columns = np.fromiter(figures, np.float64).reshape(len(texts), len(names)).T.copy()
        return {name: column for name, column in zip(names, columns, strict=True) if not np.isnan(column).all()}

    return table


def _heads(selected: Sequence[Timeline]) -> dict[Timeline, Timeline]:
    """Return, for each, the selected series that carries it on."""
    heads: dict[Timeline, Timeline] = {}
    for timeline in sorted(selected, key=lambda one: -one.times[-1]):  # A successor ends later.
        heads[timeline] = heads.get(timeline.successor or timeline, timeline)
    return heads
