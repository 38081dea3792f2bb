"""All readers, arranged for the three kinds of file."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points

from benchtrail.errors import BenchtrailError
from benchtrail.files import Location, as_path
from benchtrail.readers.core.kinds import JsonReader, LogReader, Reader, TableReader
from benchtrail.readers.core.logs import LogScanner
from benchtrail.readers.formats import (
    aiperf,
    aiperf_console,
    guidellm,
    inference_perf,
    llama_batched_bench,
    llama_bench,
    mlperf,
    ort_perf_test,
    ort_record,
    serving,
    sglang_one_batch,
    trtexec,
    trtllm_bench,
    trtllm_report_json,
    trtllm_tools,
    vllm_logs,
    vllm_offline,
)

BUILT_IN: tuple[Reader, ...] = (
    *trtllm_bench.READERS,
    *trtllm_report_json.READERS,
    *trtllm_tools.READERS,
    *serving.READERS,
    *vllm_logs.READERS,
    *vllm_offline.READERS,
    *ort_record.READERS,
    *ort_perf_test.READERS,
    *aiperf.READERS,
    *aiperf_console.READERS,
    *trtexec.READERS,
    *mlperf.READERS,
    *guidellm.READERS,
    *inference_perf.READERS,
    *llama_batched_bench.READERS,
    *llama_bench.READERS,
    *sglang_one_batch.READERS,
)


class Readers:
    """Where two readers recognise the same thing, the earlier is asked first."""

    def __init__(self, readers: Iterable[Reader], origins: str = "") -> None:
        readers = list(readers)
        logs = [reader for reader in readers if isinstance(reader, LogReader)]
        self.logs = LogScanner(logs)
        self.json = [reader for reader in readers if isinstance(reader, JsonReader)]
        self.tables = [reader for reader in readers if isinstance(reader, TableReader)]
        # When this changes, a scan tries again the files that nothing could read.
        self.signature = repr(
            (
                [reader.markers for reader in logs],
                [sorted(reader.keys) for reader in self.json],
                [reader.cell for reader in self.tables],
                origins,
            )
        )


def load_readers(mappings: Iterable[Location] = ()) -> Readers:
    """Return the readers of these mapping files, then those of other packages, then our own."""
    mapped: list[Reader] = []
    installed, origins = _installed_readers()
    for location in mappings:
        from benchtrail.readers.formats.mappings import mapping_readers

        try:
            content = as_path(location).read_bytes()
        except OSError as error:
            raise BenchtrailError(f"the mapping {location} cannot be read: {error.strerror or 'not found'}") from error
        mapped += mapping_readers(content, str(location))
        origins += repr(content)
    return Readers([*mapped, *installed, *BUILT_IN], origins)


@cache
def default_readers() -> Readers:
    return load_readers()


def _installed_readers() -> tuple[list[Reader], str]:
    """Return the readers of other packages, and the packages and versions that they come from."""
    readers: list[Reader] = []
    origins = []
    for entry in sorted(entry_points(group="benchtrail.readers"), key=lambda entry: entry.name):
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
