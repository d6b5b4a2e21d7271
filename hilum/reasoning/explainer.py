"""From the trace of one study to its steps, and to what would have changed each call."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from hilum.core.arrays import Floats
from hilum.core.calibration import logit, sigmoid
from hilum.reasoning import sentences
from hilum.reasoning.context import FACTS
from hilum.reasoning.counterfactuals import WhatIf
from hilum.reasoning.explanation import Explanation, FindingExplanation, Step
from hilum.reasoning.reasoner import Inputs, Reasoner
from hilum.reasoning.relation_steps import relation_steps
from hilum.reasoning.sentences import score
from hilum.reasoning.switches import HISTORY, check_keys
from hilum.reasoning.triage import REVIEW

_EXACT = 1e-16


def explain_study(
    reasoner: Reasoner, study: Mapping[str, Any], each: Floats, inputs: Inputs, without: Iterable[str]
) -> Explanation:
    """`inputs` holds the one study, and `each` its scores by detector and finding."""
    off = tuple(dict.fromkeys([without] if isinstance(without, str) else without))
    check_keys(off, reasoner.findings)
    explainer = _Explainer(reasoner, inputs, off, each)
    findings = tuple(map(explainer.finding, np.flatnonzero(~np.isnan(inputs.scores[0])).tolist()))
    triage = reasoner.triage
    if triage and not study["error"] and reasoner.cleared(explainer.trace)[0]:
        return Explanation(study["id"], findings, study["detector"], triage.verdict, triage.covers, None, off)
    return Explanation(study["id"], findings, study["detector"], REVIEW, (), study["error"], off)


@dataclass(frozen=True)
class _Explainer(WhatIf):
    """Puts row 0 of the trace into steps. `each` holds the study's scores by detector and finding."""

    each: Floats

    @cached_property
    def levels(self) -> list[list[float]]:
        """By finding: the detector's score, then the value before the constraints and after each, on our scale."""
        trace, scores = self.trace, self.inputs.scores[0]
        after = np.stack([trace.weighed[0], trace.held[0], trace.raised[0], trace.final[0]])
        if self.reasoner.rule:
            return list(np.vstack([scores, after]).T.tolist())
        moved = np.where(after == trace.weighed[0], trace.log_odds[0], logit(after, _EXACT))
        return list(np.vstack([logit(scores), moved]).T.tolist())

    def finding(self, column: int) -> FindingExplanation:
        reasoner, trace = self.reasoner, self.trace
        start = end = self.levels[column][0]
        parts = (
            self._detectors,
            self._calibration,
            partial(relation_steps, self),
            self._context,
            self._history,
            self._constraints,
        )
        steps = tuple(step for part in parts for step in part(column))
        for step in steps:
            end += step.delta
        return FindingExplanation(
            finding=reasoner.findings[column],
            name=reasoner.names[column],
            critical=bool(reasoner.constraints.critical[column]),
            detector_score=float(self.inputs.scores[0, column]),
            probability=float(trace.final[0, column]),
            threshold=float(trace.thresholds[0, column]),
            called=self.called[column][0],
            detector_called=bool(trace.detector_calls[0, column]),
            scale="score" if reasoner.rule else "log-odds",
            start=start,
            steps=steps,
            end=end,
            counterfactuals=tuple(self.counterfactuals(column)),
            detectors={label: value for label, value, _ in self._members(column)},
        )

    def _members(self, column: int) -> list[tuple[str, float, float]]:
        """Each of several detectors that scores the finding: its name, score and weight."""
        if len(self.each) == 1:
            return []
        ensemble = self.reasoner.ensemble
        members = zip(
            ensemble.labels, self.each[:, column].tolist(), ensemble.weights[:, column].tolist(), strict=True
        )
        return [member for member in members if member[2]]

    def _detectors(self, column: int) -> Iterator[Step]:
        if members := self._members(column):
            told = "; ".join(
                f"{label} scored {score(value)}, weight {weight:.2f}" for label, value, weight in members
            )
            yield Step("detectors", 0.0, f"the score combines the detectors: {told}", "detectors")

    def _calibration(self, column: int) -> Iterator[Step]:
        reasoner, start = self.reasoner, self.levels[column][0]
        if reasoner.method != "rule" and reasoner.baseline.fitted[column]:
            level = float((self.trace.calibrated if reasoner.rule else self.trace.base)[0, column])
            means = level if reasoner.rule else float(sigmoid(level))
            raw = score(self.inputs.scores[0, column])
            reason = f"from this detector, a score of {raw} means a probability of {score(means)}"
            yield Step("calibration", level - start, reason, "calibration")

    def _moved(self, column: int, before: float, delta: float) -> float:
        """A step in log-odds from `before` past the base, on our scale."""
        if not self.reasoner.rule:
            return delta
        level = self.trace.base[0, column] + before
        return float(sigmoid(level + delta) - sigmoid(level))

    def _context(self, column: int) -> Iterator[Step]:
        context, values, done = self.reasoner.context, self.variants.context, 0.0
        if not context or values is None:
            return
        for fact, value, usual, weight in zip(
            FACTS,
            values[0].tolist(),
            context.usual.tolist(),
            context.weights[:, column].tolist(),
            strict=True,
        ):
            if value == value and (delta := (value - usual) * weight):
                yield Step(
                    "context",
                    self._moved(column, done, delta),
                    sentences.fact(fact, value, usual),
                    fact,
                    True,
                )
                done += delta

    def _history(self, column: int) -> Iterator[Step]:
        past, trace, (backs, rows) = self.inputs.past, self.trace, self.earlier_arrays
        if not past or not (having := past.timelines.labels[rows, column]).any():
            return
        latest = having.argmax()
        last = sentences.earlier_study(past.timelines, int(rows[latest]), int(backs[latest]))
        reason = sentences.history(self.reasoner, past.timelines, rows, column, last)
        if trace.history is None or not self.reasoner.baseline.fitted[column]:
            yield Step(HISTORY, 0.0, f"{reason} (not applied)", HISTORY, applied=False)
            return
        usual, threshold = score(self.reasoner.thresholds[column]), score(trace.thresholds[0, column])
        reason += f"; with this history the threshold is {threshold}, not {usual}" * (usual != threshold)
        before = 0.0 if trace.context is None else float(trace.context[0, column])
        yield Step(
            HISTORY, self._moved(column, before, float(trace.history[0, column])), reason, HISTORY, True
        )

    def _constraints(self, column: int) -> Iterator[Step]:
        _, weighed, held, raised, final = self.levels[column]
        trace, names, constraints = self.trace, self.reasoner.names, self.reasoner.constraints
        if held != weighed:
            reason = f"{names[column]} is critical and the detector called it, so the call is held"
            yield Step("critical-hold", held - weighed, reason, "critical-hold")
        if raised != held:
            # At its own threshold, the parent was lifted by a call; otherwise, by a child's probability.
            by_call = trace.raised[0, column] == trace.thresholds[0, column]
            children = np.where(
                constraints.is_a[:, column], np.nan_to_num(trace.raised[0]) + by_call * trace.called[0], -1
            )
            child = int(children.argmax())
            so = "was called, so this is too" if by_call else "this is at least as likely"
            reason = f"{names[child]} is a kind of {names[column]}{' and' if by_call else ', so'} {so}"
            yield Step("is-a", raised - held, reason, "is-a")
        if final != raised:
            called = np.where(constraints.abnormal & trace.called[0], trace.final[0], -1)
            reason = (
                f"{names[called.argmax()]} was called, which excludes {names[column]}"
                if called.max() >= 0
                else f"a study that lacks a score is not called {names[column]}"
            )
            yield Step("excludes", final - raised, reason, "excludes")
