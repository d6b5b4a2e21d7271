"""The steps of an explanation that come from the study's other findings."""

from collections.abc import Iterator

import numpy as np

from hilum.reasoning import sentences
from hilum.reasoning.counterfactuals import WhatIf
from hilum.reasoning.explanation import Step
from hilum.reasoning.sentences import score
from hilum.reasoning.switches import ALL_FINDINGS, finding_key

#: Other findings get a step each up to this number, if they move the log-odds this much; the rest share one.
_MOST_NAMED, _LEAST_NAMED = 6, 0.02


def relation_steps(study: WhatIf, column: int) -> Iterator[Step]:
    """Steps from other findings, and the relations of called findings that were not applied."""
    reasoner, named = study.reasoner, set()
    for source, step in _ruled(study, column) if reasoner.rule else _weighed(study, column):
        named.add(source)
        yield step
    counted = (reasoner.knowledge.pair_source[:, column] >= 0) & ~reasoner.constraints.exclusions[column]
    for source in np.flatnonzero(study.trace.detector_calls[0] & counted).tolist():
        if source not in named:
            key = finding_key(reasoner.findings[source])
            reason = f"{reasoner.names[source]} was called; {sentences.relation(reasoner, source, column)}"
            yield Step("graph", 0.0, f"{reason} ({_unapplied(study, key)})", key, applied=False)


def _unapplied(study: WhatIf, key: str) -> str:
    if key in study.off or ALL_FINDINGS in study.off:
        return "switched off"
    if study.reasoner.rule:
        return "not applied: its weight passes neither of the rule's thresholds"
    return "too little to list" if study.reasoner.relations else "not applied"


def _ruled(study: WhatIf, column: int) -> Iterator[tuple[int, Step]]:
    reasoner, rule, trace = study.reasoner, study.reasoner.rule, study.trace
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
    before = study.inputs.scores if reasoner.method == "rule" else trace.calibrated
    total = before[0, column] + deltas.sum()
    if not 0 <= total <= 1:
        yield -1, Step("limit", float(total.clip(0, 1) - total), "a score stays within 0..1", "limit")


def _weighed(study: WhatIf, column: int) -> Iterator[tuple[int, Step]]:
    reasoner, relations, trace = study.reasoner, study.reasoner.relations, study.trace
    if not relations or trace.signals is None:
        return
    deltas = trace.signals[0] * relations.weights[:, column]
    for source in np.argsort(-np.abs(deltas), kind="stable")[:_MOST_NAMED].tolist():
        if abs(delta := float(deltas[source])) < _LEAST_NAMED:
            break
        side = "more" if trace.signals[0, source] > 0 else "less"
        likely = f"is {side} likely than usual ({score(trace.calibrated[0, source])})"
        state = "was called" if trace.detector_calls[0, source] and study.called[source][0] else likely
        reason = f"{reasoner.names[source]} {state}; {sentences.relation(reasoner, source, column)}"
        if relations.weights[source, column] * reasoner.edges[source, column] < 0:
            reason += "; but beside this detector's own score, it points the other way"
        deltas[source] = 0
        yield source, Step("finding", delta, reason, finding_key(reasoner.findings[source]), True)
    if count := int(np.count_nonzero(deltas)):
        reason = f"{count} other finding{'s' * (count > 1)}, with little to say{' each' * (count > 1)}"
        yield -1, Step("finding", float(deltas.sum()), reason, "remainder")
