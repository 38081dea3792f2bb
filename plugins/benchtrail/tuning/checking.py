"""Runs `onnx.checker` on a model without loading its weights."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto, checker

from benchtrail.errors import UnreadableError
from benchtrail.tuning import wire

_SMALL_BYTES = 4096


def fault_in(path: Path) -> str | None:
    """Return what the checker finds wrong, or None."""
    try:
        with path.open("rb") as file, TemporaryDirectory(prefix="benchtrail-") as folder:
            # Only by its path does the checker take a model that has external data.
            (outline := Path(folder, "model.onnx")).write_bytes(_outline(file, path.stat().st_size).SerializeToString())
            checker.check_model(outline, check_external_data_files=False)
    except (checker.ValidationError, DecodeError, UnreadableError) as error:
        return " ".join(str(error).split()).rstrip(".")
    return None


def _outline(file: IO[bytes], size: int) -> ModelProto:
    model = ModelProto()
    for field in wire.fields(file, 0, size):
        if field.number != ModelProto.GRAPH_FIELD_NUMBER or not field.is_sized:
            model.MergeFromString(wire.whole(file, field))
            continue
        for part in wire.fields(file, field.payload, field.end):
            if part.number == GraphProto.INITIALIZER_FIELD_NUMBER and part.is_sized:
                _describe(model.graph.initializer.add(), file, part)
            else:
                model.graph.MergeFromString(wire.whole(file, part))
    return model


def _describe(tensor: TensorProto, file: IO[bytes], field: wire.Field) -> None:
    """Large weights pass as external data of their length, which the checker still holds against their shape."""
    length = 0
    for part in wire.fields(file, field.payload, field.end):
        if part.number == TensorProto.RAW_DATA_FIELD_NUMBER and part.end - part.payload > _SMALL_BYTES:
            length = part.end - part.payload
        else:
            tensor.MergeFromString(wire.whole(file, part))
    if length:  # Last, since a model that was loaded from external data states that its own is not.
        tensor.data_location = TensorProto.EXTERNAL
        del tensor.external_data[:]
        tensor.external_data.add(key="location", value="weights")
        tensor.external_data.add(key="length", value=str(length))
