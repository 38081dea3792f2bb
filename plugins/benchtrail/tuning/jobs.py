"""Finds the tuning results in a scratch directory, the models that they go with, and which of these jobs are due."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

import msgspec

from benchtrail.errors import BenchtrailError
from benchtrail.files import AnyPath, publishing, safe_join
from benchtrail.model.naming import UNNAMED
from benchtrail.model.record import make_id
from benchtrail.scratch import Entry, Scratch
from benchtrail.tuning import tunableop
from benchtrail.tuning.model import signature

_HEAD_BYTES = 16384
_ORT_RESULTS = re.compile(
    r'"validators"\s*:\s*\{[^}]*"ORT_|"ep"\s*:\s*"\w+ExecutionProvider"\s*,\s*"(?:results|validators)"\s*:\s*\{'
)


class Job(msgspec.Struct):
    """Results to merge, and perhaps a model for them. Paths are relative to the scratch root."""

    name: str  # the model's path without `.onnx`, or else the results' folder
    product: str  # the name of the file that it makes
    inputs: list[Entry]
    model: str | None = None

    def touches(self, folder: str) -> bool:
        paths = [self.model or self.name, *(entry.path for entry in self.inputs)]
        return any(PurePosixPath(path).is_relative_to(folder) for path in paths)

    def fingerprint(self, root: AnyPath, settings: object) -> str:
        try:
            model = self.model and signature(root / self.model)
        except BenchtrailError as error:
            model = str(error)  # The job itself reports it, and the others go on.
        inputs = [(entry.path, entry.signature) for entry in self.inputs]
        return make_id(msgspec.json.encode([str(root), model, inputs, settings], order="sorted"))


class Receipts:
    """Notes beside each job's product of what it was made from, so that an unchanged job is skipped."""

    def __init__(self, folder: AnyPath) -> None:
        self._folder = folder

    def start(
        self, jobs: Iterable[Job], root: AnyPath, settings: object, redo: bool = False, policy: str | None = None
    ) -> list[dict[str, object]]:
        """Return the arguments of each job that is due: `name`, `inputs`, perhaps `model`, and its `receipt`.

        :param policy: If given, jobs have one too. Empty text is each job's last, and `default` is none.
        """
        due: list[dict[str, object]] = []
        for job in jobs:
            receipt, last = self._receipt(job.name, job.product), self._last_policy(job.name, job.product)
            chosen = "" if policy in (None, "default") else policy or (last.read_text() if last.exists() else "")
            fingerprint = job.fingerprint(root, [settings, chosen])
            is_made = receipt.with_name(job.product).exists() and receipt.exists()
            if not redo and is_made and receipt.read_text() == fingerprint:
                continue
            receipt.unlink(missing_ok=True)  # A job that stops half-way has done neither the old work nor the new.
            model = {"model": str((root / job.model).absolute())} if job.model else {}
            inputs = [str((root / entry.path).absolute()) for entry in job.inputs]
            due.append({"name": job.name, "inputs": inputs, "receipt": [job.name, job.product, fingerprint, chosen]})
            due[-1] |= model if policy is None else model | {"policy": chosen}
        return due

    def finish(self, name: str, product: str, fingerprint: str, policy: str = "") -> None:
        with publishing(self._last_policy(name, product)) as draft:
            draft.write_text(policy)
        with publishing(self._receipt(name, product)) as draft:
            draft.write_text(fingerprint)

    def _last_policy(self, name: str, product: str) -> AnyPath:
        """Apart from the receipt, since it must outlast a job that fails."""
        return self._receipt(name, product).with_suffix(".policy")

    def _receipt(self, name: str, product: str) -> AnyPath:
        return safe_join(self._folder, name) / f".{product}.done"


class Survey:
    """Results go with the models in the nearest folder, their own or one above, that has any in or below it."""

    def __init__(self, scratch: Scratch) -> None:
        self._root = scratch.root
        self.notes: list[str] = []
        self.models: list[str] = []
        self.ort_files: list[Entry] = []
        self.tunableop_files: list[Entry] = []
        for entry in scratch.entries():
            suffix = PurePosixPath(entry.path).suffix.lower()
            if suffix == ".onnx" and entry.skipped in (None, "binary file") and not entry.problem:
                self.models.append(entry.path)
            elif entry.problem or (entry.skipped and suffix in (".onnx", ".json", ".csv")):
                self.notes.append(f"Passed over {entry.path}: {entry.problem or entry.skipped}")
            elif suffix in (".json", ".csv"):
                self._sort(scratch, entry, suffix)

    def jobs(self, with_model: bool, subfolder: str | None = None) -> list[Job]:
        """Return the jobs that have a file in a sub-folder. They keep their files from other folders."""
        if not (folder := safe_join(self._root, subfolder)).exists():
            raise BenchtrailError(f"cannot read {folder}: it does not exist")
        found = self.jobs_with_model() if with_model else self.jobs_without_model()
        return [job for job in found if job.touches(subfolder or "")]

    def jobs_with_model(self) -> Iterator[Job]:
        below: dict[PurePosixPath, list[str]] = {}
        for model in self.models:
            for folder in PurePosixPath(model).parents:
                below.setdefault(folder, []).append(model)
        inputs: dict[str, list[Entry]] = {model: [] for model in self.models}
        for entry in self.ort_files:
            for model in next((below[folder] for folder in PurePosixPath(entry.path).parents if folder in below), ()):
                inputs[model].append(entry)
        for model, entries in inputs.items():
            if entries:
                yield Job(model[: -len(".onnx")], PurePosixPath(model).name, entries, model)
            else:
                self.notes.append(f"No tuning results go with {model}")

    def jobs_without_model(self) -> Iterator[Job]:
        kinds = {"merged.csv": self.tunableop_files, "merged.json": [] if self.models else self.ort_files}
        for product, entries in kinds.items():
            folders: dict[str, list[Entry]] = {}
            for entry in entries:
                folders.setdefault(entry.path.rpartition("/")[0] or UNNAMED, []).append(entry)
            yield from (Job(folder, product, inputs) for folder, inputs in folders.items())

    def _sort(self, scratch: Scratch, entry: Entry, suffix: str) -> None:
        try:
            with scratch.open(entry.path) as file:
                # Without its NULs a UTF-16 file is found too, and then refused by name instead of missed.
                head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
        except OSError as error:
            self.notes.append(f"Passed over {entry.path}: {error.strerror or error}")
            return
        if suffix == ".json" and _ORT_RESULTS.search(head):
            self.ort_files.append(entry)
        elif suffix == ".csv" and tunableop.recognise(head):
            self.tunableop_files.append(entry)
