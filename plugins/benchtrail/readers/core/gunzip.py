"""Unzips a stream, and refuses a file that is built to fill the machine."""

import gzip
from typing import IO

from benchtrail.errors import UnreadableError

# Deflate cannot pass 1,032 to 1, and only a file of one repeated character comes near it.
MAX_GZIP_RATIO = 500
RATIO_APPLIES_FROM = 128 << 20


class BoundedGzip(gzip.GzipFile):
    def __init__(self, packed: IO[bytes]) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._packed = packed

    def read(self, size: int | None = -1) -> bytes:
        try:
            data = super().read(-1 if size is None else size)
        except gzip.BadGzipFile as error:
            raise UnreadableError(f"damaged gzip file: {error}") from error
        if self.tell() > max(RATIO_APPLIES_FROM, MAX_GZIP_RATIO * self._packed.tell()):
            raise UnreadableError(f"gzip expands past the limit of {MAX_GZIP_RATIO} to 1")
        return data
