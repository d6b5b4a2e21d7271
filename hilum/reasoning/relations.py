"""Evidence from the other findings of the same study, with the graph's edges as priors."""

from dataclasses import dataclass

import numpy as np

from hilum.core.arrays import Flags, Floats, Indices
from hilum.core.calibration import fit_logistic, fit_platt, sigmoid
from hilum.reasoning.baseline import Baseline

_LEAST_SLOPE = 0.01


@dataclass(frozen=True)
class Relations:
    """`weights[a, b]` is what b's log-odds gain as the root of a's probability rises above its usual value.

    The root lets a rare finding speak, and is bounded, unlike log-odds. Each finding's own score is
    calibrated anew beside the others, by `slope` and `intercept`.
    """

    slope: Floats
    intercept: Floats
    weights: Floats
    usual: Floats

    def calibrate(self, log_odds: Floats) -> Floats:
        return log_odds * self.slope + self.intercept

    def signals(self, probabilities: Floats) -> Floats:
        """How much likelier than usual each finding is; 0 where it has no score."""
        signals = np.sqrt(probabilities) - self.usual
        signals[np.isnan(signals)] = 0
        return signals


def fit_relations(
    baseline: Baseline,
    log_odds: Floats,
    probabilities: Floats,
    truth: Flags,
    weights: Floats,
    *,
    edges: Floats,
    firmness: float,
    new: Flags,
) -> Relations:
    """Learn how far to trust each kind of edge, over all findings; then let each pair depart from that.

    `edges` holds log odds ratios by kind, source and target. `firmness` is the precision of each pair's
    prior. Pairs are learned where `new`, since for a finding that the patient has had, history says more.
    """
    size, columns = len(baseline.fitted), np.flatnonzero(baseline.fitted)
    known = ~np.isnan(log_odds)
    usual = weights @ np.sqrt(np.nan_to_num(probabilities)) / np.maximum(weights @ known, 1e-9)
    slope, intercept, pairs = baseline.slope.copy(), baseline.intercept.copy(), np.zeros((size, size))
    signals = Relations(slope, intercept, pairs, usual).signals(probabilities) * baseline.fitted
    calibrated = baseline.calibrate(log_odds)
    prior = np.tensordot(_trust(signals, calibrated, truth, weights, edges, columns), edges, axes=1)
    for column in columns:
        rows, centre = known[:, column], float(np.nanmean(calibrated[:, column]))
        # Column-major, which makes the products of Newton's method several times faster.
        features = np.asfortranarray(np.column_stack([signals[rows], np.ones(rows.sum())]))
        features[:, column] = calibrated[rows, column] - centre
        mean, precision = np.append(prior[:, column] * baseline.fitted, 0), np.full(size + 1, firmness)
        mean[column], precision[column], precision[-1] = 1, 1, 0.01
        actual, counted = truth[rows, column], weights[rows]
        learned = fit_logistic(
            features,
            actual,
            offset=centre,
            weights=counted * new[rows, column],
            prior=mean,
            precision=precision,
        )
        learned[column] = max(learned[column], _LEAST_SLOPE)
        scale, shift = 1.0, 0.0
        if not new[rows, column].all():
            scale, shift = fit_platt(features @ learned + centre, actual, counted)
        own, level = scale * learned[column], scale * (learned[-1] + centre) + shift
        slope[column], intercept[column] = own * slope[column], own * (intercept[column] - centre) + level
        pairs[:, column] = scale * learned[:-1]
    np.fill_diagonal(pairs, 0)
    return Relations(slope, intercept, pairs, usual)


def _trust(
    signals: Floats, calibrated: Floats, truth: Flags, weights: Floats, edges: Floats, columns: Indices
) -> Floats:
    """One factor for each kind of edge. It is near 0 for a detector that already knows what goes together."""
    parts = []
    for column in columns:
        rows = ~np.isnan(calibrated[:, column])
        own, counted = calibrated[rows, column], weights[rows]
        told = (edges[:, :, column] @ signals.T)[:, rows]
        # Only what the finding's own score does not already say.
        basis = np.stack([own, np.ones(len(own))])
        informative = basis * (counted * sigmoid(own) * sigmoid(-own))
        told -= told @ informative.T @ np.linalg.pinv(basis @ informative.T) @ basis
        parts.append((told, truth[rows, column], own, counted))
    told, actual, own, counted = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return fit_logistic(told.T, actual, offset=own, weights=counted, precision=1).clip(0)
