"""Tells whether a file that was stored with an unfinished run has since grown, or been overwritten."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from benchtrail.errors import UnreadableError
from benchtrail.ingest.candidates import Candidate
from benchtrail.model.record import make_id
from benchtrail.readers.content import digest_of_start
from benchtrail.scratch import Entry, Scratch
from benchtrail.store.observation import Unfinished

if TYPE_CHECKING:
    from benchtrail.store.lookup import Lookup

_MOST_NAMESAKES = 50


class Growth:
    def __init__(self, scratch: Scratch, entries: Mapping[str, Entry], gone: Sequence[str]) -> None:
        """`gone` are the files that the last scan saw and this one does not: they may have been renamed."""
        self._scratch, self._entries = scratch, entries
        self._gone = {path.removesuffix(".gz") for path in gone}

    def settle(self, found: Sequence[Candidate], lookup: "Lookup") -> list[Candidate]:
        """Give each run its right id and `replaces`, and return those that replace a stored one."""
        by_start = {(run.path.removesuffix(".gz"), run.first_line): run for run in found}
        earlier: dict[tuple[str, int], list[tuple[str, Unfinished]]] = defaultdict(list)
        for old_id, path, extent in lookup.unfinished([*(path for path, _ in by_start), *self._gone]):
            earlier[path, extent.first_line].append((old_id, extent))
        grown = [by_start[at] for at in earlier if at in by_start and self._settle(by_start[at], earlier[at])]
        return grown + self._renamed(found, {at: earlier[at] for at in earlier.keys() - by_start.keys()})

    def _settle(self, run: Candidate, earlier: list[tuple[str, Unfinished]]) -> bool:
        observation = run.observation()
        continued = [(old_id, extent) for old_id, extent in earlier if self._starts_with(run.path, extent)]
        for old_id, extent in continued:
            if old_id in (run.id, _id_of_repeat(run.id, extent)):
                observation.id = old_id
        is_repeat = run.id in dict(earlier) and observation.id not in dict(continued)
        if is_repeat and run.status in ("failed", "incomplete") and observation.unfinished:
            # It begins and fails just as a stored run did, but its file was written anew.
            observation.id = _id_of_repeat(run.id, observation.unfinished)
        observation.replaces = tuple(old_id for old_id, _ in continued if old_id != observation.id)
        run.become(observation)
        return bool(observation.replaces)

    def _renamed(
        self, found: Sequence[Candidate], earlier: dict[tuple[str, int], list[tuple[str, Unfinished]]]
    ) -> list[Candidate]:
        """Find the logs that were finished and then moved, as from `a.log.tmp` or `running/a.log` to `done/a.log`."""
        namesakes = defaultdict(list)
        for run in found if earlier else ():
            namesakes[_stem(run.path), run.first_line].append(run)
        grown = []
        for (path, line), stored in earlier.items():
            for run in namesakes[_stem(path), line][:_MOST_NAMESAKES] if path in self._gone else ():
                # At the same size it may as well be another run that printed the same.
                size = self._entries[run.path].size
                shorter = [
                    old for old, at in stored if old != run.id and at.size < size and self._starts_with(run.path, at)
                ]
                if shorter:
                    observation = run.observation()
                    observation.replaces += tuple(shorter)
                    run.become(observation)
                    grown.append(run)
                    break
        return grown

    def _starts_with(self, path: str, extent: Unfinished) -> bool:
        try:
            with self._scratch.open(self._entries[path].path) as file:
                return digest_of_start(file, extent.size) == extent.digest
        except (FileNotFoundError, EOFError, UnreadableError):
            return False


def _id_of_repeat(run_id: str, extent: Unfinished) -> str:
    return make_id(f"{run_id}{extent.digest}".encode())


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]
