"""Console reports that a team's own script has wrapped in JSON."""

from collections.abc import Iterator
from typing import Any

import msgspec

from benchtrail.readers.core.labels import DIMENSION_NAMES, as_measurement, settings
from benchtrail.readers.core.logs import LogScanner
from benchtrail.readers.core.run import Run


def embedded_runs(value: Any, line: int, logs: LogScanner) -> list[Run]:
    if not logs.has_marker(msgspec.json.encode(value)):
        return []
    found: list[tuple[tuple[str, ...], Run]] = []
    for keys, text, beside in _texts(value, (), {}):
        for run in logs.runs([text.encode()]):
            run.dimensions = beside | run.dimensions
            if not run.full:
                run.text += f"\0{len(found)}".encode()
            run.line, run.first_line, run.unfinished = line, 0, False
            found.append((keys, run))
    # Reports under keys of their own, as in {"fp8": ..., "bf16": ...}, are not repeats of one another.
    if len({keys for keys, _ in found}) > 1:
        for keys, run in found:
            run.dimensions |= settings({"entry": "/".join(keys)}, {"entry": "entry"})
    return [run for _, run in found]


def _texts(
    value: Any, keys: tuple[str, ...], beside: dict[str, str]
) -> Iterator[tuple[tuple[str, ...], str, dict[str, str]]]:
    """Yield each text with the keys that lead to it, and the well-known settings that stand around it."""
    if isinstance(value, str):
        yield keys, value, beside
    elif isinstance(value, dict):
        scalars = {key: item for key, item in value.items() if not isinstance(item, dict | list)}
        stated = settings(scalars, DIMENSION_NAMES)
        beside = beside | {name: text for name, text in stated.items() if not as_measurement(name, text)}
        for key, item in value.items():
            yield from _texts(item, (*keys, key), beside)
    elif isinstance(value, list):
        if value and all(isinstance(item, str) for item in value):
            yield keys, "".join(item.removesuffix("\n") + "\n" for item in value), beside
        else:
            for item in value:
                yield from _texts(item, keys, beside)
