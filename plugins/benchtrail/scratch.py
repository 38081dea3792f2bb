"""Lists a scratch directory, with a reason for everything in it that will not be opened."""

import os
import stat
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from io import FileIO
from operator import attrgetter
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from msgspec import Struct

from benchtrail.errors import BenchtrailError
from benchtrail.files import Location, RemoteFile, address_of, as_path, remote_errors, safe_join
from benchtrail.model.naming import SIDECAR

if TYPE_CHECKING:
    from upath import UPath

_BINARY_SUFFIXES = (
    ".engine", ".plan", ".trt", ".onnx", ".onnx_data", ".ort", ".safetensors", ".gguf", ".pt", ".pth", ".bin",
    ".npy", ".npz", ".parquet", ".nsys-rep", ".sqlite", ".so", ".png", ".zip", ".tar", ".tar.gz", ".tgz",
)  # fmt: skip
_HIDDEN = "hidden file or folder"

# The paths from the first up to the second, which is left out. None is no bound.
Span = tuple[str | None, str | None]


class Entry(Struct, gc=False):
    path: str  # relative to the root, with slashes
    size: int = 0
    mtime: float = 0
    signature: str = ""  # changes whenever the content may have
    skipped: str | None = None
    problem: str | None = None
    changed: float = 0  # when it came here or was last written, which a copy's `mtime` need not say


