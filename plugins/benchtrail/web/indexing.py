"""Builds an index: the verdicts of a store, and its history in a Parquet file that is sorted by series."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from copy import copy
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from benchtrail.analysis.series import Series, series_id
from benchtrail.gate.check import judge_each
from benchtrail.gate.findings import VERDICTS, SeriesVerdict
from benchtrail.model.workloads import model_name
from benchtrail.store import Selection, Store
from benchtrail.store.database import Database, file_list, literal
from benchtrail.store.folder import Folder
from benchtrail.store.ordered import pile_up
from benchtrail.store.store import RECORD_COLUMNS
from benchtrail.web.catalog import Catalog, Entry, Key, headlines

TREND_RUNS = 30
_MEMORY_MB = 128
_JSON_COLUMNS = ("context", "metrics")


class _Pinned(Folder):
    """A folder as it was listed once, so that verdicts and runs agree while others write."""

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder.path, folder.suffix)
        self._listed = folder.names()

    def names(self) -> list[str]:
        return self._listed


def build(store: Store, selection: Selection, runs_file: Path) -> Catalog:
    store.require()
    store, checked = copy(store), datetime.now(UTC)
    store.record_files, store.decision_files = _Pinned(store.record_files), _Pinned(store.decision_files)
    entries = [_entry(series, verdict) for series, verdict in judge_each(store, selection)]
    entries.sort(key=lambda entry: (VERDICTS.index(entry.verdict.verdict), _naturally(entry.verdict.title)))
    with store.history(_MEMORY_MB) as database:
        condition, parameters = msgspec.structs.replace(selection.with_crashes(), with_excluded=True).sql()
        keys = _number_series(database, condition, parameters)
        _write_runs(database, condition, parameters, runs_file)
        runs = f"read_parquet({file_list([str(runs_file)])}, hive_partitioning=false) WHERE excluded IS NULL"
        statuses = database.sql.execute(f"SELECT status, count(*) FROM {runs} GROUP BY ALL").fetchall()
        versions = database.sql.execute(f"""
            SELECT model, context->>'version' AS version FROM (FROM {runs}) JOIN numbered USING (series)
            WHERE status = 'complete' AND version IS NOT NULL GROUP BY ALL ORDER BY max(time) DESC, version DESC
        """).fetchall()
    return Catalog(
        version=store.version(),
        checked=checked,
        keys=keys,
        entries=entries,
        statuses=dict(statuses),
        versions=_grouped(versions),
        memory_mb=database.memory_mb,
    )


def _naturally(title: str) -> str:
    """Let c8 sort before c32."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), title)


def _entry(series: Series, verdict: SeriesVerdict) -> Entry:
    newest = {name: float(values[-1]) for name, values in series.metrics.items() if not math.isnan(values[-1])}
    latest = {family: (name, newest[name]) for family, name in headlines(newest).items()}
    trend = []
    if latest:
        values = series.metrics[next(iter(latest.values()))[0]][-TREND_RUNS:].tolist()
        for time, value in zip(series.times[-TREND_RUNS:].tolist(), values, strict=True):
            trend.append((time / 1e6, None if math.isnan(value) else value))
    return Entry(verdict, latest, trend)


def _number_series(database: Database, condition: str, parameters: list[object]) -> list[Key]:
    """Define the table `numbered`. The series of one model lie together, so that a view of it reads little else."""
    listed = database.sql.execute(
        f"""SELECT benchmark, dimensions, count(*) FILTER (status = 'complete' AND excluded IS NULL),
            bool_and(status IN ('failed', 'incomplete'))
        FROM history WHERE {condition} GROUP BY ALL""",
        parameters,
    ).fetchall()
    found = sorted(
        (not complete, model_name(msgspec.json.decode(text).get("model", "")), benchmark, text, complete, crashes)
        for benchmark, text, complete, crashes in listed
    )
    keys, rows = [], []
    for number, (_, model, benchmark, text, complete, crashes) in enumerate(found):
        dimensions = msgspec.json.decode(text)
        keys.append(Key(number, series_id(benchmark, dimensions), benchmark, dimensions, model, complete, crashes))
        rows.append({"series": number, "model": model, "benchmark": benchmark, "dimensions": text})
    shape = "STRUCT(series INTEGER, model VARCHAR, benchmark VARCHAR, dimensions VARCHAR)[]"
    table = literal(msgspec.json.encode(rows).decode())
    database.sql.execute(f"CREATE TEMP TABLE numbered AS SELECT unnest({table}::JSON::{shape}, max_depth := 2)")
    return keys


def _write_runs(database: Database, condition: str, parameters: list[object], runs_file: Path) -> None:
    """DuckDB cannot sort a million records in this little memory. So they are sorted as lines of JSON."""
    runs = f"(FROM history WHERE {condition}) JOIN numbered USING (benchmark, dimensions)"
    fields = f"series, {RECORD_COLUMNS}, excluded"
    columns = database.sql.execute(f"DESCRIBE SELECT {fields} FROM {runs}", parameters).fetchall()
    order = "printf('%09d %s %s %012d', series, strftime(time, '%Y%m%d%H%M%S%f'), path, line)"
    # Those that are JSON already are pasted in: to_json would need many times their size to quote them.
    narrow = ", ".join(name for name, *_ in columns if name not in _JSON_COLUMNS)
    pasted = ", ".join(f"',\"{name}\":', {name}" for name in _JSON_COLUMNS)
    line = f"concat(left(to_json(struct_pack(sorts_by := {order}, {narrow})), -1), {pasted}, '}}', chr(10))"
    database.sql.execute(f"SELECT encode({line}) FROM {runs}", parameters)
    with ExitStack() as files, (ordered := database.folder / "ordered.jsonl").open("wb") as file:
        file.writelines(heapq.merge(*pile_up(database, files)))
    types = ", ".join(f"'{name}': '{kind}'" for name, kind, *_ in columns)
    source = f"read_json({file_list([str(ordered)])}, columns={{{types}}}, hive_partitioning=false)"
    options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 2048"
    database.sql.execute(
        f"SET preserve_insertion_order = true; COPY (FROM {source}) TO {literal(str(runs_file))} ({options})"
    )


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)
