"""The file that BenchmarkRecord.save_as_csv writes: dotted columns, the union over all the records."""

import pickle
from collections.abc import Iterable
from tempfile import TemporaryFile
from typing import BinaryIO

from benchtrail.exports.cells import figure_cells, text_cells
from benchtrail.exports.ort import batches
from benchtrail.model.record import Record


def write(records: Iterable[Record], file: BinaryIO) -> None:
    # Dicts as ordered sets. A section is never without a column, so that its cells always take up a place.
    config: dict[str, object] = {"backend": None}
    metadata: dict[str, object] = {"device": None}
    metrics: dict[str, object] = {"latency_ms_mean": None}
    sections = {"config": config, "metadata": metadata, "metrics": metrics}

    def config_cells(fields: dict[str, object]) -> tuple[bytes, int]:
        config.update(fields)
        return text_cells(str(fields.get(path, "")) for path in config), len(config)

    # The header is known only at the end, so rows wait on disk, each as wide as the columns met by then.
    widths = []
    with TemporaryFile() as spool:
        for batch in batches(records, config_cells):
            for row in batch:
                metadata.update(row.metadata)
                metrics.update(row.metrics)
            widths.append([len(columns) for columns in sections.values()])
            cells = [
                (
                    row.trigger_date.encode(),
                    row.config[0] + b"," * (len(config) - row.config[1]),
                    text_cells(map(row.metadata.get, metadata)),
                    figure_cells(map(row.metrics.get, metrics)),
                )
                for row in batch
            ]
            pickle.dump(cells, spool)
        header = [f"{section}.{name}" for section, columns in sections.items() for name in columns]
        file.write(text_cells(["trigger_date", *header]) + b"\n")
        spool.seek(0)
        for then in widths:
            padded = (b"%b" + b"," * (len(now) - width) for now, width in zip(sections.values(), then, strict=True))
            line = b",".join([b"%b", *padded]) + b"\n"
            file.write(b"".join(map(line.__mod__, pickle.load(spool))))
