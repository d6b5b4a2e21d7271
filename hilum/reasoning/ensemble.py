"""Several detectors as one: a weighted mean of their log-odds, finding by finding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hilum.core.arrays import Flags, Floats
from hilum.core.calibration import fit_logistic, logit, sigmoid
from hilum.core.errors import InputError
from hilum.reasoning.scores import JOINER, Detector

_PULL_TO_EQUAL = 10.0
# No weight is 0, which is kept for "does not score this finding".
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Ensemble:
    """The detectors' identities, what to call them, and their weights by detector and finding."""

    names: tuple[str, ...]
    labels: tuple[str, ...]
    weights: Floats

    @classmethod
    def equal(cls, detectors: Sequence[Detector], findings: Sequence[str]) -> "Ensemble":
        """Each finding is shared equally among the detectors that score it."""
        scoring = np.array([[finding in d.findings for finding in findings] for d in detectors], dtype=float)
        distinct = len({d.label for d in detectors}) == len(detectors)
        labels = tuple(
            d.label if d.label and distinct else f"detector {n}" for n, d in enumerate(detectors, 1)
        )
        return cls(tuple(d.name for d in detectors), labels, scoring / scoring.sum(axis=0))

    @property
    def identity(self) -> str:
        return JOINER.join(self.names) if all(self.names) else ""

    def arrange(self, detectors: Sequence[Detector]) -> list[int]:
        """Where each of our detectors stands among the given ones. Refuses any other named detector."""
        given = [detector.name for detector in detectors]
        if all(given) and sorted(given) == sorted(self.names) and len(set(given)) == len(given):
            return [given.index(name) for name in self.names]
        if given == [self.identity] and self.identity:
            return [0] * len(self.names)  # a table that kept only the combined score
        sources = [detector.label for detector in detectors]
        if sorted(sources) == sorted(self.labels) and len(set(sources)) == len(sources):
            return [sources.index(label) for label in self.labels]
        if len(given) == len(self.names) and all(
            theirs == ours or not (theirs and ours) for theirs, ours in zip(given, self.names, strict=True)
        ):
            return list(range(len(given)))
        theirs = JOINER.join(name or "an unnamed detector" for name in given)
        raise InputError(
            f"this reasoner was fitted for the detector {JOINER.join(self.labels)}, but the scores come from "
            f"{theirs}; fit one for these scores with `hilum fit`"
        )

    def combine(self, scores: Floats) -> Floats:
        """One score from scores by detector, study and finding; NaN if a detector left out one of its own."""
        if len(scores) == 1:
            return np.asarray(scores[0])
        weights = self.weights[:, None, :]
        mean = sigmoid(np.where(weights > 0, weights * logit(scores), 0).sum(axis=0))
        alone = np.where(weights == 1, scores, 0).sum(axis=0)
        return np.where((self.weights == 1).any(axis=0), alone, mean)

    def fitted(self, scores: Floats, truth: Flags, weights: Floats) -> "Ensemble":
        """Weigh the detectors by logistic regression that starts from equal weights."""
        shares = self.weights.copy()
        for column in np.flatnonzero(((shares > 0).sum(axis=0) > 1) & truth.any(axis=0)):
            members = np.flatnonzero(shares[:, column])
            log_odds = logit(scores[members, :, column]).T
            rows = ~np.isnan(log_odds).any(axis=1)
            if not rows.any():
                continue
            slopes = fit_logistic(
                np.column_stack([log_odds[rows], np.ones(rows.sum())]),
                truth[rows, column],
                weights=weights[rows],
                prior=np.append(shares[members, column], 0),
                precision=np.append(np.full(len(members), _PULL_TO_EQUAL), 0.01),
            )[:-1].clip(_LEAST_WEIGHT)
            shares[members, column] = slopes / slopes.sum()
        return replace(self, weights=shares)
