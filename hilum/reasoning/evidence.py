"""Fitting the evidence method. A kind of evidence is switched on only if cross-validation by patient says so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from hilum.core.arrays import Flags, Floats, ratio
from hilum.core.calibration import log_losses, logit, sigmoid
from hilum.core.metrics import Ranking
from hilum.reasoning.cohort import Cohort
from hilum.reasoning.context import fit_context
from hilum.reasoning.objective import Objective, at_sensitivity
from hilum.reasoning.persistence import fit_persistence
from hilum.reasoning.reasoner import Inputs, Reasoner, Trace
from hilum.reasoning.relations import fit_relations

#: Precisions of a pair's prior that are tried: from following the graph alone to following the data.
_FIRMNESS = (1000.0, 10.0, 1.0)
#: Standard errors by which held-out likelihood must improve. That findings persist is known, so it takes less proof.
_CLEARLY, _CLEARLY_FOR_HISTORY = 1.645, 1.0
#: The least relative gain for evidence without history. Tuning thresholds anew moves F1 half this much by luck.
_WORTHWHILE = 0.01
#: The relative loss, on studies without a history, that bars evidence from coming with history. A smaller one is
#: luck: barring it too cost F1 with history, and did not raise it without.
_HARMFUL = 0.015


@dataclass(frozen=True)
class Learner:
    """A reasoner with the studies that it learns from. Each step gives a learner that knows more."""

    reasoner: Reasoner
    cohort: Cohort
    objective: Objective

    @cached_property
    def inputs(self) -> Inputs:
        return self.cohort.inputs(self.reasoner)

    @cached_property
    def trace(self) -> Trace:
        return self.reasoner.trace(self.inputs)

    @property
    def _new(self) -> Flags:
        return ~self.cohort.past.had if self.cohort.past else np.ones_like(self.cohort.truth)

    def _with(self, **parts: Any) -> "Learner":
        return replace(self, reasoner=replace(self.reasoner, **parts))

    def with_relations(self, firmness: float) -> "Learner":
        reasoner, cohort = self.reasoner, self.cohort
        relations = fit_relations(
            reasoner.baseline,
            logit(self.inputs.scores),
            self.trace.calibrated,
            cohort.truth,
            cohort.weights,
            edges=reasoner.knowledge.edges(reasoner.constraints),
            firmness=firmness,
            new=self._new,
        )
        return self._with(relations=relations)

    def with_context(self) -> "Learner":
        cohort, fitted = self.cohort, self.reasoner.baseline.fitted
        return self._with(
            context=fit_context(cohort.context, self.trace.log_odds, cohort.truth, cohort.weights, fitted)
        )

    def with_thresholds(self) -> "Learner":
        """Tune thresholds for the evidence so far."""
        cohort, fitted, steady = (
            self.cohort,
            self.reasoner.baseline.fitted,
            replace(self.objective, steady=True),
        )
        cuts = logit(self.reasoner.thresholds)
        cuts[fitted] = steady.thresholds(
            self.trace.log_odds[:, fitted], cohort.truth[:, fitted], cohort.weights
        )
        if cohort.past and cohort.past.had.any():
            cuts -= self._safe_lowering(cuts)
        return self._with(thresholds=np.where(fitted, sigmoid(cuts), self.reasoner.thresholds))

    def _safe_lowering(self, cuts: Floats) -> float:
        """How far all thresholds must fall to call more first-time findings than the control does.

        That is asked of all findings together, by a standard error so that it holds on other patients, and of the
        mean over findings, where a rare one counts as much as a common one.
        """
        rows, columns = np.nonzero(self.cohort.truth & self._new & self.reasoner.baseline.fitted)
        control, weights = self.trace.detector_calls[rows, columns], self.cohort.weights[rows]
        held = control & self.reasoner.constraints.critical[columns]
        margins = np.where(held, np.inf, self.trace.log_odds[rows, columns] - cuts[columns])
        finding_totals = np.bincount(columns, weights)[columns]
        for lowering in np.arange(0, 3, 0.005):
            gains = weights * ((margins >= -lowering).astype(float) - control)
            if gains.sum() >= np.sqrt(gains @ gains) and (gains / finding_totals).sum() >= 0:
                break
        return float(lowering)

    def with_history(self) -> "Learner":
        reasoner, cohort, past = self.reasoner, self.cohort, self.cohort.past
        assert past
        persistence = fit_persistence(
            past,
            self.trace.log_odds,
            cohort.truth,
            cohort.weights,
            fitted=reasoner.baseline.fitted,
            staying=reasoner.knowledge.staying(),
            thresholds=reasoner.thresholds.copy(),
        )
        log_odds = self.trace.log_odds + persistence.deltas(self.trace.log_odds, past)
        for column in np.flatnonzero(
            reasoner.baseline.fitted & (cohort.truth & past.had).any(axis=0)
        ).tolist():
            persistence.thresholds[column] = self._threshold_after_history(column, log_odds[:, column])
        return self._with(persistence=persistence)

    def _threshold_after_history(self, column: int, log_odds: Floats) -> float:
        """For patients who have had the finding. The others' threshold must stay as it is without history."""
        had, truth, weights = ~self._new[:, column], self.cohort.truth[:, column], self.cohort.weights
        threshold = float(self.reasoner.thresholds[column])
        called = self.trace.weighed[:, column] >= threshold
        if self.objective.goal == "sensitivity":
            kept = max(
                self.objective.sensitivity, np.average(called[truth & had], weights=weights[truth & had])
            )
            return float(sigmoid(at_sensitivity(Ranking.of(truth[had], log_odds[had]), weights[had], kept)))
        for _ in range(5 if self.objective.goal == "f1" else 0):
            # A call raises F1 exactly when its probability is above half the F1.
            calls = np.where(had, log_odds >= logit(threshold), called)
            threshold = (
                float(ratio(weights @ (calls & truth), weights @ calls + weights @ truth)) or threshold
            )
        return threshold


