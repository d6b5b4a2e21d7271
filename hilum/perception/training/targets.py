"""What the network is taught, and how its log-odds become probabilities in the population."""

import numpy as np
from numpy.typing import NDArray

from hilum.core.arrays import Floats, ratio
from hilum.core.calibration import fit_platt, sigmoid
from hilum.core.metrics import Ranking
from hilum.perception.pyramid.stored import Calibration

_DECAY = 0.7  # of a neighbouring study's say, for each study between


def softened(
    positive: NDArray[np.bool_], patients: NDArray[np.int64], times: Floats, weight: float
) -> Floats:
    """Labels averaged with those of the patient's neighbouring studies, whose say is `weight` times a decay.

    A report often leaves out what the one before or after it names. Rows whose time is NaN stay as they are.
    """
    order = np.lexsort((times, patients))
    order = order[~np.isnan(times[order])]
    own = np.column_stack([positive, np.ones(len(positive))])
    sums = own.copy()
    for gap in range(1, min(20, len(order))):
        same = patients[order[gap:]] == patients[order[:-gap]]
        earlier, later = order[:-gap][same], order[gap:][same]
        sums[earlier] += weight * _DECAY**gap * own[later]
        sums[later] += weight * _DECAY**gap * own[earlier]
    return np.asarray(sums[:, :-1] / sums[:, -1:])


def population_weights(sample: NDArray[np.bool_], population: NDArray[np.bool_]) -> Floats:
    """Row weights under which each finding, and having none, is as common as in `population` (raking)."""
    sample, population = (np.column_stack([rows, ~rows.any(axis=1)]) for rows in (sample, population))
    margins = [
        (has, share)
        for has, share in zip(sample.T, population.mean(axis=0), strict=True)
        if 0 < has.mean() < 1
    ]
    weights = np.ones(len(sample))
    for _ in range(50):
        for has, share in margins:
            now = weights @ has / weights.sum()
            weights *= np.where(has, share / now, (1 - share) / (1 - now))
    return weights / float(weights.mean())


def calibrate(log_odds: Floats, truth: NDArray[np.bool_], weights: Floats) -> Calibration:
    """Platt scaling of one finding's held-out scores, and the threshold with the best F1."""
    slope, intercept = fit_platt(log_odds, truth, weights)
    ranking = Ranking.of(truth, sigmoid(slope * log_odds + intercept))
    hits, false = ranking.counts(weights)
    best = ranking.scores[ratio(2 * hits, hits + false + hits[-1]).argmax()] if truth.any() else 0.5
    return Calibration(slope, intercept, float(best))
