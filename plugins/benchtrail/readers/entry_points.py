"""Readers that other packages add."""

import os
import sys
from contextlib import suppress

from benchtrail.errors import BenchtrailError
from benchtrail.readers.kinds import Reader

GROUP = "benchtrail.readers"


def installed_readers() -> tuple[list[Reader], str]:
    """Return the readers, and the packages and versions that they come from."""
    if not any(map(_may_declare_readers, sys.path)):
        return [], ""
    from importlib.metadata import entry_points

    readers: list[Reader] = []
    origins = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            loaded = entry.load()
        except Exception as error:
            raise BenchtrailError(f"the reader {entry.name} ({entry.value}) cannot be loaded: {error!r}") from error
        found = loaded if isinstance(loaded, list | tuple) else [loaded]
        if not all(isinstance(reader, Reader) for reader in found):
            raise BenchtrailError(f"{entry.value} is not a LogReader, JsonReader or TableReader, or a list of them")
        readers += found
        origins.append(f"{entry.value} {entry.dist.version if entry.dist else ''}")
    return readers, " ".join(origins)


def _may_declare_readers(folder: str) -> bool:
    """Look for the group's name, at a tenth of the cost of importlib.metadata, which has the last word."""
    try:
        names = os.listdir(folder or ".")
    except OSError:
        return os.path.isfile(folder)  # a zip file
    for name in names:
        if name.lower().endswith((".dist-info", "egg-info")):
            with suppress(OSError), open(os.path.join(folder, name, "entry_points.txt"), "rb", buffering=0) as file:
                if GROUP.encode() in file.read():
                    return True
    return False
