"""Local and remote paths, and files that appear whole or not at all."""

import io
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from glob import has_magic
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias, cast

from benchtrail.errors import BenchtrailError

if TYPE_CHECKING:
    from upath import UPath

AnyPath: TypeAlias = "Path | UPath"
Location: TypeAlias = "str | os.PathLike[str] | UPath"


def as_path(location: Location) -> AnyPath:
    """Return a plain Path for anything local, so that local work never loads fsspec."""
    text = str(location)
    if not text:
        raise BenchtrailError("a path is empty")
    if "://" not in text or text.startswith("file://"):
        return Path(text.removeprefix("file://"))
    if not isinstance(location, str):
        return cast("UPath", location)
    from upath import UPath

    try:
        path = UPath(text)
        _ = path.fs
    except (ValueError, ImportError) as error:
        raise BenchtrailError(f"cannot open {text.partition('://')[0]}:// paths: {error}") from error
    return path


def expanded(patterns: "Location | Iterable[Location]") -> list[AnyPath]:
    """Replace each glob pattern with its files, in the order of their names. A path that exists is no pattern."""
    paths: list[AnyPath] = []
    listed = patterns if isinstance(patterns, Iterable) and not isinstance(patterns, str) else [patterns]
    for path in map(as_path, listed):
        folder = path
        while has_magic(str(folder)) and not folder.exists():
            folder = folder.parent
        if folder is path:
            paths.append(path)
            continue
        found: list[Any] = sorted(folder.glob("/".join(path.parts[len(folder.parts) :])), key=str)
        if not found:
            raise BenchtrailError(f"no file matches {path}")
        paths += found
    if not paths:
        raise BenchtrailError("no input was given")
    return paths


def address_of(path: AnyPath) -> str:
    """Spell a place one way, whatever link or connection it was reached through."""
    return os.path.realpath(path) if isinstance(path, Path) else f"{path.protocol}://{path.path}".rstrip("/")


def safe_join(root: AnyPath, relative: str | None) -> AnyPath:
    """Join a sub-folder that someone typed, refusing every way out of the root."""
    if not relative:
        return root
    if relative.startswith("/") or ".." in relative.split("/") or "://" in relative or "\0" in relative:
        raise BenchtrailError(f"{relative!r} is not a sub-folder: give a relative path without '..'")
    path = root / relative
    if isinstance(path, Path) and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(str(root))):
        raise BenchtrailError(f"{relative!r} is a link that leads out of {root}")
    return path


@contextmanager
def publishing(target: AnyPath, replace_link: bool = False) -> Iterator[Path]:
    """Yield a local file to write, which takes the target's place only if the block succeeds.

    :param replace_link: Take the place of a symbolic link, and leave what it leads to as it is.
    """
    if not isinstance(target, Path):
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(prefix="benchtrail-") as folder:
            yield (draft := Path(folder, "draft"))
            try:
                # An object appears whole. Making its folder first would create a mistyped bucket.
                with remote_errors(target):
                    target.fs.put_file(str(draft), target.path)
            except FileNotFoundError as error:
                raise BenchtrailError(f"cannot write {target}: its bucket or folder does not exist") from error
        return
    if target.is_dir():
        raise BenchtrailError(f"{target} is a folder, not a file")
    if target.exists() and not target.is_file():
        yield target  # A rename would put a file in the place of /dev/null or a pipe.
        return
    # A link to an empty file protects nothing, and may be /dev/stdout.
    if not (replace_link and target.is_file() and target.stat().st_size):
        target = Path(os.path.realpath(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.draft")
    try:
        yield draft
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        _sync(draft)
        draft.replace(target)
        _sync(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def remote_errors(place: object) -> Iterator[None]:
    """Make trouble with a remote file system an OSError, whichever library reports it.

    That tells it from bad input: a task is tried again, and no file is noted as unreadable.
    """
    try:
        yield
    except (OSError, BenchtrailError):
        raise
    except Exception as error:
        raise ConnectionError(f"cannot reach {place}: {error}") from error


class RemoteFile(io.RawIOBase):
    def __init__(self, fs: Any, path: str) -> None:
        self._path = path
        with remote_errors(path):
            self._file: IO[bytes] = fs.open(path, "rb", block_size=8 << 20)

    def read(self, size: int = -1) -> bytes:
        with remote_errors(self._path):
            return self._file.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()
