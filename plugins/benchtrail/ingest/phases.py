"""AIPerf writes a summary for each phase of a run, and only a manifest two folders up says what each one is."""

import re

import msgspec

from benchtrail.scratch import Scratch

_MANIFEST_BYTES = 1 << 20


class _Phase(msgspec.Struct):
    phase_name: str
    phase_kind: str


class _Manifest(msgspec.Struct):
    phases: list[_Phase]


def why_no_run(scratch: Scratch, path: str) -> str | None:
    """Return why an AIPerf summary is to be skipped, if it is."""
    place = re.fullmatch(r"(|.*/)phases/([^/]+)/[^/]+", path)
    if not place:
        return None
    try:
        with scratch.open(f"{place[1]}phase_manifest.json") as file:
            phases = msgspec.json.decode(file.read(_MANIFEST_BYTES), type=_Manifest).phases
    except (FileNotFoundError, msgspec.DecodeError):  # It is written last, and may not have been copied.
        phases = [_Phase("warmup", "warmup")]
    if _Phase(place[2], "warmup") in phases:
        return "AIPerf's warm-up"
    # The copy is met first, so the run would be named after it whenever it had a warm-up.
    if [phase.phase_name for phase in phases if phase.phase_kind != "warmup"] == [place[2]]:
        return "AIPerf's copy of the summary two folders up"
    return None
