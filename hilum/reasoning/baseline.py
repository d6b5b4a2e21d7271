"""Thresholds alone: each finding's calibration and threshold. This is the control, and "the detector's call"."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hilum.core.arrays import Flags, Floats
from hilum.core.calibration import SCORE_FLOOR, fit_platt, logit, sigmoid
from hilum.reasoning.ensemble import Ensemble
from hilum.reasoning.objective import Objective
from hilum.reasoning.scores import Detector


@dataclass(frozen=True)
class Baseline:
    """Platt scaling, and one operating point on both the raw and the calibrated scale."""

    fitted: Flags
    slope: Floats
    intercept: Floats
    raw_thresholds: Floats
    thresholds: Floats

    @classmethod
    def unfitted(
        cls, detectors: Sequence[Detector], ensemble: Ensemble, findings: Sequence[str]
    ) -> "Baseline":
        """Raw scores, with the detectors' own thresholds or 0.5."""
        own = np.array([[[d.thresholds.get(finding, 0.5) for finding in findings]] for d in detectors])
        thresholds, size = ensemble.combine(own)[0], len(findings)
        return cls(np.zeros(size, dtype=bool), np.ones(size), np.zeros(size), thresholds, thresholds)

    def calibrate(self, log_odds: Floats) -> Floats:
        return log_odds * self.slope + self.intercept

    def probabilities(self, scores: Floats, calibrated: Floats) -> Floats:
        """The calibrated probabilities; a finding that was not fitted keeps its score to the last digit."""
        probabilities = sigmoid(calibrated)
        probabilities[:, ~self.fitted] = scores[:, ~self.fitted]
        return probabilities

    def tuned(self, scores: Floats, truth: Flags, weights: Floats, objective: Objective) -> "Baseline":
        """Fit each finding that has a positive and a negative; the others stay as they are."""
        log_odds, known = logit(scores), ~np.isnan(scores)
        fitted = np.asarray((truth & known).any(axis=0) & (~truth & known).any(axis=0))
        slope, intercept = self.slope.copy(), self.intercept.copy()
        for column in np.flatnonzero(fitted):
            rows = known[:, column]
            slope[column], intercept[column] = fit_platt(
                log_odds[rows, column], truth[rows, column], weights[rows]
            )
        cuts = objective.thresholds(log_odds[:, fitted], (truth & known)[:, fitted], weights)
        raw, thresholds = self.raw_thresholds.copy(), self.thresholds.copy()
        raw[fitted] = np.where(cuts < logit(SCORE_FLOOR), 0, sigmoid(cuts))
        thresholds[fitted] = sigmoid(cuts * slope[fitted] + intercept[fitted])
        return Baseline(fitted, slope, intercept, raw, thresholds)