class Scratch:
    """A root that series are named from, and the part of it to scan."""

    def __init__(
        self,
        root: Location,
        part: str | None = None,
        pattern: str | None = None,
        never_scan: Iterable[Location] = (),
        span: Span = (None, None),
    ) -> None:
        self.root = as_path(root)
        self.is_local = isinstance(self.root, Path)
        self._start = safe_join(self.root, part)
        self.part = "/".join(name for name in (part or "").split("/") if name not in ("", "."))
        self._pattern = pattern if pattern != "*" else None
        self.address = address_of(self.root)
        self._base = self.address.rstrip("/") + "/"
        self._first, self._end = span
        self._never_scan: set[str] = set()
        for location in never_scan:
            self.never_scan(location)

    @classmethod
    def at(cls, path: Location, root: "Location | None" = None, **options: Any) -> "Scratch":
        """Scan a file or folder. Names start at `root`, by default the folder itself or the file's own."""
        target = as_path(path)
        with remote_errors(target):
            if root is None and target.is_dir():
                return cls(target, **options)
        if isinstance(target, Path) and target.is_symlink():
            target = Path(os.path.realpath(target))  # The user asked for this very file.
        if root is None:
            return cls(target.parent, target.name, **options)
        top, address = address_of(as_path(root)).rstrip("/"), address_of(target)
        if not f"{address}/".startswith(f"{top}/"):
            raise BenchtrailError(f"{path} is not inside the root {root}")
        return cls(root, address[len(top) + 1 :], **options)

    def covers(self, path: str) -> bool:
        """Whether a scan would list this path if it existed."""
        return (not self.part or f"{path}/".startswith(f"{self.part}/")) and self._matches(path)

    def never_scan(self, location: Location) -> None:
        address = address_of(as_path(location))
        if f"{self._base}{self.part}/".startswith(f"{address}/") and f"{address}/".startswith(self._base):
            raise BenchtrailError(f"cannot scan {self._start}: benchtrail writes to {location}")
        self._never_scan.add(address)

    def entries(self) -> list[Entry]:
        try:
            found = self._list_local() if isinstance(self._start, Path) else self._list_remote(self._start)
            if self._pattern or self._first or self._end:
                found = (entry for entry in found if self._matches(entry.path))
            return sorted(found, key=attrgetter("path"))
        except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
            cause = "it does not exist" if isinstance(error, FileNotFoundError) else error.strerror or error
            raise BenchtrailError(f"cannot read {self._start}: {cause}") from error

    def open(self, path: str) -> IO[bytes]:
        if isinstance(self.root, Path):
            # Since it was listed, it may have become a pipe or a link.
            return FileIO(os.open(self._base + path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
        return cast(IO[bytes], RemoteFile(self.root.fs, f"{self.root.path.rstrip('/')}/{path}"))

    def _matches(self, path: str) -> bool:
        if (self._first and path < self._first) or (self._end and path >= self._end):
            return False
        if not self._pattern or path.endswith("/"):  # A folder that cannot be listed may hold anything.
            return True
        folder, _, name = path.rpartition("/")
        if name == SIDECAR:  # It may tell why no file matches.
            return "/" not in self._pattern or fnmatchcase(f"{folder}/", self._pattern.partition("*")[0] + "*")
        return fnmatchcase(path if "/" in self._pattern else name, self._pattern)

    def _reaches_into(self, folder: str) -> bool:
        return folder >= (self._first or "")[: len(folder)] and not (self._end and folder >= self._end)

    def _list_local(self) -> Iterator[Entry]:
        status = os.stat(self._base + self.part)
        if not stat.S_ISDIR(status.st_mode):
            yield self._local_entry(self.part, status)
            return
        top = f"{self.part}/" if self.part else ""
        folders = [top]
        while folders:
            folder = folders.pop()
            try:
                items = list(os.scandir(self._base + folder))
            except OSError as error:
                if folder == top:
                    raise
                yield _failed(folder, error)
                continue
            for item in items:
                path = folder + item.name
                try:
                    if item.name.startswith("."):
                        yield _skipped(path, _HIDDEN)
                    elif item.path in self._never_scan:
                        yield _skipped(path, "benchtrail's own store or output")
                    elif item.is_dir(follow_symlinks=False):
                        folders += [path + "/"] if self._reaches_into(path + "/") else []
                    else:
                        yield self._local_entry(path, item.stat(follow_symlinks=False))
                except OSError as error:
                    yield _failed(path, error)

    def _local_entry(self, path: str, status: os.stat_result) -> Entry:
        if stat.S_ISREG(status.st_mode):
            # `cp -p` keeps the modification time, but on Unix nothing keeps the change time.
            return _file(
                path, status.st_size, status.st_mtime, status.st_ctime_ns + status.st_mtime_ns, status.st_ctime
            )
        if not stat.S_ISLNK(status.st_mode):
            return _skipped(path, "not a regular file")
        if not os.path.exists(self._base + path):
            return _skipped(path, "broken link or link loop")
        if f"{os.path.realpath(self._base + path)}/".startswith(self._base):
            return _skipped(path, "link to something that is scanned under its own name")
        return _skipped(path, "link out of the scratch directory")

    def _list_remote(self, start: "UPath") -> Iterator[Entry]:
        with remote_errors(start):
            start.fs.invalidate_cache()
            listing = start.fs.find(start.path, detail=True)
            if not listing and not start.exists():
                raise FileNotFoundError
        top = cast("UPath", self.root).path.rstrip("/") + "/"
        own = tuple(f"{address}/" for address in self._never_scan)
        for name, info in listing.items():
            path = name.removeprefix(top)
            if name.endswith("/") or (self._base + path).startswith(own):
                continue
            if "/." in f"/{path.removeprefix(self.part)}":
                yield _skipped(path, _HIDDEN)
                continue
            mtime = _remote_mtime(info)
            yield _file(path, info["size"], mtime, f"{mtime} {info.get('ETag') or info.get('etag')}", mtime)


def _file(path: str, size: int, mtime: float, stamp: object, changed: float) -> Entry:
    if path.endswith(_BINARY_SUFFIXES):
        return _skipped(path, "binary file")
    return Entry(path, size, mtime, f"{size} {stamp}", changed=changed)


def _skipped(path: str, reason: str) -> Entry:
    return Entry(path, signature=reason, skipped=reason)


def _failed(path: str, error: OSError) -> Entry:
    if isinstance(error, FileNotFoundError):
        return _skipped(path, "vanished during the scan")
    return Entry(path, problem=error.strerror or str(error))


def _remote_mtime(info: dict[str, Any]) -> float:
    from upath._stat import UPathStatResult

    return float(UPathStatResult.from_info(info).st_mtime or UPathStatResult.from_info(info).st_ctime)
