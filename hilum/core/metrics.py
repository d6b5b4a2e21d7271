"""Measures of scores and calls against truth, and their intervals from resampling patients.

Every measure takes optional row weights, and is NaN where it is undefined.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from hilum.core.arrays import Floats, ratio
from hilum.core.folds import patient_numbers


def harmonic_mean(first: ArrayLike, second: ArrayLike) -> Floats:
    """F1 from a precision and a recall."""
    return ratio(2 * np.multiply(first, second), np.add(first, second))


@dataclass(frozen=True)
class Ranking:
    """Rows sorted once by falling score, so that curves under many weightings are cheap."""

    order: NDArray[np.intp]
    truth: NDArray[np.bool_]
    ends: NDArray[np.intp]
    scores: Floats

    @classmethod
    def of(cls, truth: ArrayLike, scores: ArrayLike) -> "Ranking":
        """Rank the rows; those whose score is NaN are left out."""
        values = np.asarray(scores, dtype=np.float64)
        order = np.argsort(-values)[: np.count_nonzero(~np.isnan(values))]
        ranked = values[order]
        ends = np.flatnonzero(np.diff(ranked, append=-np.inf))
        return cls(order, np.asarray(truth, dtype=bool)[order], ends, ranked[ends])

    def counts(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """True and false calls when each distinct score in `scores` is the threshold."""
        ranked = np.ones(len(self.order)) if weights is None else weights[self.order]
        hits = np.cumsum(ranked * self.truth)[self.ends]
        return hits, np.cumsum(ranked)[self.ends] - hits

    def areas(self, weights: Floats | None = None) -> tuple[float, float]:
        """The area under the ROC curve, and the average precision."""
        hits, false = self.counts(weights)
        if not len(hits) or hits[-1] == 0:
            return np.nan, np.nan
        gained = np.diff(hits, prepend=0)
        rises = np.flatnonzero(gained)
        before = np.where(rises > 0, false[rises - 1], 0)
        outranked = gained[rises] @ (false[-1] - (before + false[rises]) / 2)
        precise = gained[rises] @ (hits[rises] / (hits[rises] + false[rises]))
        return float(ratio(outranked, hits[-1] * false[-1], np.nan)), float(precise / hits[-1])


def auc(truth: ArrayLike, scores: ArrayLike, weights: Floats | None = None) -> float:
    """The area under the ROC curve of one finding; ties count half."""
    return Ranking.of(truth, scores).areas(weights)[0]


def average_precision(truth: ArrayLike, scores: ArrayLike, weights: Floats | None = None) -> float:
    """The mean precision at each positive of one finding."""
    return Ranking.of(truth, scores).areas(weights)[1]


def precision_recall_f1(
    truth: ArrayLike, called: ArrayLike, weights: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and F1 of each column; each is 0 where its denominator is."""
    actual, calls = np.asarray(truth, dtype=bool), np.asarray(called, dtype=bool)
    weights = np.ones(len(actual)) if weights is None else weights
    hits = weights @ (actual & calls)
    precision, recall = ratio(hits, weights @ calls), ratio(hits, weights @ actual)
    return precision, recall, harmonic_mean(precision, recall)


def probability_bins(probabilities: Floats, bins: int = 10) -> NDArray[np.intp]:
    """Each probability's bin, of `bins` equally wide ones."""
    return np.minimum((probabilities * bins).astype(np.intp), bins - 1)


def calibration_error(
    truth: ArrayLike, probabilities: ArrayLike, weights: Floats | None = None, bins: int = 10
) -> float:
    """Expected calibration error: the mean gap between probability and frequency, by bin."""
    values = np.asarray(probabilities, dtype=np.float64)
    weights = np.ones(len(values)) if weights is None else weights
    gaps = np.bincount(probability_bins(values, bins), weights * (values - np.asarray(truth)))
    return float(ratio(np.abs(gaps).sum(), weights.sum(), np.nan))


def patient_bootstrap(
    statistic: Callable[[Floats], ArrayLike],
    patients: pl.Series | NDArray[Any] | list[Any],
    *,
    resamples: int = 200,
    seed: int = 0,
) -> tuple[Floats, Floats]:
    """The 95% interval of `statistic(row_weights)`, a number or array, resampling patients."""
    numbers = patient_numbers(patients)
    count = int(numbers.max()) + 1
    random = np.random.default_rng(seed)
    draws = []
    for _ in range(resamples):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        draws.append(statistic(times[numbers].astype(np.float64)))
    values = np.asarray(draws, dtype=np.float64)
    defined = ~np.isnan(values).all(axis=0)
    low, high = np.nanquantile(np.where(defined, values, 0), [0.025, 0.975], axis=0)
    return np.where(defined, low, np.nan), np.where(defined, high, np.nan)
