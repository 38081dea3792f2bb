"""PyTorch TunableOp files: `Validator,NAME,VALUE` lines, and `op,params,kernel[,ms[,BLAS_PARAMS: ...]]` rows."""

import csv
import io
import re
from collections.abc import Iterator
from math import inf

from benchtrail.errors import UnreadableError
from benchtrail.tuning.groups import TUNABLEOP, Group, Timing

_VALIDATOR = re.compile(r'(?:^|[\r\n\ufeff])[" ]*Validator[" ]*([,;\t|])[" ]*[A-Z_]+[" ]*\1')


def recognise(text: str) -> bool:
    return bool(_VALIDATOR.search(text))


def read(text: str, source: str) -> list[Group]:
    """A repeated key goes to a further group, and so does each file of several that were joined with `cat`."""
    if (found := _VALIDATOR.search(text)) and found[1] != ",":
        raise UnreadableError(f"{source}: its separator is {found[1]!r}, and PyTorch reads only commas")
    reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, cells) for cells in map(_cells, reader) if cells]
        groups = list(_groups(rows, source, is_ended=text.endswith(("\n", "\r"))))
    except csv.Error as error:
        raise UnreadableError(f"{source}: line {reader.line_num}: {error}") from None
    except UnreadableError as error:
        raise UnreadableError(f"{source}: {error}") from None
    return groups


def write(group: Group) -> bytes:
    lines = [f"Validator,{name},{value}\n" for name, value in group.validators.items()]
    for op, kernels in group.results.items():
        timings = group.timings[op]
        lines += (f"{op},{params},{kernel}{timings[params].text}\n" for params, kernel in kernels.items())
    return "".join(lines).encode()


def _cells(row: list[str]) -> list[str]:
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _groups(rows: list[tuple[int, list[str]]], source: str, is_ended: bool) -> Iterator[Group]:
    layers = [Group(TUNABLEOP, {}, {}, source)]
    after_row = False
    for line, cells in rows:
        if cells[0] == "Validator":
            if after_row and layers[0].validators:
                yield from layers
                layers = [Group(TUNABLEOP, {}, {}, source)]
            _add_validator(layers[0].validators, cells, line)
            after_row = False
        elif len(cells) >= 3:  # PyTorch skips shorter lines.
            if not all(cells[:3]) or "," in cells[0] + cells[1] + cells[2]:
                raise UnreadableError(f"line {line}: expected op,params,kernel,time")
            may_be_cut = not is_ended and line == rows[-1][0]
            _add_row(layers, cells, _last_timing(cells, line) if may_be_cut else _timing(cells, line))
            after_row = True
    if not layers[0].validators:
        raise UnreadableError("it has no Validator line")
    yield from layers


def _add_validator(validators: dict[str, str], cells: list[str], line: int) -> None:
    if len(cells) != 3 or "," in cells[1] + cells[2]:
        raise UnreadableError(f"line {line}: expected Validator,NAME,VALUE")
    _, name, value = cells
    if validators.setdefault(name, value) != value:
        raise UnreadableError(f"line {line}: {name} is both {validators[name]} and {value} for the same rows")


def _add_row(layers: list[Group], cells: list[str], timing: Timing) -> None:
    op, params, kernel = cells[:3]
    for layer in layers:
        if params not in layer.results.get(op, ()):
            break
    else:
        layers.append(layer := Group(TUNABLEOP, layers[0].validators, {}, layers[0].source))
    layer.results.setdefault(op, {})[params] = kernel
    layer.timings.setdefault(op, {})[params] = timing


def _timing(cells: list[str], line: int) -> Timing:
    if len(cells) == 3:
        return Timing(inf, "")
    try:
        ms = float(cells[3])
    except ValueError:
        raise UnreadableError(f"line {line}: the time {cells[3][:40]!r} is not a number") from None
    if len(cells) > 4 and not cells[4].startswith("BLAS_PARAMS"):
        raise UnreadableError(f"line {line}: {cells[4][:40]!r} follows the time; is a decimal point a comma?")
    # PyTorch writes 0 for a row that it read without a time.
    return Timing(ms if ms > 0 else inf, f",{cells[3]},{', '.join(cells[4:])}".removesuffix(","))


def _last_timing(cells: list[str], line: int) -> Timing:
    """PyTorch ends every line, so this one was either edited or cut. A cut must not make its kernel the fastest."""
    timing = _timing(cells, line)
    if len(cells) > 4 or cells[-1] == "inf":
        return timing
    decimals = cells[-1].partition(".")[2]
    if len(cells) == 3 or not decimals:
        raise UnreadableError(f"line {line} has no line end and looks cut short; if it is whole, end it")
    return timing._replace(ms=timing.ms + 10 ** -len(decimals))
