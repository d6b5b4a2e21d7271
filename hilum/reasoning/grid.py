"""The exact best of the rule's 3,000,000 grid points.

For one finding, few threshold values differ in which findings boost or discount it. Under each such pair,
a study matters only through its numbers of boosts and discounts, the hundredths that it needs to be called,
and its truth. Cumulative histograms of those give all 2,500 pairs of deltas by look-up.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from hilum.core.arrays import Flags, Floats, Indices
from hilum.core.metrics import harmonic_mean
from hilum.reasoning.search import BOOST_ABOVE, DELTAS, DISCOUNT_BELOW, Measure, RuleProblem

# A study needs between -100 and 100 hundredths; one more slot on each side stands for "beyond".
_ZERO, _SLOTS = 101, 203
# A count of calls and a count of hits share one integer, so each look-up serves both.
_HIT = 1 << 32
_STEPS = len(DELTAS)

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])


def _compiled(kernel: _Kernel) -> _Kernel:
    try:
        return cast(_Kernel, numba.njit(cache=True, nogil=True)(kernel))
    except RuntimeError:  # nowhere to keep the compiled code, as in a read-only container
        return cast(_Kernel, numba.njit(nogil=True)(kernel))


def surface(problem: RuleProblem, measure: Measure) -> Floats:
    """The measure by boosting threshold, discounting threshold, boost and discount.

    One more boosting threshold than the paper's comes last: 1, which boosts nothing.
    """
    shape = (len(BOOST_ABOVE) + 1, len(DISCOUNT_BELOW), _STEPS * _STEPS)
    precision, recall = np.zeros(shape), np.zeros(shape)
    called = np.ascontiguousarray(problem.called.T, dtype=np.uint8)
    for column in map(int, np.flatnonzero(problem.truth.any(axis=0))):
        weight, scores = problem.weight[:, column], problem.scores[:, column]
        boosts, boost_of = _counts(called, weight > np.append(BOOST_ABOVE, 1)[:, None])
        discounts, discount_of = _counts(called, weight < DISCOUNT_BELOW[:, None])
        truth = problem.truth[:, column]
        tally = np.where(np.isnan(scores), 0, 1 + _HIT * truth)
        slots = _needed(np.nan_to_num(scores), problem.thresholds[column]) + _ZERO
        width = int(discounts.max()) + 1
        histogram = np.zeros((int(boosts.max()) + 1) * width * _SLOTS, dtype=np.int64)
        for index, boosted in enumerate(boosts):
            counts = np.zeros((len(discounts), _STEPS * _STEPS), dtype=np.int64)
            _count_calls(
                slots + boosted * np.int64(width * _SLOTS), discounts, tally, width, histogram, counts
            )
            hits, calls = counts >> 32, counts & (_HIT - 1)
            rows = np.flatnonzero(boost_of == index)
            span = slice(rows[0], rows[-1] + 1)
            if measure == "macro-f1":
                precision[span] += (2 * hits / (calls + truth.sum()))[discount_of]
            else:
                precision[span] += (hits / np.maximum(calls, 1))[discount_of]
                recall[span] += (hits / truth.sum())[discount_of]
    total = precision if measure == "macro-f1" else harmonic_mean(precision, recall)
    return total.reshape(*shape[:2], _STEPS, _STEPS) / max(int(problem.truth.any(axis=0).sum()), 1)


def _counts(called: NDArray[np.uint8], acting: Flags) -> tuple[NDArray[np.int16], Indices]:
    """Each study's number of called findings in each distinct set of `acting`, and each row's set."""
    _, first, which = np.unique(acting.sum(axis=1), return_index=True, return_inverse=True)
    counts = np.empty((len(first), called.shape[1]), dtype=np.int16)
    total, before = np.zeros(called.shape[1], dtype=np.int16), np.zeros(acting.shape[1], dtype=bool)
    for row, members in zip(counts, acting[first], strict=True):  # each set holds the one before
        total += called[members & ~before].sum(axis=0, dtype=np.int16)
        row[:], before = total, members
    return counts, which


def _needed(scores: Floats, threshold: float) -> Indices:
    """The fewest hundredths that lift each score to the threshold, in the arithmetic of `Rule.apply`."""
    needed = np.ceil((threshold - scores) * 100).astype(np.int64)
    needed -= scores + (needed - 1) / 100 >= threshold
    needed += scores + needed / 100 < threshold
    return needed


@_compiled
def _count_calls(
    slots: Indices,
    discounts: NDArray[np.int16],
    tally: Indices,
    width: int,
    histogram: Indices,
    counts: Indices,
) -> None:
    for index in range(len(discounts)):
        discounted, out = discounts[index], counts[index]
        for study in range(len(slots)):
            histogram[slots[study] + discounted[study] * _SLOTS] += tally[study]
        for cell in range(len(histogram) // _SLOTS):
            base = cell * _SLOTS
            total = 0
            for slot in range(base, base + _SLOTS):
                total += histogram[slot]
                histogram[slot] = total
            if total == 0:
                continue
            ups, downs = cell // width, cell % width
            for boost in range(_STEPS):
                slot = _ZERO + ups * (boost + 1)
                for point in range(boost * _STEPS, (boost + 1) * _STEPS):
                    slot -= downs
                    if slot < 0:
                        break
                    out[point] += histogram[base + min(slot, _SLOTS - 1)]
            for slot in range(base, base + _SLOTS):
                histogram[slot] = 0
