"""Every query of the history: for commands, operators and the page alike."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from datetime import UTC, datetime, timedelta
from heapq import merge
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec

from benchtrail.errors import BenchtrailError
from benchtrail.model.record import SCHEMA, Record, Source
from benchtrail.model.selection import EVERYTHING, FIELDS, NOT_COMPLETE, Condition, Selection, Where
from benchtrail.model.series import series_id
from benchtrail.model.text import first_few, natural
from benchtrail.model.timelines import Timeline, position_of, trace
from benchtrail.model.workloads import names_gpu, names_model
from benchtrail.store.conditions import condition_sql, field_sql, pointer
from benchtrail.store.database import Database, values
from benchtrail.store.fold import StoredSeries, fold
from benchtrail.store.snapshot import Snapshot

if TYPE_CHECKING:
    from benchtrail.store.store import Store

RECORD_COLUMNS = (
    "id, benchmark, status, time, dated_by, dimensions, context, metrics, path, line, ingest, dag, error, replaces"
)
OLDEST_FIRST = "time, path_order, line, id"
NEWEST_FIRST = "time DESC, path_order DESC, line DESC, id DESC"
AS_READ = "batch, path, line, time, id"
_LISTED_VALUES = 12
_SPELT_MANY_WAYS = {"gpu": names_gpu, "model": names_model}

_decode_texts = msgspec.json.Decoder(dict[str, str]).decode
_decode_figures = msgspec.json.Decoder(dict[str, float]).decode


class Traced(NamedTuple):
    timelines: dict[str, Timeline]  # by series id
    owners: dict[str, list[Timeline]]  # of each run that did not complete, by its id
    stored_in: dict[str, StoredSeries]  # likewise, under the few dimensions that it printed


class History:
    """The history as it was when this was opened, whatever is written meanwhile. Threads may share it."""

    def __init__(self, store: "Store") -> None:
        listing = store.whole_listing()
        self.store, self.version, self.opened = store, listing.version, datetime.now(UTC)
        self.decisions = store.decisions(listing)
        self.database = Database(store.memory_mb)
        Snapshot(store.path, store.record_files).define_observations(self.database, listing.records)
        self.numbered = fold(self.database, self.decisions)
        self.series = {series.id: series for series in self.numbered}
        self._tracing = threading.Lock()
        self._traced: dict[datetime | None, Traced] = {}
        self._values: dict[str, set[str]] = {}  # of the keys that are spelt many ways

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def rows(
        self, columns: str, selection: Selection, tail: str = "", table: str = "history"
    ) -> Iterator[tuple[Any, ...]]:
        """Stream columns of the selected runs. `tail` is SQL that follows the condition."""
        condition, parameters = self.condition(selection)
        return self.database.stream(f"SELECT {columns} FROM {table} WHERE {condition} {tail}", parameters)

    def records(self, selection: Selection = EVERYTHING, order: str = OLDEST_FIRST) -> Iterator[Record]:
        return map(record_from_row, self.rows(f"{RECORD_COLUMNS}, excluded", selection, f"ORDER BY {order}"))

    def newest(self, selection: Selection, count: int, skip: int = 0) -> list[Record]:
        """Return one page of runs, newest first."""
        return list(self.records(selection, f"{NEWEST_FIRST} LIMIT {count:d} OFFSET {skip:d}"))

    def counts(self, selection: Selection) -> list[tuple[StoredSeries, str, int, str]]:
        """Count runs by series and status, each with its first file."""
        rows = self.rows("series, status, count(*), min(path)", selection, "GROUP BY ALL ORDER BY status")
        return [(self.numbered[number], *rest) for number, *rest in rows]

    def causes(self, selection: Selection) -> list[tuple[str, int]]:
        """Of unsuccessful runs that are alike, return the newest one's id and their number, newest first."""
        columns = "arg_max(id, (time, path_order, line)) AS newest, count(*)"
        tail = "GROUP BY series, status, error ORDER BY max(time) DESC, newest"
        self.traced(selection.until)
        return list(self.rows(columns, selection, tail, "unsuccessful"))

    def stated(self, key: str, selection: Selection = EVERYTHING) -> list[tuple[StoredSeries, str]]:
        """Return the values that each series has had for a key, the newest first."""
        condition, parameters = self.condition(selection)
        field = field_sql(key, own := list[object]())
        query = f"""SELECT series, {field} AS value FROM history WHERE {condition}
            GROUP BY ALL HAVING value <> '' ORDER BY max(time) DESC, value DESC"""
        return [(self.numbered[number], value) for number, value in self.database.run(query, own + parameters)]

    def contexts(self, selection: Selection) -> Iterator[tuple[str, str]]:
        """Stream each key and value that a selected run has in its context."""
        pairs = "DISTINCT unnest(map_entries(context::JSON::MAP(VARCHAR, VARCHAR)))"
        return ((pair["key"], pair["value"]) for (pair,) in self.rows(pairs, selection))

    def locate(self, ids: Iterable[str]) -> dict[str, tuple[StoredSeries, datetime]]:
        """Return the series and time of runs, under any id that they have had."""
        rows = self.database.run(f"""
            FROM (SELECT unnest(list_append(replaces, id)) AS run, series, time FROM history)
            WHERE run IN {values("id VARCHAR", ([id_] for id_ in ids))}
        """)
        return {run: (self.numbered[number], time.replace(tzinfo=UTC)) for run, number, time in rows}

    def last_stored(self, least_runs: int) -> dict[str, tuple[datetime, timedelta]]:
        """For each benchmark: the time of its newest run in a series of so many, and how much later it was stored."""
        rows = self.database.run(f"""
            SELECT benchmark, max(newest), try_strptime(arg_max(batch, newest)[:15], '%Y%m%dT%H%M%S') FROM (
                SELECT benchmark, max(time) AS newest, arg_max(batch, time) AS batch
                FROM observations JOIN (SELECT DISTINCT key, series FROM placed) USING (key)
                WHERE revision = 0 AND dated_by <> 'ingest' GROUP BY benchmark, series HAVING count(*) >= {least_runs:d}
            ) GROUP BY benchmark
        """)
        return {name: (time.replace(tzinfo=UTC), (stored or time) - time) for name, time, stored in rows}

    # Failures. Whose they are is settled over the whole history, so that no selection can change it.

    def traced(self, until: datetime | None = None) -> Traced:
        with self._tracing:
            if not self._traced:
                self.database.run(f"CREATE TABLE IF NOT EXISTS unsuccessful AS {self._unsuccessful()}")
            if until not in self._traced:
                self._traced[until] = self._trace(until)
            return self._traced[until]

    def _trace(self, until: datetime | None) -> Traced:
        rows = self.rows(
            f"{RECORD_COLUMNS}, excluded", Selection(until=until, with_excluded=True), table="unsuccessful"
        )
        unsuccessful = list(map(record_from_row, rows))
        complete, timelines = Selection(until=until).having("status", "complete"), []
        durations = self._durations([run for run in unsuccessful if run.status == "incomplete"], complete)
        columns = "series, list(epoch(time) ORDER BY time), max((time, path_order, line))"
        for number, times, (_, *place) in self.rows(columns, complete, "GROUP BY 1 ORDER BY 1"):
            series, duration = self.numbered[number], durations.get(number) or 0
            timelines.append(Timeline(series.benchmark, series.dimensions, times, (times[-1], *place), duration))
        owners = trace(timelines, unsuccessful, min(self.opened.timestamp(), until.timestamp() if until else inf))
        stored_in = {run.id: self.series[series_id(run.benchmark, run.dimensions)] for run in unsuccessful}
        return Traced({series_id(t.benchmark, t.dimensions): t for t in timelines}, owners, stored_in)

    def _unsuccessful(self) -> str:
        """The snapshot keeps these together, so they are found without reading the others."""
        spoilt = "SELECT 1 FROM observations WHERE status <> 'complete' AND id IN (SELECT id FROM twins) LIMIT 1"
        return f"FROM history WHERE {'status' if self.database.run(spoilt) else 'stored_status'} <> 'complete'"

    def _durations(self, unfinished: Sequence[Record], complete: Selection) -> dict[int, float | None]:
        """Return by series number how long the newest run took, where a namesake may be under way."""
        names = {(run.benchmark, run.dimensions.get("name")) for run in unfinished}
        ids = [one.id for one in self.numbered if (one.benchmark, one.dimensions.get("name")) in names]
        column = "series, (arg_max(metrics, time)->>'duration_s')::DOUBLE"
        return dict(self.rows(column, complete, f"AND {self.stored_under(ids)} GROUP BY 1")) if ids else {}

    def owners(self) -> dict[str, StoredSeries]:
        """Return, by id, the series of each unsuccessful run that belongs to just one. It may have printed less."""
        if not any(self.rows("1", Selection(NOT_COMPLETE.where, with_excluded=True), "LIMIT 1")):
            return {}
        owned = ((run, owners[0]) for run, owners in self.traced().owners.items() if len(owners) == 1)
        return {run: self.series[series_id(owner.benchmark, owner.dimensions)] for run, owner in owned}

    def by_owner(self, selection: Selection) -> Iterator[Record]:
        """Stream the selected runs, each once. A crash has the dimensions of its series, if that is just one."""
        if (owners := self.owners()) and any(one.key not in FIELDS for one in selection.where):
            ids = {self.numbered[number].id for (number,) in self.rows("DISTINCT series", selection)}
            selection = selection.having("series", *ids.union(self.failures(selection)))
        for run in self.records(selection):
            run.dimensions = owners[run.id].dimensions if run.id in owners else run.dimensions
            yield run

    def failures(self, selection: Selection, against: Selection | None = None) -> dict[str, Timeline]:
        """Return, by series id, timelines that hold only the selected failures and runs under way.

        A crash prints few settings. It is selected if a series that owns it is, and it contradicts no condition.

        :param against: The other side of a comparison. A crash must state what tells the two apart.
        """
        traced = self.traced(selection.until)
        troubled = {id_: one for id_, one in traced.timelines.items() if one.failures or one.under_way}
        if not troubled:
            return {}
        waived = {one.key for one in selection.where}.difference(FIELDS)
        if against:
            differing = {one.key for one in set(selection.where) ^ set(against.where)}
            waived -= differing & {one.key for one in against.where} - _keys_of(self.numbered)
        rest = msgspec.structs.replace(selection, where=tuple(one for one in selection.where if one.key != "series"))
        condition, parameters = self.condition(rest, waived)
        query = f"SELECT id FROM unsuccessful WHERE {condition}"
        possible = {id_ for (id_,) in self.database.stream(query, parameters)}
        strictly = {id_ for (id_,) in self.rows("id", selection, table="unsuccessful")}
        # A series is selected by its dimensions, or by a context that its runs have had at any time.
        by_labels = Selection(tuple(one for one in selection.where if one.key in waived or one.key == "series"))
        numbers = self.rows("DISTINCT series", by_labels, "AND status = 'complete'")
        chosen = {self.numbered[number].id for (number,) in numbers} if by_labels.where else troubled.keys()
        named = {one.value for one in selection.where if one.key == "series" and one.operator == "="}
        found = {}
        for id_, timeline in troubled.items():
            allowed = possible if id_ in chosen else strictly if not named or id_ in named else set()
            own = copy(timeline)
            own.failures = [run for run in timeline.failures if run.id in allowed]
            own.under_way = [run for run in timeline.under_way if run.id in allowed]
            if own.failures or own.under_way:
                found[id_] = own
        return found

    def attributed(self, selection: Selection, against: Selection | None = None) -> Iterator[Record]:
        """Stream the selected runs, oldest first, with each failure under the dimensions of its series."""
        failures = [
            msgspec.structs.replace(run, dimensions=one.dimensions, status="failed" if is_hung else run.status)
            for one in self.failures(selection, against).values()
            for run, is_hung in (
                *((run, run.status == "incomplete") for run in one.failures),
                *((run, False) for run in one.under_way),
            )
        ]
        complete = self.rows(
            f"{RECORD_COLUMNS}, excluded", selection, f"AND status = 'complete' ORDER BY {OLDEST_FIRST}"
        )
        return merge(map(record_from_row, complete), sorted(failures, key=position_of), key=lambda run: run.time)

    # Selections.

    def checked(self, selection: Selection) -> Selection:
        """Refuse a key that no run has: mistyped, `KEY!=VALUE` would select everything."""
        known = {*FIELDS, *_keys_of(self.numbered)}
        for key in dict.fromkeys(one.key for one in selection.where if one.key not in known and self.numbered):
            if not self.database.run("SELECT 1 FROM history WHERE json_exists(context, ?) LIMIT 1", [pointer(key)]):
                known.update(
                    name for (name,) in self.database.run("SELECT DISTINCT unnest(json_keys(context)) FROM history")
                )
                raise BenchtrailError(
                    f"no run has a dimension or context {key!r}: choose from {', '.join(sorted(known))}"
                )
        return selection

    def candidates(self, key: str, baseline: Where, candidate: Where, where: Where) -> dict[str, Selection]:
        """Part a candidate by its values of a key, less those that the baseline selects by that key."""
        old, new, shared = map(Selection.parse, (baseline, candidate, where))
        self.checked(EVERYTHING.having(key, "*"))
        found = {value for _, value in self.stated(key, self.checked(shared.narrowed(new)))}
        if any(one.key == key for one in old.where):
            found -= {value for _, value in self.stated(key, shared.narrowed(old))}
        if not found:
            raise BenchtrailError(f"the candidate selects no run with a {key} other than the baseline's")
        return {value: new.narrowed(EVERYTHING.having(key, value)) for value in sorted(found, key=natural)}

    def why_empty(self, selection: Selection) -> str:
        """Say what exists, for a selection that matches no run."""
        keys = dict.fromkeys(one.key for one in selection.where if one.key not in ("id", "series"))
        facts = []
        for key in keys:
            existing = sorted({value for _, value in self.stated(key)}, key=natural)
            facts.append(f"{key} is {first_few(existing, _LISTED_VALUES) or 'never set'}")
        ((first, last),) = self.rows("min(time), max(time)", EVERYTHING)
        if not first:
            return f"{self.store.path} holds no run, or only excluded ones"
        if selection.since or selection.until:
            facts.append(f"runs are from {first:%Y-%m-%d} to {last:%Y-%m-%d}")
        return "no run matches the selection" + (f": {'; '.join(facts)}" if facts else "")

    def condition(self, selection: Selection, waived: Collection[str] = ()) -> tuple[str, list[object]]:
        """Return a condition on the view, and its parameters. No user text enters the SQL.

        :param waived: Keys that a crash need not state.
        """
        groups: dict[object, list[Condition]] = defaultdict(list)
        for one in selection.where:
            groups[one.key if one.operator == "=" else one].append(one)
        if "series" in groups:  # Its failures are selected already, whatever they printed.
            waived = {one.key for one in selection.where}.difference(FIELDS)
        clauses = ["true" if selection.with_excluded else "excluded IS NULL"]
        parameters: list[object] = []
        for group in groups.values():
            if (key := group[0].key) == "series":
                tests = [self._among(group, selection.until)]
            else:
                tests = [condition_sql(one, parameters, self._spellings(one)) for one in group]
            if key in waived:  # A partial run printed all its settings.
                tests.append(f"status IN ('failed', 'incomplete') AND {condition_sql(Condition(key, ''), parameters)}")
            clauses.append(f"({' OR '.join(tests)})")
        for moment, operator in ((selection.since, ">="), (selection.until, "<")):
            if moment:
                clauses.append(f"time {operator} ?")
                parameters.append(moment.astimezone(UTC).replace(tzinfo=None))
        return " AND ".join(clauses), parameters

    def stored_under(self, ids: Iterable[str]) -> str:
        """Return a condition that spares a query the parts of the snapshot in which these series have no run."""
        return f"key IN {_listed(key for id_ in ids for key in self.series[id_].keys)}"

    def _spellings(self, condition: Condition) -> list[str]:
        """Return the GPU or model that a condition names exactly, or else each way in which runs spell it."""
        key, value = condition.key, condition.value
        if key not in _SPELT_MANY_WAYS or not value or "*" in value:
            return []
        if key not in self._values:
            self._values[key] = {stated for _, stated in self.stated(key, Selection(with_excluded=True))}
        if value in self._values[key]:  # `H100` must be able to stand against `H100 NVL`.
            return [value]
        return [stated for stated in self._values[key] if _SPELT_MANY_WAYS[key](value, stated)]

    def _among(self, conditions: Sequence[Condition], until: datetime | None) -> str:
        """The runs of a series are its complete ones, and the others that count toward it."""
        named = {one.value: self.series[one.value] for one in conditions if one.value in self.series}
        numbers = _listed(series.number for series in named.values())
        if conditions[0].operator != "=":
            return f"series NOT IN {numbers}"
        traced = self.traced(until)
        timelines = {traced.timelines.get(id_) for id_ in named}
        lists = {id(owners): owners for owners in traced.owners.values()}  # The crashes of a night share one.
        touched = {address for address, owners in lists.items() if not timelines.isdisjoint(owners)}
        owned = [run for run, owners in traced.owners.items() if id(owners) in touched]
        holders = {*named, *(traced.stored_in[run].id for run in owned)}
        return (
            f"{self.stored_under(holders)} AND if(status = 'complete',"
            f" series IN {numbers}, id IN {values('id VARCHAR', ([run] for run in owned))})"
        )


def record_from_row(row: Sequence[Any]) -> Record:
    """Build a record from RECORD_COLUMNS and `excluded`."""
    id_, benchmark, status, time, dated_by, dimensions, context, metrics, *source, error, replaces, excluded = row
    return Record(
        schema=SCHEMA,
        id=id_,
        benchmark=benchmark,
        status=status,
        time=time.replace(tzinfo=UTC),
        dated_by=dated_by,
        dimensions=_decode_texts(dimensions),
        context=_decode_texts(context),
        metrics=_decode_figures(metrics),
        source=Source(*source),
        error=error,
        replaces=tuple(replaces or ()),
        excluded=excluded,
    )


def _keys_of(numbered: Iterable[StoredSeries]) -> set[str]:
    return {key for series in numbered for key in series.dimensions}


def _listed(numbers: Iterable[int]) -> str:
    return f"({', '.join(map(str, sorted(set(numbers)))) or -1})"
