"""Clearing normal studies, with a one-sided 95% bound on the sensitivity to abnormal ones."""

import math
from dataclasses import dataclass

import numpy as np

from hilum.core.arrays import Flags, Floats, Indices
from hilum.core.calibration import SCORE_FLOOR, fit_logistic, logit

CLEARED, RULED_OUT, REVIEW = "cleared", "ruled-out", "review"
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Risk:
    """The log-odds that a study is abnormal, from the image alone, so the bound holds with or without history."""

    findings: Flags
    normal: Flags
    weights: Floats  #: of the findings together, of `normal`, and the intercept

    def of(self, probabilities: Floats) -> Floats:
        """NaN where a score that it needs is missing."""
        return self._features(probabilities) @ self.weights

    def fitted(self, probabilities: Floats, abnormal: Flags) -> "Risk":
        features = self._features(probabilities)
        rows = ~np.isnan(features).any(axis=1)
        weights = fit_logistic(features[rows], abnormal[rows], prior=self.weights, precision=[2, 2, 0.01])
        return Risk(self.findings, self.normal, np.append(weights[:2].clip(0.01), weights[2]))

    def _features(self, probabilities: Floats) -> Floats:
        expected = -np.log1p(-probabilities[:, self.findings].clip(SCORE_FLOOR, 1 - SCORE_FLOOR)).sum(axis=1)
        together = np.log(expected) if self.findings.any() else expected
        return np.column_stack(
            [together, -logit(probabilities[:, self.normal]).sum(axis=1), np.ones(len(expected))]
        )


@dataclass(frozen=True)
class Triage:
    """A study whose risk is below `threshold` gets the `verdict`, for what `covers` lists."""

    verdict: str
    covers: tuple[str, ...]
    sensitivity: float
    risk: Risk
    threshold: float


@dataclass(frozen=True)
class Bound:
    """The highest safe threshold and the sensitivity that it assures, or None and the abnormal studies needed."""

    threshold: float | None
    assured: float
    missed: int
    needed: int


def safe_threshold(risks: Floats, patients: Indices, sensitivity: float) -> Bound:
    """From the held-out risks of abnormal studies, by the Clopper-Pearson bound.

    One patient's studies are alike, so their number is divided by the design effect.
    """
    from scipy.special import betaincinv

    count, effect = len(risks), _design_effect(risks, patients, 1 - sensitivity)
    needed = math.ceil(effect * math.log(1 - CONFIDENCE) / math.log(sensitivity))
    missed = np.arange(min(int(count * (1 - sensitivity)) + 1, count))
    assured = betaincinv((count - missed) / effect, missed / effect + 1, 1 - CONFIDENCE)
    most = int((assured >= sensitivity).sum()) - 1
    if most < 0:
        return Bound(None, 0.0, 0, needed)
    # The margin keeps a study that ties with the first one kept from slipping under by rounding.
    return Bound(float(np.sort(risks)[most]) - 1e-9, float(assured[most]), most, needed)


def _design_effect(risks: Floats, patients: Indices, miss_rate: float) -> float:
    """How much more the count of low risks varies between patients than between independent studies.

    So few are missed that the estimate there is rough, so it is also taken at a wider cut.
    """
    effect, sizes = 1.0, np.bincount(patients)
    for rate in (miss_rate, max(0.05, miss_rate)) if len(risks) else ():
        low = risks <= np.quantile(risks, rate)
        share = low.mean()
        if share < 1:
            spread = ((np.bincount(patients, low) - share * sizes) ** 2).sum()
            effect = max(effect, round(spread / (len(risks) * share * (1 - share)), 9))
    return float(effect)
