"""How a model is to be measured, and what passes to and from the process that does it."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from benchtrail.errors import BenchtrailError

CPU = "CPUExecutionProvider"
WARMUP, REPEATS = 10, 100
DEFAULT_LENGTH = 128

# What a model says of one axis: its length, the name of a dynamic one, or nothing.
Axis = int | str | None


class Workload(Struct, kw_only=True):
    provider: str = CPU
    batch_sizes: list[int] = []  # none: 1, or the one that the model fixes
    dims: dict[str, int] = {}  # lengths of named dynamic axes
    shapes: dict[str, list[int]] = {}  # whole shapes of inputs
    warmup: int = WARMUP
    repeats: int = REPEATS
    threads: int | None = None

    @classmethod
    def parse(
        cls,
        provider: str = CPU,
        batch_sizes: Iterable[int | str] = (),
        dims: Iterable[str] = (),
        shapes: Iterable[str] = (),
        warmup: int | str = WARMUP,
        repeats: int | str = REPEATS,
        threads: int | str | None = None,
    ) -> "Workload":
        """Take settings as people type them: `1,8`, `sequence_length=64`, `image=1x3x224x224`."""
        sizes = (_number(size, "a batch size") for sizes in batch_sizes for size in str(sizes).split(","))
        return cls(
            provider=provider,
            batch_sizes=list(dict.fromkeys(sizes)),
            dims={name: _number(length, name, least=0) for name, length in _pairs(dims, "NAME=LENGTH")},
            shapes={
                name: [_number(length, f"an axis of {name}", least=0) for length in shape.split("x")]
                for name, shape in _pairs(shapes, "INPUT=1x3x224x224")
            },
            warmup=_number(warmup, "warmup", least=0),
            repeats=_number(repeats, "repeats"),
            threads=None if threads in (None, "") else _number(str(threads), "threads"),
        )


class Request(Struct):
    model: str
    workload: Workload
    batch_size: int | None = None  # None only loads the model, and 0 leaves the size to it


class Answer(Struct):
    error: str | None = None
    version: str = ""
    load_s: float = 0
    tuning_entries: int = 0  # that the runtime took from the model
    batch_size: int = 1
    shapes: dict[str, list[int]] = {}
    metrics: dict[str, float] = {}

    @property
    def shapes_text(self) -> str:
        return " ".join(f"{name}={'x'.join(map(str, shape))}" for name, shape in self.shapes.items())


def input_shapes(
    declared: Mapping[str, Sequence[Axis]], workload: Workload, batch_size: int | None
) -> tuple[dict[str, list[int]], int]:
    """Give every axis a length, and return the shapes with the batch size that they really have."""
    names = {axis for axes in declared.values() for axis in axes if isinstance(axis, str)}
    for kind, given, known in (("dynamic axis", workload.dims, names), ("input", workload.shapes, set(declared))):
        if unknown := set(given) - known:
            raise BenchtrailError(f"it has no {kind} {min(unknown)!r}; it has {', '.join(sorted(known)) or 'none'}")
    # The batch is the axis so named, or else the first axis of the first input that has one.
    places = [(name, index) for name, axes in declared.items() for index in range(len(axes))]
    named = [(name, index) for name, index in places if "batch" in str(declared[name][index]).lower()]
    batch_place = next(iter(named or places), None)
    batch_axis = declared[batch_place[0]][batch_place[1]] if batch_place else 1

    def length(axis: Axis, index: int) -> int:
        if isinstance(axis, int):
            return axis
        if axis in workload.dims:
            return workload.dims[axis]
        is_batch = (axis is not None and axis == batch_axis) or (index == 0 and not (named and axis))
        return (batch_size or 1) if is_batch else DEFAULT_LENGTH

    shapes = {name: [length(axis, index) for index, axis in enumerate(axes)] for name, axes in declared.items()}
    shapes |= workload.shapes
    for name, shape in workload.shapes.items():
        if declared[name] and len(shape) != len(declared[name]):
            raise BenchtrailError(f"its input {name!r} has {len(declared[name])} axes, not {len(shape)}")
    actual = shapes[batch_place[0]][batch_place[1]] if batch_place else 1
    if batch_size not in (None, actual):
        raise BenchtrailError(f"its batch size is fixed at {actual}, so it cannot be {batch_size}")
    return shapes, actual


def _pairs(items: Iterable[str], form: str) -> Iterable[tuple[str, str]]:
    for item in items:
        name, _, value = item.rpartition("=")
        if not name.strip():
            raise BenchtrailError(f"{item!r} is not {form}")
        yield name.strip(), value


def _number(value: int | str, what: str, least: int = 1) -> int:
    text = str(value).strip()
    if not text.isdecimal() or len(text) > 9 or int(text) < least:
        raise BenchtrailError(f"{what} is {text!r}: give a whole number from {least} to 999999999")
    return int(text)
