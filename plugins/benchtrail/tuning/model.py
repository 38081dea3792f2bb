"""An ONNX model file, whose tuning results are read and replaced without loading its graph."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from benchtrail.errors import BenchtrailError, UnreadableError
from benchtrail.files import AnyPath
from benchtrail.tuning import wire

KEY = "tuning_results"
MAX_BYTES = 2**31 - 1  # protobuf parses nothing larger
CHUNK_BYTES = 1 << 20

# Fields of ModelProto. Reading results needs no more of onnx, which takes longer to import than that takes.
_GRAPH, _METADATA = 7, 14


class Model:
    def __init__(self, path: AnyPath, file: IO[bytes]) -> None:
        self.path, self._file = path, file
        head = file.read(24)
        if head[4:8] == b"ORTM":
            raise UnreadableError(f"{path} is in ORT format: use the .onnx file that it was converted from")
        if head.startswith(b"version https://git-lfs"):
            raise UnreadableError(f"{path} is a Git LFS pointer, not the model: run `git lfs pull`")
        self._size = file.seek(0, os.SEEK_END)
        with self._naming_faults():
            sized = [field for field in wire.fields(file, 0, self._size) if field.is_sized]
            if not any(field.number == _GRAPH for field in sized):
                raise UnreadableError("it has no graph" if self._size else "it is empty")
            metadata = [field for field in sized if field.number == _METADATA]
            entries = {field: wire.key_and_value(file, field) for field in metadata}
        self._held = {field: value for field, (key, value) in entries.items() if key == KEY}

    @property
    def has_results(self) -> bool:
        return bool(self._held)

    def results_text(self) -> str:
        """Return what the runtime would read, which of a repeated key is the last."""
        if not self._held:
            raise BenchtrailError(f"{self.path} has no tuning results embedded")
        *_, text = self._held.values()
        if isinstance(text, bytes):
            raise UnreadableError(f"{self.path}: its tuning results are not UTF-8 text")
        return text.removeprefix("\ufeff")

    def data_files(self) -> list[str]:
        """Return the files that hold its external data, as paths from its own folder."""
        from onnx import ModelProto

        with self._naming_faults():
            names = set(wire.external_locations(self._file, 0, self._size, ModelProto.DESCRIPTOR))
        for name in names:
            if isinstance(name, bytes) or not self._is_inside(name):
                raise UnreadableError(f"{self.path}: its external data {name!r} is not inside the model's folder")
        return sorted({os.path.normpath(str(name)) for name in names})

    def spliced(self, results: bytes) -> Iterator[bytes]:
        """Return the model in pieces, with these results in the place of any it holds. Refuses before the first."""
        from onnx import ModelProto, StringStringEntryProto

        entry = ModelProto(metadata_props=[StringStringEntryProto(key=KEY, value=results.decode())]).SerializeToString()
        size = self._size + len(entry) - sum(field.end - field.start for field in self._held)
        if size > MAX_BYTES:
            raise BenchtrailError(
                f"{self.path} would grow to {size:,} bytes, and a model of 2 GiB or more does not load:"
                " save it with its weights as external data first"
            )
        return self._pieces(entry)

    def _pieces(self, entry: bytes) -> Iterator[bytes]:
        starts = [0, *(field.end for field in self._held)]
        ends = [*(field.start for field in self._held), self._size]
        for position, end in zip(starts, ends, strict=True):
            self._file.seek(position)
            while position < end:
                if not (chunk := self._file.read(min(CHUNK_BYTES, end - position))):
                    raise UnreadableError(f"{self.path} shrank to {position:,} bytes while it was read")
                position += len(chunk)
                yield chunk
        yield entry

    def _is_inside(self, name: str) -> bool:
        """A model must not be able to have just any file copied to the output."""
        if not name or name.startswith("/") or ".." in name.split("/") or "://" in name or "\0" in name:
            return False
        if not isinstance(self.path, Path):
            return True
        # In a Hugging Face cache the model and its data are both links, into one folder of blobs.
        folders = (os.path.realpath(self.path.parent), os.path.dirname(os.path.realpath(self.path)))
        return any(map(Path(os.path.realpath(self.path.parent / name)).is_relative_to, folders))

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            raise UnreadableError(f"{self.path} is not a whole ONNX model: {error}") from None


@contextmanager
def open_input(path: AnyPath) -> Iterator[IO[bytes]]:
    """Open a file that the user named. These failures are bad input, which a task must not retry."""
    try:
        file = path.open("rb")
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise UnreadableError(f"cannot read {path}: {error.strerror or 'it does not exist'}") from None
    with file:
        yield file


@contextmanager
def open_model(path: AnyPath) -> Iterator[Model]:
    with open_input(path) as file:
        yield Model(path, file)


def files_of(path: AnyPath) -> list[str]:
    """Return the names of a model and of its external data. One in ORT format has none."""
    if path.suffix == ".ort":
        return [path.name]
    with open_model(path) as model:
        return [path.name, *model.data_files()]


def signature(path: AnyPath) -> str:
    """Return a text that changes whenever the model or its external data may have, without reading the weights."""
    files = (path.parent / name for name in files_of(path))
    return " ".join(_stamp(file) for file in files if file.exists())


def _stamp(path: AnyPath) -> str:
    if not isinstance(path, Path):
        return str(path.fs.ukey(path.path))
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
