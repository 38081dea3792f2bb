"""One folder of a store, local or remote: files that are published whole under names that never repeat."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zlib import crc32

from benchtrail.files import AnyPath, publishing, reaching


def new_name(suffix: str) -> str:
    """Names sort by time, which decides who stored a run first."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{os.urandom(6).hex()}{suffix}"


def checksum(content: bytes) -> str:
    return f"crc{crc32(content):08x}"


class Folder:
    def __init__(self, path: AnyPath, suffix: str) -> None:
        self.path, self.suffix = path, suffix

    def names(self) -> list[str]:
        try:
            if isinstance(self.path, Path):
                names = os.listdir(self.path)
            else:
                with reaching(self.path):
                    self.path.fs.invalidate_cache()
                    names = [name.rpartition("/")[2] for name in self.path.fs.ls(self.path.path, detail=False)]
        except FileNotFoundError:
            return []
        return sorted(name for name in names if name.endswith(self.suffix) and not name.startswith("."))

    def publish(self, content: bytes, name: str | None = None) -> str:
        name = name or new_name(f"-{checksum(content)}{self.suffix}")
        with publishing(self.path / name) as draft:
            draft.write_bytes(content)
        return name

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        """Return the content of each file that still exists."""
        if isinstance(self.path, Path):
            found = {}
            for name in names:
                with suppress(FileNotFoundError):
                    found[name] = (self.path / name).read_bytes()
            return found
        paths = [(self.path / name).path for name in names]
        with reaching(self.path):
            contents = self.path.fs.cat(paths, on_error="return") if paths else {}
            for content in contents.values():
                if isinstance(content, Exception) and not isinstance(content, FileNotFoundError):
                    raise content
        return {path.rpartition("/")[2]: data for path, data in contents.items() if isinstance(data, bytes)}

    def local_paths(self, names: Sequence[str], downloads: Path) -> list[str]:
        """Return files that DuckDB can open: the files themselves, or copies fetched side by side."""
        if isinstance(self.path, Path):
            folder = os.path.abspath(self.path)
            return [f"{folder}/{name}" for name in names]
        copies = [str(downloads / name) for name in names]
        missing = [name for name in names if not (downloads / name).exists()]
        if missing:
            with reaching(self.path):
                self.path.fs.get([(self.path / name).path for name in missing], [str(downloads / n) for n in missing])
        return copies

    def remove(self, names: Iterable[str]) -> None:
        with reaching(self.path):
            for name in names:
                (self.path / name).unlink(missing_ok=True)
