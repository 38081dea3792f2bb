"""Runs the trials of one experiment, and keeps them.

An experiment is a small store of its own, in `experiments/` of the main one. Nothing that reads the history looks
there, and any command can be pointed at it.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import TypedDict

import msgspec

from benchtrail.errors import BenchtrailError, refuse_unknown_options
from benchtrail.experiments.process import TIME_LIMIT, checked_command
from benchtrail.experiments.revisions import GIT_PLACES, Repository
from benchtrail.experiments.running import current_commit, run_in
from benchtrail.files import Location
from benchtrail.ingest.sidecars import Sidecar
from benchtrail.model.metrics import known_metric, worse_sign
from benchtrail.model.record import Record, make_id
from benchtrail.model.series import SeriesKey, series_key
from benchtrail.model.text import counted
from benchtrail.store import Store
from benchtrail.store.folder import Folder, name_at
from benchtrail.store.lines import read_file

CANNOT_BUILD = 125
_RESUMED_WITHIN = timedelta(days=1)  # After that, a machine or a tag may no longer be what it was.


class TrialOptions(TypedDict, total=False):
    time_limit: str | timedelta  # of each run
    mappings: Sequence[Location]
    variables: Mapping[str, str]  # added to the command's environment
    resume_key: str  # Only an experiment with the same key is resumed. Default: the commit of the current folder.
    fresh: bool  # Resume nothing.
    progress: Callable[[str], object]  # gets a line for each trial


@dataclass
class Trial:
    """One run of the command. Its records hold all that is known of it."""

    records: list[Record]

    @property
    def at(self) -> int:
        """The place of its revision in the row."""
        return int(self.records[0].context["trial_position"])

    @property
    def exit_status(self) -> int:
        return int(self.records[0].context["exit_status"])

    @property
    def results(self) -> list[Record]:
        """What a command that died has measured is not to be trusted."""
        return [] if self.exit_status else [record for record in self.records if record.status == "complete"]

    @property
    def error(self) -> str | None:
        if self.exit_status == CANNOT_BUILD:
            return "cannot be built"
        return next((record.error for record in self.records if record.status != "complete"), None)

    def figure(self, series: SeriesKey, metric: str) -> float | None:
        """Repeats within a trial share its luck, so they count as one."""
        own = (run for run in self.results if series_key(run.benchmark, run.dimensions) == series)
        values = [run.metrics[metric] for run in own if metric in run.metrics]
        return median(values) if values else None


class Experiment:
    def __init__(
        self,
        store: Store,
        command: Sequence[str],
        revisions: Sequence[str],
        clone: Repository | None,
        folder: Path,
        options: TrialOptions,
    ) -> None:
        self.store, self.revisions = store, revisions
        self._command, self._clone, self._folder, self._options = command, clone, folder, options
        files = store.record_files
        self.trials = [
            Trial(list(read_file(content, Record, files.path / name)))
            for name, content in files.read(store.whole_listing().records).items()
        ]
        if self.trials:
            self.say(f"Resuming after {counted(len(self.trials), 'run')}.")

    def say(self, line: str) -> None:
        if progress := self._options.get("progress"):
            progress(line)

    def of(self, at: int) -> list[Trial]:
        return [trial for trial in self.trials if trial.at == at]

    def name(self, at: int) -> str:
        return self.revisions[at][:12] if self._clone else self.revisions[at]

    def run(self, at: int) -> Trial:
        """Run a revision. The trial is stored before it is returned."""
        revision, number = self.revisions[at], len(self.trials) + 1
        if self._clone:
            self._clone.check_out(revision)
        # Without the store's address, a script that ingests cannot put a trial into the history.
        withheld = ("BENCHTRAIL_STORE", *GIT_PLACES)
        environment = {key: value for key, value in os.environ.items() if key not in withheld}
        environment |= {**self._options.get("variables", {}), "BENCHTRAIL_REVISION": revision}
        ran = run_in(
            self._folder,  # always the same, since a benchmark may state it as a setting
            self._command,
            Sidecar(),
            environment,
            self._clone.path if self._clone else None,
            self._options.get("time_limit", TIME_LIMIT),
            self._options.get("mappings", ()),
        )
        shutil.rmtree(self._folder)
        marks = {"experiment": self.store.path.name, "revision": revision, "trial": number, "trial_position": at}
        for record in ran.records:
            # Two trials may print the very same report.
            record.id = make_id(f"{self.store.path.name} {number} {record.id}".encode())
            record.context |= {key: str(value) for key, value in marks.items()} | {"exit_status": str(ran.exit_status)}
            record.error = record.error if record.status == "complete" else ran.error
        self.store.add(ran.records)
        self.trials.append(trial := Trial(ran.records))
        return trial

    def require_built(self, at: int, role: str) -> None:
        if any(trial.exit_status == CANNOT_BUILD for trial in self.of(at)):
            raise BenchtrailError(f"{role} {self.name(at)} cannot be built: the command exited with {CANNOT_BUILD}")

    def require_results(self, at: int, role: str) -> None:
        """Refuse to go on where the revision that should work does not. It gets a second try."""
        self.require_built(at, role)
        if len(own := self.of(at)) > 1 and not any(trial.results for trial in own):
            raise BenchtrailError(f"{role} {self.name(at)} gave no result in {len(own)} runs: {own[-1].error}")


@contextmanager
def experiment(
    kind: str,
    command: Sequence[str],
    revisions: Sequence[str],
    repository: Repository | None,
    store: "Location | Store | None",
    options: TrialOptions,
) -> Iterator[Experiment]:
    """Resume the same experiment if it was interrupted. After a verdict or a refusal, the next call starts anew."""
    refuse_unknown_options(options, TrialOptions)
    command = checked_command(command)
    # A name such as HEAD means other code after the next push.
    key = options.get("resume_key") or (None if repository else current_commit())
    identity = make_id(msgspec.json.encode([kind, command, revisions, options.get("variables"), key], order="sorted"))
    with TemporaryDirectory(prefix="benchtrail-", ignore_cleanup_errors=True) as temporary:
        folder = Store.of(store or temporary).path / "experiments"
        unfinished = Folder(folder / "unfinished", f".{identity[:12]}")
        now = datetime.now(UTC)
        cutoff = name_at(now if options.get("fresh") else now - _RESUMED_WITHIN)
        # Names start with a time: that of the experiment's start, and that of each trial.
        earlier = [one for one in unfinished.names() if max([one, *Store(folder / one).record_files.names()]) > cutoff]
        name = earlier[-1] if earlier else name_at(now) + unfinished.suffix
        unfinished.touch([name])
        clone = repository.clone(Path(temporary, "checkout")) if repository else None
        try:
            yield Experiment(Store(folder / name), command, revisions, clone, Path(temporary, "trial"), options)
        except BenchtrailError:
            unfinished.remove(unfinished.names())
            raise
        unfinished.remove(unfinished.names())


def judged_metric(name: str) -> str:
    if not worse_sign(known_metric(name)):
        raise BenchtrailError(f"{name} has no better direction, so no revision can be worse in it")
    return name
