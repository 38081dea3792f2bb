"""From stored readings and decisions to the view `history`, in which each run stands once, in its series."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from benchtrail.model.labels import place
from benchtrail.model.series import series_id
from benchtrail.store.database import Database, values
from benchtrail.store.lines import Decision


@dataclass(eq=False)
class StoredSeries:
    number: int  # `series` in the view
    id: str
    benchmark: str
    dimensions: dict[str, str]
    keys: set[int] = field(default_factory=set)  # The snapshot is sorted by these, so they find its runs quickly.


def merge_readings(database: Database, decisions: Sequence[Decision]) -> None:
    rows = (
        (run, position, made.action == "relabel")
        for position, made in enumerate(decisions)
        if made.action != "accept"
        for run in made.runs
    )
    database.run(f"CREATE TABLE decisions AS {values('id VARCHAR, position INTEGER, is_relabel BOOLEAN', rows)}")
    database.run(Path(__file__).with_name("fold.sql").read_text())


def fold(database: Database, decisions: Sequence[Decision]) -> list[StoredSeries]:
    """Define `history` over `observations`, and return its series by number."""
    merge_readings(database, decisions)
    found: dict[str, StoredSeries] = {}
    placed = []
    decode = msgspec.json.Decoder(dict[str, str]).decode
    for key, twin_key, relabels, benchmark, own, twins in database.run("""
        SELECT key, twin_key, relabels, any_value(benchmark), any_value(dimensions), any_value(twin_dimensions)
        FROM merged GROUP BY ALL ORDER BY ALL
    """):
        labels: dict[str, str | None] = {**decode(twins or "{}"), **decode(own)}
        forced: dict[str, str] = {}  # into the context
        for made in map(decisions.__getitem__, sorted(map(int, relabels.split()))):
            labels |= made.labels | dict.fromkeys(made.context)
            forced = {name: value for name, value in forced.items() if name not in made.labels} | made.context
        dimensions, context = place({name: value for name, value in sorted(labels.items()) if value is not None})
        patch = context | {name: None for name, value in labels.items() if value is None} | forced
        id_ = series_id(benchmark, dimensions)
        series = found.get(id_) or found.setdefault(id_, StoredSeries(len(found), id_, benchmark, dimensions))
        series.keys.add(key)
        placed.append((key, twin_key, relabels, series.number, _json(dimensions), _json(patch) if patch else None))
    shape = "key UBIGINT, twin_key UBIGINT, relabels VARCHAR, series INTEGER, dimensions VARCHAR, patch VARCHAR"
    reasons = values("exclusion INTEGER, excluded VARCHAR", enumerate(made.reason for made in decisions))
    database.run(f"""
        CREATE TABLE placed AS {values(shape, placed)};
        CREATE TABLE reasons AS {reasons};
        CREATE VIEW history AS
        SELECT id, series, merged.key, benchmark, status, stored_status, time, dated_by, placed.dimensions,
            if(patch IS NULL, context, json_merge_patch(context, patch)::VARCHAR) AS context,
            metrics, path, path_order, line, ingest, dag, batch, patch, error, replaces, excluded
        FROM merged JOIN placed USING (key, twin_key, relabels) LEFT JOIN reasons USING (exclusion)
    """)
    return list(found.values())


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
