"""Pure readers: bytes in, runs out. docs/readers.md shows how to add one."""

from benchtrail.readers.kinds import JsonReader, LogReader, Reader, Start, TableReader
from benchtrail.readers.run import Run

__all__ = ["JsonReader", "LogReader", "Reader", "Run", "Start", "TableReader"]
