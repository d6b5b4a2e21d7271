"""The reasoner: calibration, other findings, context and history, then the constraints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hilum.core.arrays import Flags, Floats, Indices
from hilum.core.calibration import logit, sigmoid
from hilum.core.errors import InputError, listed
from hilum.core.files import StrPath
from hilum.kg import Graph
from hilum.reasoning.baseline import Baseline
from hilum.reasoning.constraints import Constraints
from hilum.reasoning.context import Context, context_values
from hilum.reasoning.ensemble import Ensemble
from hilum.reasoning.history import History, Past
from hilum.reasoning.knowledge import Knowledge
from hilum.reasoning.persistence import Persistence
from hilum.reasoning.relations import Relations
from hilum.reasoning.rule import Rule
from hilum.reasoning.scores import Detector, Scores, scored_findings
from hilum.reasoning.triage import Triage

if TYPE_CHECKING:
    from hilum.reasoning.adjusted import Adjusted

Method = Literal["evidence", "rule", "threshold"]

#: Cells that are worked on at once: few enough to stay in the processor's cache.
_CHUNK_CELLS = 60_000


@dataclass(frozen=True)
class Inputs:
    """Studies as arrays. `scores` are in the reasoner's order of findings, NaN where missing."""

    scores: Floats
    context: Floats | None = None  #: from `context_values`
    past: Past | None = None
    muted: Flags | None = None  #: findings that are not to count as evidence for others

    def __getitem__(self, rows: slice | Indices | Flags) -> "Inputs":
        return Inputs(*(None if part is None else part[rows] for part in vars(self).values()))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Trace:
    """Every stage of reasoning about some studies. A delta is None where the reasoner lacks that part."""

    calibrated: Floats  #: the probabilities of thresholds alone
    detector_calls: Flags
    base: Floats  #: the log-odds that the deltas are added to
    signals: Floats | None  #: what each finding says about the others
    context: Floats | None
    history: Floats | None
    log_odds: Floats
    thresholds: Floats
    weighed: Floats  #: the probabilities before the constraints
    held: Floats
    raised: Floats
    final: Floats

    @property
    def called(self) -> Flags:
        return self.final >= self.thresholds


@dataclass(frozen=True)
class Outcome:
    probabilities: Floats
    called: Flags
    cleared: Flags  #: gets the triage's verdict


