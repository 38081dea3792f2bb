"""Which files with no run stand where a result should be."""

import re
from collections.abc import Mapping, Sequence
from posixpath import basename

from benchtrail.ingest.observe import FileState, Found
from benchtrail.model.naming import without_extensions
from benchtrail.store.lookup import Lookup


def in_place_of_results(
    crashes: Sequence[Found], blanks: Sequence[Found], files: Mapping[str, FileState], lookup: Lookup
) -> list[Found]:
    """Return those whose stem gave no run. A traceback in chat.err is none if chat.out has the run.

    :param blanks: Empty or unreadable files. Many are harmless, as an empty stderr.log is, so they count only under
        a file name that has given results. Numbered jobs share theirs with all other jobs.
    """
    if not crashes and not blanks:
        return []
    read = [path for path, known in files.items() if known.outcome == "read"]
    stems, names = set(map(without_extensions, read)), set(map(basename, read))
    names |= lookup.file_names() if blanks else set()  # Those may since be overwritten or purged.
    shapes = set(map(_shape, names))
    missing = {
        without_extensions(blank.path): blank
        for blank in blanks
        if basename(blank.path) in names or (blank.job_of is None and _shape(basename(blank.path)) in shapes)
    }
    for crash in crashes:
        missing.pop(without_extensions(crash.path), None)
    return [one for one in (*crashes, *missing.values()) if without_extensions(one.path) not in stems]


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)
