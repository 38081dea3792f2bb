"""Coverage-guided fuzzing of the readers and of the protobuf walk. Needs `pip install atheris`.

python -m tests.fuzz readers|model FOLDER -max_total_time=600
"""

import io
import json
import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["benchtrail"]):
    from benchtrail.errors import BenchtrailError
    from benchtrail.ingest.observe import Observer
    from benchtrail.model.naming import Naming
    from benchtrail.readers.registry import default_readers
    from benchtrail.scratch import Entry, Scratch
    from benchtrail.store.lines import Observation, to_line
    from benchtrail.tuning.model import Model

import msgspec

from tests.readers.test_contract import SAMPLES
from tests.support import write
from tests.tuning.samples import group, holding, model_file


class InMemory(Scratch):
    content = b""

    def open(self, path):
        return io.BytesIO(self.content)


scratch = InMemory(".")
observer = Observer(scratch, Naming(timezone="Europe/Berlin"), default_readers())


def readers(data):
    scratch.content = data
    (observed,) = observer.observe([Entry("fuzzed.log", len(data))])
    assert "a reader failed" not in (observed.reason or ""), observed.reason
    for observation in observed.observations:
        json.dumps(observation.metrics, allow_nan=False)
        assert msgspec.json.decode(to_line(observation), type=Observation) == observation


def model(data):
    path = Path("fuzzed.onnx")
    with suppress(BenchtrailError):
        Model(path, io.BytesIO(data)).data_files()
    try:
        spliced = b"".join(Model(path, io.BytesIO(data)).spliced(b"[]"))
    except BenchtrailError:
        return
    assert Model(path, io.BytesIO(spliced)).results_text() == "[]"


if __name__ == "__main__":
    target, folder = {"readers": readers, "model": model}[sys.argv.pop(1)], Path(sys.argv[1])
    if target is readers:
        for name, sample in SAMPLES.items():
            write(folder / name, sample)
    else:
        model_file(folder / "external.onnx", holding(group({"a": 1})), data="weights")
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
