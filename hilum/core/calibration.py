"""Log-odds, logistic regression with a Gaussian prior, and Platt scaling."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hilum.core.arrays import Floats

# A float32 score cannot lie closer to 1 than this, so nearer values carry no information.
SCORE_FLOOR = 1e-7
_LEAST_SLOPE = 0.01


def one_thread() -> AbstractContextManager[object]:
    """For many small fits: BLAS's threads gain nothing on them, and on a busy machine cost tenfold."""
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limits


def logit(probabilities: ArrayLike, floor: float = SCORE_FLOOR) -> Floats:
    """Log-odds of probabilities kept `floor` away from 0 and 1. NaN stays NaN."""
    clipped = np.clip(np.asarray(probabilities, dtype=np.float64), floor, 1 - floor)
    return np.asarray(np.log(clipped / (1 - clipped)))


def sigmoid(log_odds: ArrayLike) -> Floats:
    """The inverse of `logit`."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-np.asarray(log_odds, dtype=np.float64))))


def log_losses(log_odds: Floats, truth: NDArray[Any]) -> Floats:
    """Each prediction's negative log-likelihood."""
    losses = np.log1p(np.exp(-np.abs(log_odds))) + np.maximum(log_odds, 0) - truth * log_odds
    return np.asarray(losses)


def fit_logistic(
    features: Floats,
    truth: NDArray[Any],
    *,
    offset: Floats | float = 0.0,
    weights: Floats | None = None,
    prior: ArrayLike = 0.0,
    precision: ArrayLike = 1e-3,
) -> Floats:
    """The most probable `w` for `truth ~ sigmoid(offset + features @ w)`.

    Each coefficient has a Gaussian prior with mean `prior` and variance `1 / precision`.
    Add a column of ones for an intercept.
    """
    rows, size = features.shape
    weights = np.ones(rows) if weights is None else weights
    mean = np.broadcast_to(np.asarray(prior, dtype=np.float64), size)
    stiffness = np.broadcast_to(np.asarray(precision, dtype=np.float64), size)
    target = truth.astype(np.float64)

    def cost(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = offset + features @ coefficients
        penalty = stiffness @ (coefficients - mean) ** 2 / 2
        return float(weights @ log_losses(log_odds, target) + penalty), log_odds

    current = mean.copy()
    best, log_odds = cost(current)
    for _ in range(100):
        fitted = sigmoid(log_odds)
        gradient = (weights * (fitted - target)) @ features + stiffness * (current - mean)
        scaled = features * np.sqrt(weights * fitted * (1 - fitted))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(stiffness), gradient)
        # Newton's method converges quadratically: the error after so small a step is negligible.
        if gradient @ step < 1e-2:
            return np.asarray(current - step)
        for _ in range(40):
            trial, log_odds = cost(current - step)
            if trial < best:
                break
            step /= 2
        current, best = current - step, trial
    return current


def fit_platt(log_odds: Floats, truth: NDArray[Any], weights: Floats | None = None) -> tuple[float, float]:
    """Slope and intercept that calibrate `log_odds`. The slope is positive, so ranks are kept."""
    centre = float(log_odds.mean())
    rate = (np.average(truth, weights=weights) * len(truth) + 0.5) / (len(truth) + 1)
    level, centred = float(logit(rate)), log_odds - centre
    # The weak priors keep a handful of positives, or a perfect separation, from giving 0 or 1.
    features = np.stack([centred, np.ones(len(truth))]).T
    slope, intercept = fit_logistic(
        features, truth, weights=weights, prior=[1.0, level], precision=[0.5, 0.01]
    )
    if slope < _LEAST_SLOPE:
        slope, intercept = _LEAST_SLOPE, level
    return float(slope), float(intercept - slope * centre)
