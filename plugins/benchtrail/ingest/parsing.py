"""Files to records, with no store."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from benchtrail.errors import UnreadableError
from benchtrail.files import Location
from benchtrail.ingest.observe import Observer, Outcome, printable
from benchtrail.ingest.tally import Tally
from benchtrail.ingest.workers import map_batches
from benchtrail.model.naming import Naming
from benchtrail.model.record import Record
from benchtrail.readers.registry import Readers, default_readers, load_readers
from benchtrail.scratch import Entry, Scratch

_decode = msgspec.msgpack.Decoder(list[tuple[str, Outcome, str | None, list[Record]]]).decode


def parse(path: Location, naming: Naming | None = None, mappings: Sequence[Location] = ()) -> list[Record]:
    """Return the runs in a file or folder, in file order. `parse_scratch` also accounts for every file."""
    tally = Tally()
    records = parse_scratch(Scratch.at(path), tally, naming, load_readers(mappings) if mappings else None)
    return list(unless_all_damaged(records, tally))


def unless_all_damaged(records: Iterable[Record], tally: Tally) -> Iterator[Record]:
    """Pass records on, and raise if damage left none: no runs would look like a clean result."""
    yield from records
    if tally.problems and not tally.added:
        raise UnreadableError("; ".join(f"{name!r}: {reason}" for name, reason in tally.problems.items()))


def parse_scratch(
    scratch: Scratch, tally: Tally, naming: Naming | None = None, readers: Readers | None = None
) -> Iterator[Record]:
    """Stream the runs of a scan. The scan itself happens at once, so a bad path fails before any output."""
    observer = Observer(scratch, naming or Naming(), readers or default_readers())
    batches = map_batches(lambda batch: _read_batch(observer, batch), scratch.entries(), scratch.is_local)
    return _counted(batches, tally)


def _counted(batches: Iterator[bytes], tally: Tally) -> Iterator[Record]:
    for packed in batches:
        for path, outcome, reason, records in _decode(packed):
            tally.count_file(path, outcome, reason)
            for record in records:
                tally.count_runs(record.status)
                yield record


def _read_batch(observer: Observer, batch: Sequence[Entry]) -> bytes:
    found = zip((printable(entry.path) for entry in batch), observer.observe(batch), strict=True)
    return msgspec.msgpack.encode([(path, seen.outcome, seen.reason, seen.observations) for path, seen in found])
