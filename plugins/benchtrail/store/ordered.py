"""Streams records oldest first, in memory that does not grow with their number.

DuckDB's own sort of whole rows runs out of a small memory limit at about a million runs. So it only spells each
run as a line of JSON that sorts as text, and the lines are sorted in piles on disk and merged.
"""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

import msgspec

from benchtrail.model.record import SCHEMA, Record
from benchtrail.model.selection import Selection

if TYPE_CHECKING:
    from benchtrail.store.database import Database

PILE_ROWS = 16384

# By time, path and line: these come first, and the numbers have a fixed width.
_LINE = f"""encode(concat(
    '{{"time":"', strftime(time, '%Y-%m-%dT%H:%M:%S.%fZ'), '","source":{{"path":', to_json(path),
    ',"line":', lpad(line::VARCHAR, 19, ' '), ',"ingest":' || to_json(ingest), ',"dag":' || to_json(dag),
    '}},"id":', to_json(id), ',"schema":{SCHEMA},"benchmark":', to_json(benchmark), ',"status":"', status,
    '","dimensions":', dimensions, ',"context":', context, ',"metrics":', metrics, ',"error":' || to_json(error),
    ',"replaces":' || to_json(replaces), ',"excluded":' || to_json(excluded), '}}', chr(10)
))"""


def sorted_piles(database: "Database", selection: Selection, files: ExitStack) -> list[IO[bytes]]:
    condition, parameters = selection.sql()
    database.sql.execute(f"SELECT {_LINE} FROM history WHERE {condition}", parameters)
    return pile_up(database, files)


def pile_up(database: "Database", files: ExitStack) -> list[IO[bytes]]:
    """Sort the lines of the query under way into files, for `heapq.merge`."""
    piles: list[IO[bytes]] = []
    while lines := [line for (line,) in database.sql.fetchmany(PILE_ROWS)]:
        lines.sort()
        piles.append(pile := files.enter_context(TemporaryFile(buffering=1 << 16)))  # noqa: SIM115
        pile.writelines(lines)
        pile.seek(0)
    return piles


def merged(piles: list[IO[bytes]]) -> Iterator[Record]:
    return map(msgspec.json.Decoder(Record).decode, heapq.merge(*piles))
