"""What thresholds are tuned for: each finding's F1, the mean F1 per image, or a required sensitivity."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from hilum.core.arrays import Flags, Floats, ratio
from hilum.core.errors import UsageError
from hilum.core.metrics import Ranking, precision_recall_f1

Goal = Literal["f1", "image-f1", "sensitivity"]


@dataclass(frozen=True)
class Objective:
    goal: Goal = "f1"
    sensitivity: float = 0.9
    #: Take the peak of each smoothed F1 curve, not the exact one. This needs calibrated log-odds.
    steady: bool = False

    def __post_init__(self) -> None:
        if self.goal not in get_args(Goal):
            raise UsageError(f"unknown objective {self.goal!r}; choose from {', '.join(get_args(Goal))}")
        if not 0 < self.sensitivity <= 1:
            raise UsageError(f"a sensitivity lies above 0 and at most at 1, unlike {self.sensitivity:g}")

    def value(self, truth: Flags, called: Flags, weights: Floats) -> float:
        """How good the calls are; higher is better."""
        if self.goal == "image-f1":
            each = _image_f1((truth & called).sum(axis=1), truth.sum(axis=1) + called.sum(axis=1))
            return float(np.average(each, weights=weights))
        _, recall, f1 = precision_recall_f1(truth, called, weights)
        if self.goal == "f1":
            return float(f1.mean())
        return float((recall + precision_recall_f1(~truth, ~called, weights)[1]).mean() / 2)

    def thresholds(self, log_odds: Floats, truth: Flags, weights: Floats) -> Floats:
        """The best threshold for each column, which needs a positive, midway between two scores."""
        rankings = [Ranking.of(actual, scores) for actual, scores in zip(truth.T, log_odds.T, strict=True)]
        if self.goal == "sensitivity":
            return np.array([at_sensitivity(ranking, weights, self.sensitivity) for ranking in rankings])
        tuned = _steady_f1 if self.steady and self.goal == "f1" else _exact_f1
        # A score that never varies would have its best F1 by calling every study.
        best = np.array([tuned(r, weights) if len(r.scores) > 1 else _cut(r, -1) for r in rankings])
        return best if self.goal == "f1" else _ascend_image_f1(rankings, best, log_odds, truth, weights)


def at_sensitivity(ranking: Ranking, weights: Floats, sensitivity: float) -> float:
    """The highest threshold that keeps this share of the positives."""
    hits, _ = ranking.counts(weights)
    return _cut(ranking, int(np.argmax(hits >= sensitivity * hits[-1] - 1e-9)))


def _cut(ranking: Ranking, last: int) -> float:
    """A threshold that calls the distinct scores up to `last`; -1 calls none."""
    padded = np.concatenate([ranking.scores[:1] + 1, ranking.scores, ranking.scores[-1:] - 1])
    return float(padded[last + 1] + padded[last + 2]) / 2


def _f1_curve(ranking: Ranking, weights: Floats) -> Floats:
    hits, false = ranking.counts(weights)
    return ratio(2 * hits, hits + false + hits[-1])


def _exact_f1(ranking: Ranking, weights: Floats) -> float:
    return _cut(ranking, int(np.argmax(_f1_curve(ranking, weights))))


def _steady_f1(ranking: Ranking, weights: Floats) -> float:
    """The best threshold once each score is blurred, since the exact peak follows single studies."""
    width = 1.3 * float(ranking.truth.sum()) ** -0.2  # the usual rate of kernel smoothing
    hits, false = ranking.counts(weights)
    grid = ranking.scores[np.argmax(_f1_curve(ranking, weights))] + width * np.linspace(-8, 8, 161)
    called = np.searchsorted(-ranking.scores, -grid, side="right")
    kernel = np.exp(-(np.linspace(-3, 3, 61) ** 2) / 2)
    found, size = (
        np.convolve(np.append(0, part)[called], kernel, mode="valid") for part in (hits, hits + false)
    )
    f1 = found / (size + hits[-1] * kernel.sum())
    peak = np.flatnonzero(f1 >= f1.max() * (1 - 1e-9))
    return float(grid[30 + peak[len(peak) // 2]])


def _image_f1(hits: Floats, calls_and_positives: Floats) -> Floats:
    """An image with no finding and no call is right, and scores 1."""
    return ratio(2 * hits, calls_and_positives, otherwise=1)


def _ascend_image_f1(
    rankings: list[Ranking], start: Floats, log_odds: Floats, truth: Flags, weights: Floats
) -> Floats:
    """Move one threshold at a time to its exact best, until none moves."""
    thresholds, called = start.copy(), log_odds >= start
    hits, size = (truth & called).sum(axis=1), truth.sum(axis=1) + called.sum(axis=1)
    for _ in range(20):
        before = thresholds.copy()
        for column, ranking in enumerate(rankings):
            actual = truth[:, column]
            hits, size = hits - (actual & called[:, column]), size - called[:, column]
            gain = weights * (_image_f1(hits + actual, size + 1) - _image_f1(hits, size))
            gains = np.append(0, np.cumsum(gain[ranking.order])[ranking.ends])
            thresholds[column] = _cut(ranking, int(np.argmax(gains)) - 1)
            called[:, column] = log_odds[:, column] >= thresholds[column]
            hits, size = hits + (actual & called[:, column]), size + called[:, column]
        if np.array_equal(before, thresholds):
            break
    return thresholds