@dataclass(frozen=True, repr=False)
class Reasoner:
    """Turns one detector's scores, or one set of detectors', into findings. Made by `hilum.fit`."""

    findings: tuple[str, ...]
    names: tuple[str, ...]
    method: Method
    ensemble: Ensemble
    baseline: Baseline
    thresholds: Floats
    constraints: Constraints
    knowledge: Knowledge
    relations: Relations | None = None
    rule: Rule | None = None
    context: Context | None = None
    persistence: Persistence | None = None
    triage: Triage | None = None
    #: How it was fitted, and what cross-validation found.
    record: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def unfitted(cls, detectors: Sequence[Detector], graph: Graph) -> "Reasoner":
        """Raw scores, the detectors' own thresholds or 0.5, and the ontology's constraints."""
        findings, ontology = scored_findings(detectors), graph.ontology
        names = tuple(ontology[finding].name if finding in ontology else finding for finding in findings)
        ensemble = Ensemble.equal(detectors, findings)
        baseline = Baseline.unfitted(detectors, ensemble, findings)
        constraints, knowledge = Constraints.of(findings, ontology), Knowledge.of(graph, findings)
        return cls(
            findings, names, "threshold", ensemble, baseline, baseline.thresholds, constraints, knowledge
        )

    def __repr__(self) -> str:
        return f"<Reasoner: {self.method}, {len(self.findings)} findings, for {listed(self.ensemble.labels)}>"

    @cached_property
    def edges(self) -> Floats:
        """The graph's log odds ratio for each pair."""
        return np.asarray(self.knowledge.edges(self.constraints).sum(axis=0))

    def with_rule(self, rule: Rule) -> "Reasoner":
        """This reasoner, with the paper's rule as its way of weighing other findings."""
        return replace(self, rule=rule, relations=None)

    def save(self, path: StrPath) -> None:
        from hilum.reasoning.stored import save_reasoner

        save_reasoner(self, path)

    def check(self, detectors: Sequence[Detector]) -> list[int]:
        """Refuse detectors that this was not fitted for; else, where each of its own stands among them."""
        places = self.ensemble.arrange(detectors)
        if strange := [finding for finding in scored_findings(detectors) if finding not in self.findings]:
            raise InputError(
                f"the scores include {listed(strange)}, which this reasoner was not fitted for; fit it again "
                "with these scores, or leave those columns out"
            )
        return places

    def adjust(self, scores: Scores, history: History | None = None) -> "Adjusted":
        """Each study's result depends on nothing but its own row and its patient's earlier studies."""
        from hilum.reasoning.adjusted import Adjusted

        places = self.check(scores.detectors)
        each = scores.aligned(self.findings)
        each = each[places] if len(each) > 1 else each
        past = history.past(scores.studies, self.findings) if history else None
        inputs = Inputs(
            self.ensemble.combine(each), context_values(scores.studies) if self.context else None, past
        )
        return Adjusted(self, scores, each, inputs, self.apply(inputs))

    def apply(self, inputs: Inputs) -> Outcome:
        """`adjust` on bare arrays."""
        count, shape = len(inputs.scores), inputs.scores.shape
        outcome = Outcome(np.empty(shape), np.empty(shape, dtype=bool), np.zeros(count, dtype=bool))
        step = _CHUNK_CELLS // len(self.findings) + 1
        for rows in (slice(start, start + step) for start in range(0, count, step)):
            trace = self.trace(inputs[rows])
            outcome.probabilities[rows], outcome.called[rows] = trace.final, trace.called
            if self.triage:
                outcome.cleared[rows] = self.cleared(trace)
        return outcome

    def cleared(self, trace: Trace) -> Flags:
        """Whether each study is fully scored, below the triage threshold, and without a call that matters."""
        if not self.triage:
            return np.zeros(len(trace.final), dtype=bool)
        low = self.triage.risk.of(trace.calibrated) < self.triage.threshold
        return np.asarray(low & ~self.doubtful(trace))

    def doubtful(self, trace: Trace) -> Flags:
        """Whether each study is for review whatever its risk."""
        return np.asarray(((trace.called & self.constraints.mattering) | np.isnan(trace.final)).any(axis=1))

    def trace(self, inputs: Inputs) -> Trace:
        """Reason about the studies, keeping every stage."""
        scores, baseline, constraints = inputs.scores, self.baseline, self.constraints
        start = logit(scores)
        plain = baseline.calibrate(start)
        calibrated = baseline.probabilities(scores, plain)
        detector_calls = constraints.raise_parents(calibrated, baseline.thresholds) >= baseline.thresholds

        # `weighed` keeps its exact value wherever the log-odds stay `plain`.
        weighed, base, log_odds, signals = calibrated, plain, plain, None
        if self.rule:
            speaking = scores >= baseline.raw_thresholds
            signals = (speaking if inputs.muted is None else speaking & ~inputs.muted).astype(np.float64)
            before = scores if self.method == "rule" else calibrated
            weighed = self.rule.apply(before, signals > 0, self.knowledge.weight).clip(0, 1)
            base = log_odds = plain = logit(weighed)
        elif self.relations:
            signals = self.relations.signals(calibrated)
            signals = signals if inputs.muted is None else signals * ~inputs.muted
            base = self.relations.calibrate(start)
            log_odds = base + signals @ self.relations.weights

        context, history, thresholds = None, None, self.thresholds
        if self.context and inputs.context is not None:
            context = self.context.signals(inputs.context) @ self.context.weights
            log_odds = log_odds + context
        if self.persistence and inputs.past:
            history = self.persistence.deltas(log_odds, inputs.past)
            log_odds = log_odds + history
            thresholds = np.where(inputs.past.had, self.persistence.thresholds, thresholds)
        if log_odds is not plain:
            weighed = np.where(log_odds == plain, weighed, sigmoid(log_odds))

        held = constraints.hold(weighed, thresholds, detector_calls)
        raised = constraints.raise_parents(held, thresholds)
        final = constraints.lower_normal(raised, thresholds)
        thresholds = np.broadcast_to(thresholds, final.shape)
        return Trace(
            calibrated,
            detector_calls,
            base,
            signals,
            context,
            history,
            log_odds,
            thresholds,
            weighed,
            held,
            raised,
            final,
        )
