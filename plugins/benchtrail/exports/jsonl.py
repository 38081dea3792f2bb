"""One JSON object a line."""

from collections.abc import Iterable
from typing import BinaryIO

import jsonlines
import msgspec


def write(rows: Iterable[object], file: BinaryIO) -> None:
    with jsonlines.Writer(file, dumps=msgspec.json.Encoder().encode) as writer:
        writer.write_all(rows)
