"""When alternating trials of a baseline and a candidate are enough for a verdict."""

from collections.abc import Sequence
from math import exp

from benchtrail.analysis.trials import Gap, harm_of
from benchtrail.model.metrics import worse_sign

_DOUBT = 0.03
_INTERVAL_DOUBT = 0.05


def side_of(number: int) -> bool:
    """Whether a trial is the candidate's. In the order ABBA, a drift favours neither side."""
    return number % 4 in (1, 2)


class Standing:
    """Where one figure stands against its threshold.

    :param trials: Whether it is the candidate's, and the figure, for each trial in the order in which they ran.
    :param allowed: The fraction by which it may be worse, if it is judged at all.
    :param among: How many figures are judged. Any one can fail the candidate, so each must be that much surer.
    """

    def __init__(self, trials: Sequence[tuple[bool, float]], metric: str, allowed: float | None, among: int) -> None:
        gap, sign = Gap.of([(side, harm_of(metric, value)) for side, value in trials]), worse_sign(metric)
        low, high = sorted(exp(sign * harm) for harm in gap.interval(_INTERVAL_DOUBT))
        self.interval = low, high
        past = 0 if allowed is None else gap.chance_above(harm_of(metric, 1 + sign * allowed))
        self.is_past, self.is_within = past >= 1 - _DOUBT / among, past <= _DOUBT
