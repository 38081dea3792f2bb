"""Pure readers: bytes in, runs out. docs/readers.md shows how to add one."""

from benchtrail.readers.core.kinds import JsonReader, LogReader, Note, Reader, Start, TableReader, Withdrawal
from benchtrail.readers.core.run import Run
from benchtrail.readers.core.spot import Spot
from benchtrail.readers.core.tables import Table

__all__ = ["JsonReader", "LogReader", "Note", "Reader", "Run", "Spot", "Start", "Table", "TableReader", "Withdrawal"]