Stage = Callable[[Learner], Learner]


@dataclass(frozen=True, eq=False)
class _Trial:
    """The same stages learned in each fold, and judged on the patients that the fold left out."""

    learners: Sequence[Learner]
    tests: Sequence[Cohort]
    stages: tuple[Stage, ...] = ()

    def then(self, stage: Stage) -> "_Trial":
        return _Trial([stage(learner) for learner in self.learners], self.tests, (*self.stages, stage))

    @cached_property
    def _held_out(self) -> tuple[Floats, Flags]:
        losses, calls = [], []
        for learner, test in zip(self.learners, self.tests, strict=True):
            reasoner = learner.reasoner
            trace = reasoner.trace(test.inputs(reasoner))
            each = np.nansum(log_losses(trace.log_odds, test.truth)[:, reasoner.baseline.fitted], axis=1)
            losses.append(np.bincount(np.unique(test.patients, return_inverse=True)[1], each * test.weights))
            calls.append(trace.called)
        return np.concatenate(losses), np.concatenate(calls)

    @property
    def loss(self) -> float:
        return float(self._held_out[0].sum())

    @cached_property
    def value(self) -> float:
        truth = np.concatenate([test.truth for test in self.tests])
        weights, judged = np.concatenate([test.weights for test in self.tests]), truth.any(axis=0)
        return self.learners[0].objective.value(truth[:, judged], self._held_out[1][:, judged], weights)

    def clearly_likelier(self, other: "_Trial", errors: float = _CLEARLY) -> bool:
        """F1 alone is too noisy to tell evidence from luck; the likelihood, patient by patient, is not."""
        gains = other._held_out[0] - self._held_out[0]
        return bool(gains.sum() > max(errors * gains.std() * np.sqrt(len(gains)), 1))


def fit_evidence(
    whole: Learner, learners: Sequence[Learner], tests: Sequence[Cohort], *, relations: bool
) -> Reasoner:
    """Add to thresholds alone what helps. `learners` hold thresholds alone for each fold, and `tests` the rest."""
    cohort = whole.cohort
    trial = control = _Trial(learners, tests)
    if relations and whole.reasoner.baseline.fitted.sum() > 1:
        related = control.then(partial(Learner.with_relations, firmness=_FIRMNESS[0]))
        for firmness in _FIRMNESS[1:]:
            freer = control.then(partial(Learner.with_relations, firmness=firmness))
            related = min(related, freer, key=lambda candidate: candidate.loss)
        trial = related if related.clearly_likelier(trial) else trial
    if not np.isnan(cohort.context).all():
        informed = trial.then(Learner.with_context)
        trial = informed if informed.clearly_likelier(trial) else trial
    trial = trial if trial is control else trial.then(Learner.with_thresholds)
    best = plain = trial if trial.value > (1 + _WORTHWHILE) * control.value else control
    if cohort.past and cohort.past.had.any():
        # Many studies come without a history, so what goes with it must do no harm by itself.
        beneath = trial if trial.value > (1 - _HARMFUL) * control.value else control
        informed = beneath.then(Learner.with_history)
        if informed.clearly_likelier(beneath, _CLEARLY_FOR_HISTORY) and informed.value > best.value:
            best, plain = informed, beneath
    values = {"thresholds_alone": control.value, "without_history": plain.value}
    values |= {"with_history": best.value} if best is not plain else {}
    for stage in best.stages:
        whole = stage(whole)
    return replace(whole.reasoner, record={**whole.reasoner.record, "cross_validation": values})
