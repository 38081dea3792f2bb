"""The flat table as Parquet."""

import shutil
from collections.abc import Iterable
from typing import BinaryIO

from benchtrail.model.record import Record
from benchtrail.store.database import literal
from benchtrail.store.frame import typed_table


def write(records: Iterable[Record], file: BinaryIO) -> None:
    with typed_table(records) as (database, query):
        written = database.folder() / "table.parquet"
        options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 16384"
        database.run(f"COPY ({query}) TO {literal(str(written))} ({options})")
        with written.open("rb") as finished:
            shutil.copyfileobj(finished, file)
