"""The options of a scan, and the calls that read files with no store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypedDict, Unpack

from benchtrail.errors import UnreadableError, refuse_unknown_options
from benchtrail.files import Location
from benchtrail.model.labels import Labels
from benchtrail.model.naming import Naming
from benchtrail.model.record import Record
from benchtrail.model.selection import NOT_COMPLETE, Selection
from benchtrail.model.series import series_title
from benchtrail.model.text import natural
from benchtrail.scratch import Scratch
from benchtrail.store import Store

if TYPE_CHECKING:
    from benchtrail.ingest.tally import Tally
    from benchtrail.store.history import History

Source: TypeAlias = "Location | Scratch"


class ScanOptions(TypedDict, total=False):
    root: "Location | None"  # Series are named by their path below this folder. Default: the one that is scanned.
    pattern: str | None  # Read only files that match, such as `*.log`.
    path_patterns: Iterable[str]
    labels: Labels
    context: Labels  # labels that are context, whatever their keys
    mappings: Sequence[Location]
    timezone: str  # of times that state none
    processes: int  # to read files in. More than one are forked.


class Preview(NamedTuple):
    """What an ingest into an empty store comes to."""

    tally: "Tally"
    history: "History"

    def records(self) -> Iterator[Record]:
        """Stream the runs in file order."""
        from benchtrail.store.history import AS_READ

        return self.history.records(order=AS_READ)

    def series(self) -> list[tuple[str, int, str]]:
        """Return the title of each series, its number of runs, and its first file."""
        found: dict[str, tuple[int, str]] = {}
        complete = self.history.counts(Selection.parse("status=complete"))
        counts = [(one.benchmark, one.dimensions, count, path) for one, _, count, path in complete]
        counts += [(run.benchmark, run.dimensions, 1, run.source.path) for run in self.history.by_owner(NOT_COMPLETE)]
        for benchmark, dimensions, count, path in counts:
            runs, first = found.get(title := series_title(benchmark, dimensions), (0, path))
            found[title] = runs + count, min(first, path)
        return [(title, *found[title]) for title in sorted(found, key=natural)]

    def require_some(self) -> None:
        """Refuse if damage left no run, which would look like a clean result."""
        if self.tally.problems and not self.tally.added:
            raise UnreadableError("; ".join(f"{name!r}: {reason}" for name, reason in self.tally.problems.items()))


@contextmanager
def preview(*sources: Source, **options: Unpack[ScanOptions]) -> Iterator[Preview]:
    """Ingest files or folders into a store that lasts as long as the `with` block."""
    from tempfile import TemporaryDirectory

    from benchtrail.ingest.tally import Tally

    with TemporaryDirectory(prefix="benchtrail-") as folder:
        store = Store(folder)
        tally = Tally.sum([scan_into(store, source, options) for source in sources])
        with store.history() as history:
            yield Preview(tally, history)


def parse(path: Source, **options: Unpack[ScanOptions]) -> list[Record]:
    """Return the runs in a file or folder, in file order, with no store. `preview` also accounts for every file."""
    with preview(path, **options) as found:
        found.require_some()
        return list(found.records())


def scan_into(store: Store, source: Source, options: ScanOptions, **ingest_options: Any) -> "Tally":
    from benchtrail.ingest.pipeline import ingest
    from benchtrail.readers.registry import load_readers

    refuse_unknown_options(options, ScanOptions)
    naming = Naming(
        options.get("path_patterns", ()), options.get("labels"), options.get("timezone", "UTC"), options.get("context")
    )
    if not isinstance(source, Scratch):
        source = Scratch.at(source, options.get("root"), pattern=options.get("pattern"))
    readers = load_readers(options.get("mappings", ()))
    tally = ingest(source, store, naming, readers=readers, processes=options.get("processes", 1), **ingest_options)
    tally.hints += naming.warnings()
    return tally


def manual_ingest_id() -> str:
    """Stands where a DAG run's id would."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
