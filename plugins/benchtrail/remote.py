"""Makes trouble with a remote file system an OSError, whichever library reports it.

That is what tells it from bad input: a task is tried again, and no file is noted as unreadable.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from benchtrail.errors import BenchtrailError


@contextmanager
def reaching(place: object) -> Iterator[None]:
    try:
        yield
    except (OSError, BenchtrailError):
        raise
    except Exception as error:
        raise ConnectionError(f"cannot reach {place}: {error}") from error


class RemoteFile(io.RawIOBase):
    def __init__(self, fs: Any, path: str) -> None:
        self._path = path
        with reaching(path):
            self._file: IO[bytes] = fs.open(path, "rb", block_size=8 << 20)

    def read(self, size: int = -1) -> bytes:
        with reaching(self._path):
            return self._file.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()
