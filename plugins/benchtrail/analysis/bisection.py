"""Where in a row of revisions a benchmark got worse, and which revision to try next.

Every trial moves a chance for each revision, so no single unlucky one can send the search into the wrong half.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from benchtrail.analysis.trials import Fit
from benchtrail.model.columns import Floats

Verdict = Literal["found", "not reproduced", "undecided"]
# A revision's place in the row, and the harm that it measured: None if it failed.
Sample = tuple[int, float | None]

_SURE, _SURE_OF_NONE, _ENDS_DIFFER, _HINTED = 0.97, 0.96, 0.8, 0.15
_LEAST_AT_ENDS = 3  # runs of each, before they are said not to differ
_BESIDE = 0.3
_FURTHER_STEP = 0.05  # how many more steps to expect in a range that has one
_FADING = 0.8  # Below this share of the least step, steps are soon too small to count.
_STEP_SPAN = 3.0  # Steps lie evenly on a logarithmic scale about this wide.
# How often a benchmark fails before and after a change that breaks it, each with its odds.
_SOUND_RATES, _BROKEN_RATES = {0.01: 0.9, 0.15: 0.1}, {0.99: 0.8, 0.6: 0.12, 0.3: 0.08}


class Belief(NamedTuple):
    """Entry `i` of each array is about the change from revision `i` to the next."""

    log_odds: float  # that there is a step at all
    first: Floats  # if there is: the chance that the first is here
    step: Floats  # and that one is here, first or not
    several: float = 0  # and that there is more than one
    is_crash: bool = False


class Advice(NamedTuple):
    verdict: Verdict
    confidence: float  # in `not reproduced`, or else in the bounds
    bounds: tuple[int, int] | None = None  # the last good and first bad revision, or a wider range while undecided
    next: int | None = None  # the revision to try


def believe(
    samples: Sequence[Sample], count: int, least_step: float, noise: float | None = None, is_crash: bool = False
) -> Belief:
    """Look for a crash if asked to, or if the last revision mostly fails, and otherwise for a slowdown."""
    failed = [harm is None for at, harm in samples if at == count - 1]
    if is_crash or 2 * sum(failed) > len(failed):
        return _of_failures(samples, count)
    return _of_figures([(at, harm) for at, harm in samples if harm is not None], count, least_step, noise)


def advise(belief: Belief, samples: Sequence[Sample], unbuildable: Collection[int], searched: int = 1) -> Advice:
    """:param searched: Of how many figures this one shows the clearest step. Among many, some will by chance."""
    last = len(belief.first)
    tried = Counter(at for at, harm in samples if belief.is_crash or harm is not None)
    if (none := _chance(-belief.log_odds)) >= _SURE_OF_NONE and min(tried[0], tried[last]) >= _LEAST_AT_ENDS:
        return Advice("not reproduced", none)
    if (exists := _chance(belief.log_odds - np.log(searched))) < _ENDS_DIFFER:
        # Each end goes first in turn, so that a drift favours neither.
        return Advice("undecided", 0, next=min((0, last), key=lambda at: (tried[at], at != samples[-1][0])))
    # A revision that keeps failing tells nothing of a slowdown.
    failures = Counter(at for at, _ in samples) - tried
    inner = [at for at in range(1, last) if at not in unbuildable and failures[at] < 2 + tried[at]]
    usable = np.array([0, *inner, last])
    steps = np.minimum(np.add.reduceat(belief.step, usable[:-1]), 1) * exists
    good, bad = (int(at) for at in usable[steps.argmax() :][:2])
    leading = float(steps.max())
    is_bad = np.append(0, np.cumsum(belief.first))[usable]
    # A trial tells most where it could go either way, and less for each that went before it. What doubt is left
    # about the size of the step is for the two revisions beside it.
    doubt = np.minimum(is_bad, 1 - is_bad) + np.isin(usable, (good, bad)) * _BESIDE * leading * (1 - leading)
    doubt[[0, -1]] += 2 * np.minimum(is_bad, 1 - is_bad)[[1, -2]]  # A step next to an end rests on that end alone.
    choice = int(usable[(doubt / np.sqrt([1 + tried[at] for at in usable])).argmax()])
    if leading >= _SURE:
        # Blame needs the culprit's own runs. An end that lies apart was a stray run, or is beyond another step.
        needed = {good: 1, bad: 2} | (dict.fromkeys((last, 0), 2) if _HINTED < belief.several < _SURE else {})
        if not (lacking := [at for at, count in needed.items() if tried[at] < count]):
            return Advice("found", leading, (good, bad))
        choice = lacking[0]
    low, high = np.searchsorted(is_bad, 0.025, "right") - 1, np.searchsorted(is_bad, 0.975)
    within = float(is_bad[high] - is_bad[low]) * exists
    return Advice("undecided", within, (int(usable[low]), int(usable[high])), choice)


def _of_figures(samples: Sequence[tuple[int, float]], count: int, least_step: float, noise: float | None) -> Belief:
    """The level is a hidden chain along the tried revisions: between two of them it stays, or steps up."""
    fit, places = Fit.of([harm for _, harm in samples], noise), sorted({at for at, _ in samples})
    shown = [fit.together([at == place for at, _ in samples]) for place in places]
    size = np.maximum(fit.gaps, 1e-9)
    rise = (fit.levels[1] - fit.levels[0]) / _STEP_SPAN / size / (1 + (_FADING * least_step / size) ** 8)
    shares = np.diff(places) / (count - 1)
    # From each tried revision to the last: with any further steps, and with none.
    onward, level = [shown[-1]], [shown[-1]]
    for here, share in zip(shown[-2::-1], shares[::-1], strict=True):
        onward.insert(0, here * (onward[0] + _FURTHER_STEP * share * onward[0] @ rise.T))
        level.insert(0, here * level[0])
    flat = reached = shown[0] * fit.odds[:, None]  # up to a revision: with no step, and with any
    first, step, alone = np.zeros(count - 1), np.zeros(count - 1), 0.0
    for index, (low, high) in enumerate(pairwise(places), 1):
        stepped, arrived = (shares[index - 1] * before @ rise for before in (flat, reached))
        first[low:high], step[low:high] = ((part * onward[index]).sum() / (high - low) for part in (stepped, arrived))
        alone += (stepped * level[index]).sum()
        flat, reached = flat * shown[index], (reached + _FURTHER_STEP * arrived) * shown[index]
    total = first.sum()
    return Belief(
        float(np.log(total) - np.log(max(flat.sum(), 1e-300))), first / total, step / total, float(1 - alone / total)
    )


def _of_failures(samples: Sequence[Sample], count: int) -> Belief:
    def so_far(rate: float) -> Floats:
        places, terms = zip(*((at, np.log(rate if harm is None else 1 - rate)) for at, harm in samples), strict=True)
        return np.cumsum(np.bincount(places, terms, count), dtype=float)

    first, none = np.zeros(count - 1), 0.0
    for sound, sound_odds in _SOUND_RATES.items():
        none += sound_odds * np.exp((before := so_far(sound))[-1])
        for broken, broken_odds in _BROKEN_RATES.items():
            after = so_far(broken)
            first += sound_odds * broken_odds * np.exp(before[:-1] + after[-1] - after[:-1]) / (count - 1)
    return Belief(float(np.log(first.sum() / none)), first / first.sum(), first / first.sum(), is_crash=True)


def _chance(log_odds: float) -> float:
    return float(0.5 + np.tanh(log_odds / 2) / 2)
