"""What ONNX Runtime's results and PyTorch's have in common: a kernel for each op and shape, in one environment."""

from typing import NamedTuple

from msgspec import Struct

# ONNX Runtime numbers its kernels, and PyTorch names them.
Kernel = int | str

TUNABLEOP = "PyTorch TunableOp"


class Timing(NamedTuple):
    ms: float  # infinite where none was recorded, so that it never passes for the fastest
    text: str  # what follows the kernel in its row


class Group(Struct, gc=False):
    """Results that hold for one execution provider under one set of validators."""

    ep: str
    validators: dict[str, str]
    results: dict[str, dict[str, Kernel]]  # by op, then by parameters
    source: str = ""
    timings: dict[str, dict[str, Timing]] = {}  # only TunableOp records any

    @property
    def environment(self) -> tuple[str, tuple[tuple[str, str], ...]]:
        return self.ep, tuple(sorted(self.validators.items()))

    @property
    def entries(self) -> int:
        return sum(map(len, self.results.values()))

    @property
    def title(self) -> str:
        return " ".join([self.ep, *(f"{name}={value}" for name, value in self.validators.items() if value)])
