"""Names the rows of a table, so that each leads with what sets it apart from the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from benchtrail.model.series import varying
from benchtrail.model.workloads import LENGTHS, LOADS, SHORT_KEYS, SWEEP_DIMENSIONS, Workload, spell

_FIRST = ("model", *LENGTHS, *LOADS, *SWEEP_DIMENSIONS.values(), "gpu", "benchmark")
_BARE = ("model", "gpu", "benchmark")

Labels = Mapping[str, str]


class Series(Protocol):
    @property
    def benchmark(self) -> str: ...

    @property
    def dimensions(self) -> Labels: ...


class Name(NamedTuple):
    lead: str
    rest: str


def labels_of(series: Series, workload: Workload | None = None, gpu: str | None = None) -> dict[str, str]:
    """A row of a comparison or a ranking is a series under one load and on one GPU, which it need not state."""
    labels = {"benchmark": series.benchmark, **({"gpu": gpu} if gpu else {}), **series.dimensions}
    if workload:
        measured = {key: spell(value) for key, value in workload.items() if key != "model"}
        labels = measured | {key: value for key, value in labels.items() if key not in SWEEP_DIMENSIONS.values()}
    return labels


class Names:
    def __init__(self, rows: Iterable[Labels]) -> None:
        namesakes = defaultdict(list)
        for labels in rows:
            namesakes[labels.get("name")].append(labels)
        self._telling = {name: varying(own) for name, own in namesakes.items()}

    def of(self, labels: Labels) -> Name:
        name = labels.get("name")
        telling = self._telling.get(name, set()) & labels.keys()
        is_shared_by_all = len(self._telling) == 1 and telling
        lead = [*([name] if name and not is_shared_by_all else []), *spelt(labels, telling)]
        rest = [*spelt(labels, labels.keys() - telling), *([name] if name and is_shared_by_all else [])]
        return Name(" · ".join(lead) or labels["benchmark"], " · ".join(rest))


def spelt(labels: Labels, keys: Iterable[str]) -> list[str]:
    """The model, lengths, load and GPU come first."""
    ordered = sorted(set(keys) - {"name"}, key=lambda key: (_FIRST.index(key) if key in _FIRST else len(_FIRST), key))
    return [labels[key] if key in _BARE else f"{SHORT_KEYS.get(key, key)}={labels[key]}" for key in ordered]
