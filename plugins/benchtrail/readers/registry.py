"""All readers, arranged for the three kinds of file."""

from collections.abc import Iterable
from functools import cache

from benchtrail.readers import ort_record, serving, trtllm_bench, trtllm_report_json, trtllm_tools
from benchtrail.readers.kinds import JsonReader, LogReader, Reader, TableReader
from benchtrail.readers.logs import LogScanner

BUILT_IN: tuple[Reader, ...] = (
    *trtllm_bench.READERS,
    *trtllm_report_json.READERS,
    *trtllm_tools.READERS,
    *serving.READERS,
    *ort_record.READERS,
)


class Readers:
    def __init__(self, readers: Iterable[Reader]) -> None:
        readers = list(readers)
        self.logs = LogScanner([reader for reader in readers if isinstance(reader, LogReader)])
        self.json = [reader for reader in readers if isinstance(reader, JsonReader)]
        self.tables = [reader for reader in readers if isinstance(reader, TableReader)]
        # When this changes, a scan tries again the files that nothing recognised.
        self.signature = repr(
            [
                reader.markers
                if isinstance(reader, LogReader)
                else sorted(reader.keys)
                if isinstance(reader, JsonReader)
                else reader.cell
                for reader in readers
            ]
        )


@cache
def default_readers() -> Readers:
    return Readers(BUILT_IN)
