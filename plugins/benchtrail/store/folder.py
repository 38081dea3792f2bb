"""One folder of a store, local or remote: files that are published whole under names that never repeat."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar
from zlib import crc32

import msgspec

from benchtrail.files import AnyPath, publishing, remote_errors

Value = TypeVar("Value")

_REMOTE_THREADS = 16


def new_name(suffix: str) -> str:
    """Names sort by time, which decides who stored a run first."""
    return f"{name_at(datetime.now(UTC))}-{os.urandom(6).hex()}{suffix}"


def name_at(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%dT%H%M%S.%fZ}"


def checksum(chunks: Iterable[bytes]) -> str:
    total = 0
    for chunk in chunks:
        total = crc32(chunk, total)
    return f"crc{total:08x}"


def matches_its_name(content: bytes, name: str) -> bool:
    """A file that was named by hand has no checksum to differ from."""
    stated = re.search(r"-(crc[0-9a-f]{8})\.", name)
    return not stated or stated[1] == checksum([content])


class Folder:
    """Remote files are reached one by one: fsspec's calls for many take `[` in a path for a pattern."""

    def __init__(self, path: AnyPath, suffix: str) -> None:
        self.path, self.suffix = path, suffix

    def names(self) -> list[str]:
        try:
            if isinstance(self.path, Path):
                names = os.listdir(self.path)
            else:
                with remote_errors(self.path):
                    self.path.fs.invalidate_cache()
                    names = [name.rpartition("/")[2] for name in self.path.fs.ls(self.path.path, detail=False)]
        except FileNotFoundError:
            return []
        return sorted(name for name in names if name.endswith(self.suffix) and not name.startswith("."))

    def publish(self, content: bytes) -> str:
        name = new_name(f"-{checksum([content])}{self.suffix}")
        with publishing(self.path / name) as draft:
            draft.write_bytes(content)
        return name

    def touch(self, names: Sequence[str]) -> None:
        if names and isinstance(self.path, Path):
            self.path.mkdir(parents=True, exist_ok=True)
        self._each(lambda name: (self.path / name).write_bytes(b""), names)

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        """Return the content of each file that still exists."""
        return self._each(lambda name: (self.path / name).read_bytes(), names)

    def read_derived(self, names: Sequence[str], kind: type[Value]) -> dict[str, Value]:
        """Return those JSON files that are whole. What is derived can be done without."""
        found = {}
        for name, content in self.read(names).items():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                if matches_its_name(content, name):
                    found[name] = msgspec.json.decode(content, type=kind)
        return found

    def local_paths(self, names: Sequence[str], downloads: Callable[[], Path]) -> list[str]:
        """Return files that DuckDB can open: the files themselves, or copies."""
        if isinstance(path := self.path, Path):
            folder = os.path.abspath(path)
        else:
            folder = str(downloads())
            missing = [name for name in names if not os.path.exists(f"{folder}/{name}")]
            self._each(lambda name: path.fs.get_file((path / name).path, f"{folder}/{name}"), missing)
        return [f"{folder}/{name}" for name in names]

    def remove(self, names: Iterable[str]) -> None:
        if isinstance(path := self.path, Path):
            self._each(lambda name: os.unlink(path / name), list(names))
        else:
            self._each(lambda name: path.fs.rm_file((path / name).path), list(names))

    def _each(self, work: Callable[[str], Value], names: Sequence[str]) -> dict[str, Value]:
        """Return the result for each name, less those of files that have gone."""
        results = {}

        def attempt(name: str) -> None:
            with suppress(FileNotFoundError):
                results[name] = work(name)

        if isinstance(self.path, Path):
            list(map(attempt, names))
        else:
            from concurrent.futures import ThreadPoolExecutor

            with remote_errors(self.path), ThreadPoolExecutor(_REMOTE_THREADS) as pool:
                list(pool.map(attempt, names))
        return {name: results[name] for name in names if name in results}
