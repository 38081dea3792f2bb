"""The flat table as CSV."""

from collections.abc import Iterable
from typing import BinaryIO

from benchtrail.exports.cells import figure_cells, text_cells
from benchtrail.model.flat import COLUMNS, FIGURES, notes_of, texts_of
from benchtrail.model.record import Record


def write(records: Iterable[Record], file: BinaryIO) -> None:
    file.write(text_cells(COLUMNS) + b"\n")
    for record in records:
        figures = figure_cells(map(record.metrics.get, FIGURES))
        file.write(b"%b,%b,%b\n" % (text_cells(texts_of(record)), figures, text_cells(notes_of(record))))
