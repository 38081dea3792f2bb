"""What a configuration costs, and how many replicas of it a demand needs."""

from collections.abc import Iterable
from math import ceil, isfinite
from typing import Self

from msgspec import Struct

from benchtrail.analysis.limits import parse_percent
from benchtrail.errors import BenchtrailError
from benchtrail.model.selection import items
from benchtrail.model.text import HOUR
from benchtrail.model.workloads import gpu_words


class Fleet(Struct):
    """The replicas of one configuration that serve a demand."""

    replicas: int
    gpus: float | None
    dollars_per_hour: float | None


class Costing(Struct, frozen=True):
    prices: dict[str, float] = {}  # dollars an hour for one GPU, by its name
    requests_per_s: float | None = None  # the demand, with its headroom

    @classmethod
    def parse(
        cls, prices: str | Iterable[str] | None = None, demand: float | str | None = None, headroom: str | None = None
    ) -> Self:
        listed = {}
        for text in items(prices):
            gpu, _, dollars = text.rpartition("=")
            if not (gpu_words(gpu) or gpu.strip() == "*") or not (
                price := _positive(dollars.strip().removeprefix("$"))
            ):
                raise BenchtrailError(f"{text!r} is no price: write GPU=DOLLARS_AN_HOUR, as in H100=2.50")
            listed[gpu.strip()] = price
        if demand is None or demand == "":
            if headroom:
                raise BenchtrailError("headroom is added to a demand: give one")
            return cls(listed)
        if not (rate := _positive(demand)):
            raise BenchtrailError(f"{demand!r} is no demand: write the requests a second, as in 250")
        return cls(listed, rate * (1 + parse_percent(headroom or "0%")))

    def price_of(self, gpu: str | None) -> float | None:
        """Take the price that names most words of the GPU: `H100` fits `NVIDIA H100 80GB`, and `L4` no `L40S`."""
        fitting = {name: len(gpu_words(name)) for name in self.prices if gpu_words(name) <= gpu_words(gpu or "")}
        closest = [name for name, words in fitting.items() if words == max(fitting.values())]
        if len({self.prices[name] for name in closest}) > 1:
            raise BenchtrailError(f"the prices of {' and '.join(closest)} both fit {gpu}: give one for its whole name")
        return self.prices[closest[0]] if closest else None

    def fleet(self, requests_per_s: float | None, gpus: float | None, price: float | None) -> Fleet | None:
        if not self.requests_per_s or not requests_per_s:
            return None
        # Rounded first, or 100 a second and 10% more would take 12 replicas that serve 10 each.
        replicas = max(ceil(round(self.requests_per_s / requests_per_s, 9)), 1)
        return Fleet(replicas, gpus and replicas * gpus, gpus and price and replicas * gpus * price)


def dollars_per_million(price: float | None, tokens_per_s_per_gpu: float | None) -> float | None:
    return price / (tokens_per_s_per_gpu * HOUR) * 1e6 if price and tokens_per_s_per_gpu else None


def _positive(text: float | str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if isfinite(number) and 0 < number < 1e15 else None
