"""Observations on their way from the process that read them to the store."""

import msgspec

from benchtrail.ingest.observe import Observed
from benchtrail.ingest.sweeps import SWEEP_KEYS
from benchtrail.store.observation import Observation, to_line

_decode = msgspec.json.Decoder(Observation).decode


class Candidate(msgspec.Struct, array_like=True, gc=False):
    """An observation, already encoded, with the little that is needed to place it."""

    id: str
    status: str
    form: str
    path: str
    first_line: int
    is_sweep_point: bool
    line: bytes

    def observation(self) -> Observation:
        return _decode(self.line)

    def become(self, observation: Observation) -> None:
        self.id, self.line = observation.id, to_line(observation)


def candidates(observed: Observed) -> list[Candidate]:
    return [
        Candidate(
            run.id,
            run.status,
            run.form,
            run.source.path,
            first,
            not SWEEP_KEYS.isdisjoint(run.dimensions),
            to_line(run),
        )
        for run, first in zip(observed.observations, observed.first_lines, strict=True)
    ]
