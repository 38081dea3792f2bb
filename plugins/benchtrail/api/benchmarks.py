"""The calls that read or change one store."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias, Unpack

from msgspec.structs import replace

from benchtrail.api.scanning import ScanOptions, Source, manual_ingest_id, scan_into
from benchtrail.errors import BenchtrailError, NothingToCheckError
from benchtrail.files import Location
from benchtrail.model.labels import Labels, parse_labels
from benchtrail.model.record import Record
from benchtrail.model.selection import Selection, Where
from benchtrail.model.workloads import model_aliases
from benchtrail.store import Decision, Store

if TYPE_CHECKING:
    import pandas
    from sqlalchemy import Engine

    from benchtrail.analysis.best import Ranking
    from benchtrail.analysis.compare import Comparison
    from benchtrail.analysis.summary import Summary
    from benchtrail.api.details import Details
    from benchtrail.exports import Written
    from benchtrail.gate.decisions import Chosen
    from benchtrail.gate.findings import Check, Finding, Incident, SeriesVerdict
    from benchtrail.ingest.pipeline import Progress
    from benchtrail.ingest.tally import Tally
    from benchtrail.store.history import History
    from benchtrail.store.verify import Verification
    from benchtrail.warehouse.loading import Loaded

Texts: TypeAlias = str | Iterable[str] | None  # a list, or text with one item a line or parted by commas


class Benchmarks:
    """The history in one store. `where` is always a selection, as in `"gpu=H100, tp>=4, since=30d"`.

    :param store: A folder or an fsspec URL.
    :param history: An open history to answer from. By default each call sees the store as it is then.
    """

    def __init__(self, store: "Location | Store", history: "History | None" = None) -> None:
        self.store, self._pinned = Store.of(store), history

    def ingest(
        self,
        scratch: Source,
        *,
        reread: bool = False,
        relabel: bool = True,
        ingest_id: str | None = None,
        dag_id: str | None = None,
        progress: "Progress | None" = None,
        **options: Unpack[ScanOptions],
    ) -> "Tally":
        """Add the runs of a file or folder that the store lacks, and account for every file.

        :param relabel: Give the labels of a reread to the stored runs too, in a decision.
        """
        return scan_into(
            self.store,
            scratch,
            options,
            reread=reread,
            relabel_as=(lambda: _user(None)) if relabel else None,
            ingest_id=ingest_id or manual_ingest_id(),
            dag_id=dag_id,
            progress=progress,
        )

    def records(self, where: Where = None) -> Iterator[Record]:
        """Stream the selected runs, oldest first."""
        with self._history() as history:
            yield from history.records(_selected(history, where))

    def to_pandas(self, where: Where = None) -> "pandas.DataFrame":
        """Return one row a run, oldest first, with a typed column for each dimension, context key and metric."""
        from benchtrail.store.frame import to_pandas

        with self._history() as history:
            return to_pandas(history, _selected(history, where))

    def export(self, target: "Location | BinaryIO", format: str = "jsonl", where: Where = None) -> "Written":
        """Write the selected runs to an open file, or to one that appears whole or not at all."""
        from benchtrail.exports import export

        with self._history() as history:
            written = export(history.records(selection := _selected(history, where)), format, target)
            is_empty = not (written.records or written.left_out or selection.is_everything)
            return written._replace(hint=history.why_empty(selection)) if is_empty else written

    def load_warehouse(
        self,
        database: "str | Engine",
        where: Where = None,
        *,
        schema: str | None = None,
        prefix: str = "benchtrail_",
        limits: Texts = None,
        min_change: str = "1%",
    ) -> "Loaded":
        """Make tables of runs, metrics and incidents equal to a selection. `database` is SQLAlchemy's URL or engine."""
        from benchtrail.warehouse.loading import load
        from benchtrail.warehouse.tables import Tables

        tables = Tables.named(prefix, schema)
        with self._history() as history:
            selection = _selected(history, where)
            try:
                incidents = self._at(history).check(selection, limits=limits, min_change=min_change).incidents
            except NothingToCheckError:
                incidents = []
            return load(history, selection, incidents, database, tables)

    def check(self, where: Where = None, *, limits: Texts = None, min_change: str = "1%") -> "Check":
        """Say what got slower, failed or fell silent. The gate is red if the result has `incidents`."""
        from benchtrail.gate.check import check_history
        from benchtrail.gate.verdicts import Rules

        rules = Rules.parse(limits, min_change)
        with self._history() as history:
            return check_history(history, _selected(history, where), rules)

    def incident(self, id_: str, where: Where = None, *, limits: Texts = None, min_change: str = "1%") -> "Incident":
        """Return an open incident of the gate with these options, by the first characters of its id."""
        return self.check(where, limits=limits, min_change=min_change).require_incident(id_)

    def show(self, id_: str, *, limits: Texts = None, min_change: str = "1%") -> "Details":
        """Return the run, series or open incident whose id starts so."""
        from benchtrail.api.details import details_of

        with self._history() as history:
            pinned = self._at(history)
            return details_of(history, id_, lambda: pinned.check(limits=limits, min_change=min_change))

    def compare(
        self,
        baseline: Where,
        candidate: Where,
        where: Where = None,
        *,
        threshold: Texts = None,
        allow_missing: bool = False,
        metrics: Sequence[str] = (),
        on: Sequence[str] = (),
        ignore: Sequence[str] = (),
        tolerance: str | None = None,
        same_model: Texts = None,
    ) -> "Comparison":
        """Compare two selections on the workloads that both ran. With a threshold, the result has a verdict."""
        from benchtrail.analysis.compare import LENGTH_TOLERANCE, compare
        from benchtrail.analysis.limits import parse_percent
        from benchtrail.analysis.thresholds import Thresholds, judged

        thresholds = None if threshold is None else Thresholds.parse(threshold)
        with self._history() as history:
            old, new = (Selection.parse(where).narrowed(Selection.parse(side)) for side in (baseline, candidate))
            result = compare(
                _runs_of("the baseline", history, old, against=new),
                _runs_of("the candidate", history, new, against=old),
                metrics=metrics,
                also=list(thresholds.by_metric) if thresholds else (),
                on=on,
                ignore=ignore,
                tolerance=parse_percent(tolerance) if tolerance else LENGTH_TOLERANCE,
                aliases=_aliases(same_model),
            )
        return judged(result, thresholds, allow_missing) if thresholds else result

    def compare_each(
        self, key: str, baseline: Where, candidate: Where = None, where: Where = None, **options: Any
    ) -> "dict[str, Comparison]":
        """Compare one baseline with a candidate for each value of a key. The options are those of `compare`."""
        with self._history() as history:
            sides, pinned = history.candidates(key, baseline, candidate, where), self._at(history)
            return {value: pinned.compare(baseline, side, where, **options) for value, side in sides.items()}

    def best(
        self,
        where: Where = None,
        *,
        limits: Texts = None,
        prices: Texts = None,
        demand: float | str | None = None,
        headroom: str | None = None,
        on: Sequence[str] = (),
        ignore: Sequence[str] = (),
        tolerance: str | None = None,
        same_model: Texts = None,
    ) -> "list[Ranking]":
        """Rank the configurations of each workload by cost, or by throughput a GPU. One that is failing never wins."""
        from benchtrail.analysis.best import LENGTH_TOLERANCE, best
        from benchtrail.analysis.costs import Costing
        from benchtrail.analysis.limits import parse_limits, parse_percent

        bounds, allowed = parse_limits(limits), parse_percent(tolerance) if tolerance else LENGTH_TOLERANCE
        costing = Costing.parse(prices or os.environ.get("BENCHTRAIL_PRICES"), demand, headroom)
        with self._history() as history:
            runs = _runs_of("the ranking", history, Selection.parse(where))
            return best(
                runs, bounds, on=on, ignore=ignore, tolerance=allowed, aliases=_aliases(same_model), costing=costing
            )

    def summary(
        self, where: Where = None, *, by: Sequence[str] = (), period: str | None = None, metrics: Sequence[str] = ()
    ) -> "Iterator[Summary]":
        """Sum up runs by period, and by series or by any keys."""
        from benchtrail.analysis.summary import summarize

        keys = [key.strip() for listed in by for key in listed.split(",")]
        with self._history() as history:
            yield from summarize(history.by_owner(_selected(history, where)), keys, period, metrics)

    def accept(
        self,
        ids: Sequence[str] = (),
        where: Where = None,
        *,
        reason: str,
        user: str | None = None,
        kind: str | None = None,
        limits: Texts = None,
        min_change: str = "1%",
    ) -> "tuple[list[tuple[SeriesVerdict, Finding]], list[Decision]]":
        """Close the findings of incidents or series, by id, or all of a selection. Return them and the decisions."""
        from benchtrail.gate.decisions import accept, choose_findings

        if not ids and not Selection.parse(where).where:
            raise BenchtrailError("say which findings: give the id of an incident or a series, or --where")
        chosen = choose_findings(self.check(where, limits=limits, min_change=min_change), ids, kind)
        return chosen, accept(self.store, chosen, reason=reason, user=_user(user))

    def exclude(
        self,
        ids: Sequence[str] = (),
        where: Where = None,
        *,
        reason: str,
        user: str | None = None,
        dry_run: bool = False,
    ) -> "Chosen":
        """Leave runs out of every check, statistic and export. Nothing is deleted."""
        from benchtrail.gate.decisions import choose_runs

        with self._history() as history:
            chosen = choose_runs(history, ids, _selected(history, where))
        if dry_run:
            return chosen
        return chosen._replace(decision=self.store.decide("exclude", chosen.ids, reason=reason, user=_user(user)))

    def relabel(
        self,
        ids: Sequence[str] = (),
        where: Where = None,
        *,
        labels: Labels = None,
        remove: Sequence[str] = (),
        reason: str,
        user: str | None = None,
        dry_run: bool = False,
    ) -> "Chosen":
        """Set or remove labels of stored runs, to join series or to part them."""
        from benchtrail.gate.decisions import choose_runs, label_changes

        changes = label_changes(parse_labels(labels), remove)
        with self._history() as history:
            # Excluded runs move with the others, so that they return to the right series.
            selection = replace(_selected(history, where), with_excluded=True)
            chosen = choose_runs(history, ids, selection)
            for key in remove:
                if not history.stated(key, selection.having("id", *(f"{start}*" for start in ids))):
                    raise BenchtrailError(f"none of these runs has a label {key!r}")
        if dry_run:
            return chosen
        decision = self.store.decide("relabel", chosen.ids, labels=changes, reason=reason, user=_user(user))
        return chosen._replace(decision=decision)

    def decisions(self) -> list[Decision]:
        """Return the decisions in force, oldest first."""
        self.store.require()
        return self.store.decisions()

    def undo(self, ids: Sequence[str], *, reason: str = "taken back", user: str | None = None) -> list[Decision]:
        from benchtrail.gate.decisions import undo

        return undo(self.store, ids, reason=reason, user=_user(user))

    def verify(self, accept_loss: bool = False) -> "Verification":
        """Name each damaged or missing file. If there is none, rebuild what is derived."""
        from benchtrail.store.verify import verify

        return verify(self.store, accept_loss)

    def _at(self, history: "History") -> "Benchmarks":
        return Benchmarks(self.store, history)

    def _history(self) -> "AbstractContextManager[History]":
        return nullcontext(self._pinned) if self._pinned else self.store.history()


def _selected(history: "History", where: Where) -> Selection:
    return history.checked(Selection.parse(where))


def _runs_of(whom: str, history: "History", selection: Selection, against: Selection | None = None) -> Iterator[Record]:
    runs = history.attributed(history.checked(selection), against)
    if not (first := next(runs, None)):
        raise BenchtrailError(f"{whom} selects no runs: {history.why_empty(selection)}")
    yield first
    yield from runs


def _aliases(same_model: Texts) -> dict[str, str]:
    return model_aliases(same_model or os.environ.get("BENCHTRAIL_SAME_MODEL"))


def _user(given: str | None) -> str:
    from getpass import getuser

    try:
        return given or os.environ.get("BENCHTRAIL_USER") or getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        raise BenchtrailError("you have no login name: give --user") from None
