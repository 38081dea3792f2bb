"""The snapshot: observations copied into Parquet segments, each with a manifest of the files that it covers.

It is derived, so whoever finds it behind brings it up to date, with no lock: a manifest appears only after
its segment, and readers pick segments that do not overlap.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec

from benchtrail.files import AnyPath, publishing
from benchtrail.store.database import Database, file_list, literal
from benchtrail.store.folder import Folder, checksum, new_name

# Below both of these, reading the JSONL costs about as much as reading a segment.
MAX_LOOSE_FILES = 64
MAX_LOOSE_BYTES = 8 << 20
# How long a reader may go on using a segment after a larger one has taken its place.
GRACE = timedelta(hours=6)

_PARQUET = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 4096, USE_TMP_FILE false"


class Segment(msgspec.Struct):
    name: str
    size: int
    checksum: str
    widest: int  # the longest line in the files
    covers: list[str]


class Snapshot:
    def __init__(self, store: AnyPath, records: Folder) -> None:
        self._records = records
        self._manifests = Folder(store / "snapshot" / "v2", ".json")
        self._segments = Folder(self._manifests.path, ".parquet")

    def define_observations(self, database: Database, names: Sequence[str]) -> None:
        """Define the view `observations` over exactly these record files."""
        present = set(names)
        segments = _without_overlap(
            self._listed().values(),
            lambda segment: present.issuperset(segment.covers) and self._is_whole(database, segment),
        )
        database.make_room(max((segment.widest for segment in segments), default=0))
        covered = {name for segment in segments for name in segment.covers}
        loose = [name for name in names if name not in covered]
        if self._is_behind(database, loose):
            # Without write access or room, the JSONL gives the same answer more slowly.
            with suppress(OSError):
                segments, loose = self._extend(database, segments, loose), []
        if segments:
            database.run(f"CREATE VIEW observations AS {self._rows(database, segments, loose)}")
        else:
            with database.reading(self._records, loose) as query:
                database.run(f"CREATE TABLE observations AS {query}")

    def discard(self) -> None:
        """Make every segment unknown to new readers. Those under way keep theirs."""
        self._manifests.remove(self._manifests.names())

    def _is_behind(self, database: Database, loose: Sequence[str]) -> bool:
        paths = self._records.local_paths(loose, database.folder)
        return len(paths) > MAX_LOOSE_FILES or sum(map(os.path.getsize, paths)) > MAX_LOOSE_BYTES

    def _rows(self, database: Database, segments: Sequence[Segment], loose: Sequence[str]) -> str:
        """Return a query with one source. DuckDB 2.0 does not spill the sort of a union whose first part is small."""
        paths = self._segments.local_paths([segment.name for segment in segments], database.folder)
        if loose:
            paths.append(str(database.folder() / new_name(".parquet")))
            with database.reading(self._records, loose) as query:
                database.run(f"COPY ({query}) TO {literal(paths[-1])} ({_PARQUET})")
        return f"FROM read_parquet({file_list(paths)}, hive_partitioning=false)"

    def _listed(self) -> dict[str, Segment]:
        """By the name of the manifest."""
        with suppress(NotADirectoryError, PermissionError):
            return self._manifests.read_derived(self._manifests.names(), Segment)
        return {}

    def _is_whole(self, database: Database, segment: Segment) -> bool:
        with suppress(FileNotFoundError):
            return _checksum_of(self._segments.local_paths([segment.name], database.folder)[0]) == segment.checksum
        return False

    def _extend(self, database: Database, segments: list[Segment], loose: list[str]) -> list[Segment]:
        """Write one segment for the loose files and the small segments: a run is rewritten only log(n) times."""
        kept = sorted(segments, key=lambda segment: -segment.size)
        absorbed: list[Segment] = []
        size = MAX_LOOSE_BYTES // 8
        while kept and kept[-1].size <= 2 * size:
            absorbed.append(kept.pop())
            size += absorbed[-1].size
        if len(kept) >= 16:
            absorbed, kept = absorbed + kept[8:], kept[:8]
        name = new_name(".parquet")
        with publishing(self._segments.path / name) as draft:
            rows = self._rows(database, absorbed, loose)
            # Sorted, so that a query for one series, or for the failures, reads little else.
            database.run(
                f"COPY (FROM ({rows}) ORDER BY status = 'complete', key) TO {literal(str(draft))} ({_PARQUET})"
            )
            covers = loose + [name for old in absorbed for name in old.covers]
            segment = Segment(name, draft.stat().st_size, _checksum_of(str(draft)), database.widest, covers)
        self._manifests.publish(msgspec.json.encode(segment))
        self._tidy()
        return [*kept, segment]

    def _tidy(self) -> None:
        """Remove the segments that no reader has had a reason to pick for as long as GRACE."""
        cutoff = f"{datetime.now(UTC) - GRACE:%Y%m%dT%H%M%S}"  # Names start with the time.
        old = [name for name in self._segments.names() if name < cutoff]
        listed = self._listed()
        needed = {segment.name for segment in _without_overlap(s for s in listed.values() if s.name < cutoff)}
        needed |= {segment.name for segment in _without_overlap(listed.values())}
        stale = set(old) - needed
        self._manifests.remove(name for name, segment in listed.items() if segment.name in stale)
        self._segments.remove(stale)


def _checksum_of(path: str) -> str:
    with open(path, "rb") as file:
        return checksum(iter(lambda: file.read(1 << 20), b""))


def _without_overlap(segments: Iterable[Segment], usable: Callable[[Segment], bool] = bool) -> list[Segment]:
    chosen: list[Segment] = []
    covered: set[str] = set()
    for segment in sorted(segments, key=lambda segment: (-len(segment.covers), segment.name)):
        if covered.isdisjoint(segment.covers) and usable(segment):
            chosen.append(segment)
            covered.update(segment.covers)
    return chosen
