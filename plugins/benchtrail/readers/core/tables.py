"""CSV files, as their producers write them and as spreadsheets save them again."""

import csv
import io
import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from benchtrail.errors import UnreadableError
from benchtrail.model.redaction import shorten
from benchtrail.readers.core.labels import spell_cell

_ABSENT = {"", "n/a", "na", "nan", "none", "null", "-"}
_NUMBER = r"-?\d+(?:[., \xa0\u202f']\d{3})*(?:[.,]\d+)?(?:[eE][+-]?\d+)?"


class Row(Struct):
    line: int
    cells: dict[str, str]

    @property
    def text(self) -> bytes:
        return repr(sorted(self.cells.items())).encode()


class Table(Struct):
    """The rows that hold anything, from the one with a reader's telltale cell on, with their line numbers."""

    rows: list[tuple[int, list[str]]]
    decimal_comma: bool

    @property
    def header(self) -> list[str]:
        return self.rows[0][1]

    def records(self) -> Iterator[Row]:
        """Yield the rows under the first, which is their header and may come again."""
        header = self.header
        for line, cells in self.rows[1:]:
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise UnreadableError(f"line {line} has {len(cells)} cells, and its header {len(header)}")
            if cells != header:
                yield Row(line, {name: cell for name, cell in zip(header, cells, strict=False) if name})

    @staticmethod
    def is_number(cell: str) -> bool:
        """Whether a cell in a column of unknown meaning is meant as a figure."""
        return re.fullmatch(_NUMBER, cell) is not None

    @staticmethod
    def is_absent(cell: str) -> bool:
        return cell.lower() in _ABSENT

    def setting(self, cell: str, is_numeric: bool = True) -> str:
        """Undo what pandas and spreadsheets do to a setting: 32.0, 0,5 and TRUE. A version is not numeric."""
        if not is_numeric and cell.lower() not in ("true", "false"):
            return cell
        if self.decimal_comma and re.fullmatch(r"-?\d+,\d+(E[+-]\d+)?", cell):
            cell = cell.replace(",", ".")
        return spell_cell(cell)

    def number(self, cell: str, line: int) -> float | None:
        """Read a figure; None where the cell says that there is none."""
        if self.is_absent(cell):
            return None
        point, group = (",", ".") if self.decimal_comma else (".", ",")
        try:
            if group not in cell:
                return float(cell.replace(point, "."))
        except ValueError:
            pass
        if re.fullmatch(rf"-?[1-9]\d{{0,2}}([{group} \xa0\u202f']\d{{3}})+([{point}]\d+)?", cell):
            return float(re.sub(rf"[{group} \xa0\u202f']", "", cell).replace(point, "."))
        raise UnreadableError(f"line {line}: {shorten(cell, 40)!r} is not a number with {point!r} as its decimal mark")


def separator_beside(telltale: str, text: str) -> str | None:
    cell = rf'[" ]*{re.escape(telltale)}[" ]*'
    beside = re.search(rf"(?:^|[\r\n,;\t|]){cell}([,;\t|])|([,;\t|]){cell}(?:[\r\n]|$)", text)
    return beside and (beside[1] or beside[2])


def split_table(text: str, separator: str, telltale: str, spell: Callable[[str], str]) -> Table | None:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells) and (rows or telltale in map(spell, cells)):
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise UnreadableError(f"line {reader.line_num}: {error}") from error
    return Table(rows, _has_decimal_commas(rows, separator)) if rows else None


def _has_decimal_commas(rows: list[tuple[int, list[str]]], separator: str) -> bool:
    if separator == "," and not any("," in "".join(cells) for _, cells in rows):
        return False
    numbers = [(line, cell) for line, cells in rows for cell in cells if re.fullmatch(r"-?[\d.,]+", cell)]
    # 1,234 can be either; 0,123 and 12,5 cannot.
    doubtful = r"-?[1-9]\d{0,2}[.,]\d{3}"
    marks = {
        found[1]
        for _, cell in numbers
        if not re.fullmatch(doubtful, cell)
        and (found := re.fullmatch(r"-?\d+(?:[.,]\d{3})*?([.,])\d+", cell))
        and cell.count(found[1]) == 1
    }
    if marks or separator == ",":
        return marks == {","}
    for line, cell in numbers:
        if re.fullmatch(doubtful, cell):
            raise UnreadableError(f"line {line}: {cell} may have a decimal or a thousands mark; save it with commas")
    return False
