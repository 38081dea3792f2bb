"""Pure readers: bytes in, runs out. docs/readers.md shows how to add one."""

from benchtrail.readers.kinds import JsonReader, LogReader, Note, Reader, Start, TableReader, Withdrawal
from benchtrail.readers.run import Run
from benchtrail.readers.spot import Spot
from benchtrail.readers.tables import Table

__all__ = ["JsonReader", "LogReader", "Note", "Reader", "Run", "Spot", "Start", "Table", "TableReader", "Withdrawal"]
