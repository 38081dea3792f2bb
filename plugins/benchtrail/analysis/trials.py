"""What repeated trials can look like, and what those of two revisions say about the gap between them.

A figure comes as a *harm*: its logarithm, signed so that more is worse. A few trials cannot tell what a machine's
noise is like, so every answer is averaged over many kinds: calm and rough, with rare or frequent slow runs, steady
and drifting. `python -m benchmarks.experiments` tests the constants on noise of other shapes.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple, Self

import numpy as np

from benchtrail.model.columns import Floats
from benchtrail.model.metrics import worse_sign

_LEVELS = 64
_FAR = 0.3  # A wider gap between figures tells no more, and would leave too few levels for the rest.
_SCALES = 0.0025 * 1.75 ** np.arange(8)
_USUAL_SCALE = 0.01
# Slow runs are rare and far out, or frequent and nearer, as on a second kind of host.
_SLOW_SHARES, _SLOW_BY, _SLOW_ODDS = np.array([0.02, 0.35]), np.array([0.15, 0.06]), np.array([0.85, 0.15])
_FAST_SHARE = 0.002
_DRIFTS = np.array([0, 1, -1, 2, -2, 3.5, -3.5, 6, -6]) / 1000  # for each trial
_DRIFT_ODDS = np.array([72, 2, 2, 1.5, 1.5, 1, 1, 0.5, 0.5])
_USUAL_GAP = 0.015  # Half of all changes move a figure by less.


def harm_of(metric: str, value: float) -> float:
    """The logarithm of a figure or a ratio, signed so that more is worse."""
    return worse_sign(metric) * log(max(value, 1e-12))


class Fit(NamedTuple):
    """How well each true level explains each trial, under each kind of noise."""

    levels: Floats  # evenly spaced
    log_likelihood: Floats  # by trial, kind of noise and level
    odds: Floats  # of each kind of noise, before any trial

    @classmethod
    def of(cls, harms: Sequence[float], noise: float | None = None) -> Self:
        """`harms` come in the order in which they ran. `noise` is their usual scatter, if the history tells it."""
        values = _drawn_together(np.array(harms))
        margin = 0.025 + float(np.ptp(values)) / 8
        levels = np.linspace(values.min() - margin, values.max() + margin, _LEVELS)
        steadied = values[:, None] - _DRIFTS * (np.arange(len(values)) - (len(values) - 1) / 2)[:, None]
        errors = (steadied[:, :, None] - levels)[:, :, None, None, :]
        scales = np.hypot(_SCALES, (levels[1] - levels[0]) / 2)[:, None, None]
        spread = 1 + (errors / scales) ** 2 / 5
        usual = 0.3796 / scales / (spread * spread * spread)  # Student's t with five degrees of freedom
        stray = np.exp(-np.abs(errors) / _SLOW_BY[:, None]) / _SLOW_BY[:, None]
        shares = _SLOW_SHARES[:, None]
        density = (1 - shares) * usual + np.where(errors > 0, shares, _FAST_SHARE) * stray
        doublings = np.log2(_SCALES / max(noise or _USUAL_SCALE, _SCALES[0]))
        scale_odds = (1 + (doublings / (0.8 if noise else 1.5)) ** 2 / 3) ** -2
        odds = np.einsum("d,s,p->dsp", _DRIFT_ODDS, scale_odds, _SLOW_ODDS).ravel()
        return cls(levels, np.log(density).reshape(len(values), -1, _LEVELS), odds / odds.sum())

    def together(self, chosen: Sequence[bool]) -> Floats:
        """The likelihood, by kind of noise and level, that these trials share a level. Its unit is arbitrary."""
        total = self.log_likelihood[np.array(chosen)].sum(axis=0)
        likelihood: Floats = np.exp(np.maximum(total - total.max(), -200))
        return likelihood

    @property
    def gaps(self) -> Floats:
        """From each level to each other."""
        return self.levels[None, :] - self.levels[:, None]


class Gap(NamedTuple):
    """What is known of how much worse a candidate is than its baseline."""

    harms: Floats  # rising
    below: Floats  # the chance that the gap is less than each

    @classmethod
    def of(cls, trials: Sequence[tuple[bool, float]]) -> Self:
        """Take (whether it is the candidate's, harm) for each trial, in the order in which they ran."""
        fit = Fit.of(harms := [harm for _, harm in trials])
        old, new = (fit.together([own == side for own, _ in trials]) for side in (False, True))
        joint, spacing = (old * fit.odds[:, None]).T @ new, fit.levels[1] - fit.levels[0]
        offsets = np.arange(1 - _LEVELS, _LEVELS)
        edges = np.append(offsets - 0.5, _LEVELS - 0.5) * spacing
        chances = np.array([joint.trace(offset) for offset in offsets]) * np.diff(np.arctan(edges / _USUAL_GAP))
        # Undo the drawing together, so that a very large gap is told at its size.
        hidden = _median_gap(trials, values := np.array(harms)) - _median_gap(trials, _drawn_together(values))
        return cls(edges + hidden, np.append(0, np.cumsum(chances)) / chances.sum())

    def chance_above(self, harm: float) -> float:
        return 1 - float(np.interp(harm, self.harms, self.below))

    def interval(self, doubt: float) -> tuple[float, float]:
        low, high = np.interp([doubt / 2, 1 - doubt / 2], self.below, self.harms)
        return float(low), float(high)


def _drawn_together(values: Floats) -> Floats:
    order = np.argsort(values)
    drawn = np.zeros(len(values))
    drawn[order[1:]] = np.cumsum(np.minimum(np.diff(values[order]), _FAR))
    return drawn


def _median_gap(trials: Sequence[tuple[bool, float]], values: Floats) -> float:
    is_candidate = np.array([own for own, _ in trials])
    return float(np.median(values[is_candidate]) - np.median(values[~is_candidate]))
