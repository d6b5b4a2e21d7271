"""From the trace of one study to its steps, and to what would have changed each call."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hilum.core.calibration import logit, sigmoid
from hilum.reasoning import sentences
from hilum.reasoning.arrays import Floats
from hilum.reasoning.context import FACTS
from hilum.reasoning.counterfactuals import WhatIf
from hilum.reasoning.explanation import Explanation, FindingExplanation, Step
from hilum.reasoning.reasoner import Inputs, Reasoner
from hilum.reasoning.sentences import score
from hilum.reasoning.switches import ALL_FINDINGS, HISTORY, check_keys, finding_key
from hilum.reasoning.triage import REVIEW

#: Other findings get a step each up to this number, if they move the log-odds this much; the rest share one.
_MOST_NAMED, _LEAST_NAMED = 6, 0.02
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
            self._others,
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

    def _others(self, column: int) -> Iterator[Step]:
        """Steps from other findings, and the relations of called findings that were not applied."""
        reasoner, named = self.reasoner, set()
        for source, step in self._ruled(column) if reasoner.rule else self._weighed(column):
            named.add(source)
            yield step
        counted = (reasoner.knowledge.pair_source[:, column] >= 0) & ~reasoner.constraints.exclusions[column]
        for source in np.flatnonzero(self.trace.detector_calls[0] & counted).tolist():
            if source not in named:
                key = finding_key(reasoner.findings[source])
                reason = (
                    f"{reasoner.names[source]} was called; {sentences.relation(reasoner, source, column)}"
                )
                yield Step("graph", 0.0, f"{reason} ({self._unapplied(key)})", key, applied=False)

    def _unapplied(self, key: str) -> str:
        if key in self.off or ALL_FINDINGS in self.off:
            return "switched off"
        if self.reasoner.rule:
            return "not applied: its weight passes neither of the rule's thresholds"
        return "too little to list" if self.reasoner.relations else "not applied"

    def _ruled(self, column: int) -> Iterator[tuple[int, Step]]:
        reasoner, rule, trace = self.reasoner, self.reasoner.rule, self.trace
        assert rule and trace.signals is not None
        weights = reasoner.knowledge.weight[:, column]
        deltas = trace.signals[0] * rule.steps(weights)
        for source in np.flatnonzero(deltas).tolist():
            kind, side, limit = (
                ("boost", "above", rule.boost_above)
                if deltas[source] > 0
                else ("discount", "below", rule.discount_below)
            )
            reason = (
                f"{reasoner.names[source]} was called; {sentences.relation(reasoner, source, column)}; "
                f"the weight, {weights[source]:.2f}, is {side} {limit:.2f}"
            )
            yield (
                source,
                Step(kind, float(deltas[source]), reason, finding_key(reasoner.findings[source]), True),
            )
        total = (self.inputs.scores if reasoner.method == "rule" else trace.calibrated)[
            0, column
        ] + deltas.sum()
        if not 0 <= total <= 1:
            yield -1, Step("limit", float(total.clip(0, 1) - total), "a score stays within 0..1", "limit")

    def _weighed(self, column: int) -> Iterator[tuple[int, Step]]:
        reasoner, relations, trace = self.reasoner, self.reasoner.relations, self.trace
        if not relations or trace.signals is None:
            return
        deltas = trace.signals[0] * relations.weights[:, column]
        for source in np.argsort(-np.abs(deltas), kind="stable")[:_MOST_NAMED].tolist():
            if abs(delta := float(deltas[source])) < _LEAST_NAMED:
                break
            side = "more" if trace.signals[0, source] > 0 else "less"
            likely = f"is {side} likely than usual ({score(trace.calibrated[0, source])})"
            state = "was called" if trace.detector_calls[0, source] and self.called[source][0] else likely
            reason = f"{reasoner.names[source]} {state}; {sentences.relation(reasoner, source, column)}"
            if relations.weights[source, column] * reasoner.edges[source, column] < 0:
                reason += "; but beside this detector's own score, it points the other way"
            deltas[source] = 0
            yield source, Step("finding", delta, reason, finding_key(reasoner.findings[source]), True)
        if count := int(np.count_nonzero(deltas)):
            reason = f"{count} other finding{'s' * (count > 1)}, with little to say{' each' * (count > 1)}"
            yield -1, Step("finding", float(deltas.sum()), reason, "remainder")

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
