"""Which stored run a new reading is, where its text alone cannot say.

A full report is one run wherever it turns up. But a log grows, is moved or rotated, and a crash prints the same
text night after night. Each such run is stored with the extent of its file, which tells these apart.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import inf

import msgspec

from benchtrail.errors import BenchtrailError, UnreadableError
from benchtrail.ingest.observe import Found
from benchtrail.model.path_tokens import split_path
from benchtrail.model.record import make_id
from benchtrail.model.text import DAY
from benchtrail.model.timelines import hung_after
from benchtrail.readers.content import digest_of_start
from benchtrail.scratch import Entry, Scratch
from benchtrail.store.lines import Extent, Observation
from benchtrail.store.lookup import Lookup, Stored

_MOST_NAMESAKES = 50
_SAME_WRITE_SECONDS = 600  # A file that was listed while it was written has a later time at the next scan.
_FAILURES = ("failed", "incomplete")


class Identities:
    def __init__(self, scratch: Scratch, entries: Mapping[str, Entry], gone: Sequence[str], reread: bool) -> None:
        """`gone` are the files that the last scan saw and this one does not: they may have been renamed."""
        self._scratch, self._entries, self._reread = scratch, entries, reread
        self._gone = {_plain(path) for path in gone}
        self._digest = lru_cache(maxsize=4096)(self._digest_of_start)

    def resolve(self, found: Sequence[Found], lookup: Lookup) -> tuple[list[Found], list[Observation]]:
        """Give each run its right id and `replaces`.

        Return those that replace a stored run, and new revisions of stored runs whose files have grown or moved.
        """
        _join_copies(found)
        paths = {_plain(run.path) for run in found}
        stored = lookup.with_extent(paths | self._gone, {run.digest for run in found if run.digest})
        if not stored:
            return [], []
        at_path, at_digest, at_stem = (defaultdict[tuple[str, int], list[Stored]](list) for _ in range(3))
        for old in stored:
            path, extent = _where(old), _extent(old.run)
            at_path[_plain(path), extent.first_line].append(old)
            at_digest[extent.digest, extent.first_line].append(old)
            at_stem[_stem(path), extent.first_line] += [] if old.is_replaced else [old]
        overwritten = self._overwritten(found, stored, lookup)
        matches: dict[int, list[Stored]] = {}
        for number, run in enumerate(found):
            here = at_path.get((_plain(run.path), run.first_line), ())
            matches[number] = [old for old in here if self._is_in_place(old, run, overwritten)]
        claimed = {old.run.id for olds in matches.values() for old in olds}
        for number, run in enumerate(found):
            elsewhere = [
                *at_digest.get((run.digest or "", run.first_line), ()),
                *at_stem.get((_stem(run.path), run.first_line), [])[-_MOST_NAMESAKES:],
            ]
            for old in () if matches[number] else elsewhere:
                if self._is_copy(old, run) or (old.run.id not in claimed and self._has_moved(old, run)):
                    matches[number] = [old]
                    claimed.add(old.run.id)
                    break
        taken = {old.run.id for old in stored}
        grown, refreshed = [], list[Observation]()
        for number, run in enumerate(found):
            if matches[number] or run.id in taken:
                new = run.observation()
                refreshed += self._identify(new, matches[number], taken)
                run.become(new)
                grown += [run] if new.replaces else []
        return grown, refreshed

    def _identify(self, new: Observation, olds: Sequence[Stored], taken: set[str]) -> Iterator[Observation]:
        same = next((old.run for old in olds if _reads_alike(old.run, new)), None)
        if same:
            new.id = same.id
        elif new.id in taken and new.extent and new.status in _FAILURES:
            # It fails just as a stored run did, and is another event.
            new.id = make_id(msgspec.json.encode([new.id, new.extent, new.dimensions]))
        new.replaces = tuple(old.run.id for old in olds if old.run.id != new.id and not old.is_replaced)
        if same and new.extent and new.status in _FAILURES and not new.replaces:
            was, path = _extent(same), new.source.path
            has_moved = _plain(path) != _plain(was.moved_to or same.source.path) and not self._is_unmoved(same)
            if has_moved or was.mtime is None or was.size != new.extent.size:
                extent = msgspec.structs.replace(new.extent, moved_to=path if has_moved else was.moved_to)
                if new.error != same.error:  # A cause can follow in lines that are no part of the id.
                    context = new.context | same.context
                    same = msgspec.structs.replace(same, status=new.status, error=new.error, context=context)
                yield msgspec.structs.replace(same, extent=extent, revision=same.revision + 1)

    def _overwritten(self, found: Sequence[Found], stored: Sequence[Stored], lookup: Lookup) -> dict[str, str]:
        """For each path, the last batch that stored a run from it which its file no longer holds."""
        present = {run.id for run in found}
        paths = {_plain(run.path): run.path for run in found if run.digest and run.status in _FAILURES}
        others = [(path, batch) for path, id_, batch in lookup.full_reports(paths) if id_ not in present]
        for old in stored:
            path = _plain(_where(old))
            if path in paths and old.run.id not in present and not self._holds(paths[path], _extent(old.run)):
                others.append((path, old.batch))
        return dict(sorted(others))

    def _is_in_place(self, old: Stored, run: Found, overwritten: Mapping[str, str]) -> bool:
        was = _extent(old.run)
        if not self._holds(run.path, was):
            return False
        new = run.observation()
        if not new.extent or new.extent.size > was.size:
            if old.is_replaced or _is_dated(old.run):
                return not old.is_replaced
            # The next night's log starts just as one that hung did.
            silence = self._entries[run.path].mtime - (was.mtime or inf)
            has_hung = not _reads_alike(old.run, new) and silence > hung_after(new.metrics.get("duration_s", 0))
            return not (has_hung and old.run.status in _FAILURES) and overwritten.get(_plain(run.path), "") <= old.batch
        if new.status not in _FAILURES or was.mtime is None:
            return True
        if self._is_other_source(old.run, new):
            return False
        if _is_dated(new) or _where(old) != run.path:  # The last is a log that was gzipped.
            return True
        is_rewritten = abs((new.extent.mtime or 0) - was.mtime) > _SAME_WRITE_SECONDS
        return not is_rewritten and (
            new.extent.mtime == was.mtime or overwritten.get(_plain(run.path), "") <= old.batch
        )

    def _is_other_source(self, old: Observation, new: Observation) -> bool:
        """Two clusters can print the very same crash under the very same path."""
        was, now = _extent(old), _extent(new)
        if self._reread and was.root == now.root:
            return False
        olds, news = (run.dimensions | {"host": run.context.get("host", "")} for run in (old, new))
        differs = any(olds.get(key) != news.get(key) for key in set(old.labels) & set(new.labels))
        differs |= was.root != now.root and any(olds.get(key) != news.get(key) for key in old.labels + new.labels)
        return differs and (was.root != now.root or was.mtime != now.mtime)

    def _is_copy(self, old: Stored, run: Found) -> bool:
        """A tree was copied into an archive, or scanned from another root."""
        if not _mirrors(_where(old), run.path) or run.digest != _extent(old.run).digest:
            return False
        new = run.observation()
        is_alike = _has_same_mtime(old.run, new) or _is_same_night(old.run, new)
        return is_alike and old.run.dimensions.keys() == new.dimensions.keys() and not self._labels_differ(old.run, new)

    def _labels_differ(self, old: Observation, new: Observation) -> bool:
        return _extent(old).root is not None and self._is_other_source(old, new)

    def _has_moved(self, old: Stored, run: Found) -> bool:
        was = _extent(old.run)
        if _plain(_where(old)) == _plain(run.path) or not self._holds(run.path, was) or self._is_unmoved(old.run):
            return False
        new = run.observation()
        if new.extent and self._labels_differ(old.run, new):
            return False
        if new.extent and new.extent.size == was.size and _has_same_mtime(old.run, new):
            return True
        if _occasions_differ(old.run, new):
            return False
        is_rotated = run.path.startswith(_plain(_where(old)))  # A copy that logrotate made has a time of its own.
        is_recent = abs(self._entries[run.path].mtime - (was.mtime or old.run.time.timestamp())) < 2 * DAY
        has_grown = (not new.extent or new.extent.size > was.size) and not old.is_replaced and is_recent
        return _is_same_night(old.run, new) or is_rotated or has_grown

    def _is_unmoved(self, old: Observation) -> bool:
        """Whether the file that a run was last seen in still has it."""
        was = _extent(old)
        path = _plain(was.moved_to or old.source.path)
        for entry in filter(None, map(self._entry, (path, f"{path}.gz"))):
            is_rewritten = entry.size == was.size and was.mtime is not None and entry.mtime != was.mtime
            if self._digest(entry.path, was.size) == was.digest and (_is_dated(old) or not is_rewritten):
                return True
        return False

    def _entry(self, path: str) -> Entry | None:
        if self._scratch.covers(path):
            return self._entries.get(path)
        try:  # It lies outside the part that this ingest scans.
            return next(iter(Scratch(self._scratch.root, path).entries()), None)
        except BenchtrailError:
            return None

    def _holds(self, path: str, extent: Extent) -> bool:
        return self._digest(self._entries[path].path, extent.size) == extent.digest

    def _digest_of_start(self, path: str, size: int) -> str | None:
        try:
            with self._scratch.open(path) as file:
                return digest_of_start(file, size)
        except (FileNotFoundError, IsADirectoryError, EOFError, UnreadableError):
            return None


def _join_copies(found: Sequence[Found]) -> None:
    """A scan may meet a failure and its copy in an archive at once."""
    originals: dict[object, list[Found]] = defaultdict(list)
    for run in sorted((run for run in found if run.digest and run.status in _FAILURES), key=lambda run: len(run.path)):
        alike = originals[run.digest, run.first_line, run.path.rpartition("/")[2]]
        first = next((one for one in alike[:_MOST_NAMESAKES] if _mirrors(one.path, run.path)), None)
        if first and _is_same_night(first.observation(), run.observation()):
            run.become(first.observation())
            run.path = first.path
        else:
            alike.append(run)


def _mirrors(one: str, other: str) -> bool:
    """Whether one path is the other below a further folder."""
    shorter, longer = sorted((f"/{_plain(one)}", f"/{_plain(other)}"), key=len)
    return shorter != longer and longer.endswith(shorter)


def _extent(run: Observation) -> Extent:
    assert run.extent
    return run.extent


def _where(old: Stored) -> str:
    return _extent(old.run).moved_to or old.run.source.path


def _plain(path: str) -> str:
    return path.removesuffix(".gz")


def _stem(path: str) -> str:
    return re.sub(r"\..*", "", path.rpartition("/")[2], flags=re.DOTALL)


def _is_dated(run: Observation) -> bool:
    """Whether its text or path says which night it was."""
    return run.dated_by in ("file", "path") or bool(_occasions(run))


def _occasions(run: Observation) -> set[str]:
    return set(split_path(run.source.path).context.get("occasion", "").split())


def _occasions_differ(old: Observation, new: Observation) -> bool:
    return not (_occasions(old) <= _occasions(new) or _occasions(new) <= _occasions(old))


def _is_same_night(old: Observation, new: Observation) -> bool:
    """Of two files with equal text: whether that text, or both paths, say so."""
    return not _occasions_differ(old, new) and (old.dated_by == "file" or bool(_occasions(old) and _occasions(new)))


def _has_same_mtime(old: Observation, new: Observation) -> bool:
    was = _extent(old).mtime or (old.time.timestamp() if old.dated_by == "mtime" else None)
    if was is None or (now := _extent(new).mtime) is None:
        return False
    return was == now or (int(was) == int(now) and not (was % 1 and now % 1))  # Some copies keep whole seconds.


def _reads_alike(old: Observation, new: Observation) -> bool:
    was = _extent(old)
    if new.extent and (was.text == new.extent.text or was.digest == new.extent.digest):
        return True
    # Extents stored without the run's text: its id was the plain one, or made from the digest.
    return (was.text is None and old.id in (new.id, make_id(f"{new.id}{was.digest}".encode()))) or (
        old.id == new.id and not new.extent
    )
