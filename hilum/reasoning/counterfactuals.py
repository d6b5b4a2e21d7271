"""What would have changed a call: one study, reasoned about again without each piece of its evidence."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hilum.core.arrays import Indices
from hilum.core.calibration import logit, sigmoid
from hilum.reasoning import sentences
from hilum.reasoning.context import FACTS
from hilum.reasoning.explanation import Counterfactual
from hilum.reasoning.reasoner import Inputs, Reasoner, Trace
from hilum.reasoning.sentences import score
from hilum.reasoning.switches import ALL_FINDINGS, HISTORY, finding_key, study_key, switched

#: Earlier studies that are tried one by one, from the latest with a finding.
_STUDIES_TRIED = 8


@dataclass(frozen=True)
class WhatIf:
    """Row 0 of `trace` is the study as asked for. Each further row lacks one more of the `candidates`."""

    reasoner: Reasoner
    inputs: Inputs
    off: tuple[str, ...]

    @cached_property
    def earlier(self) -> dict[int, int]:
        """For each earlier study that is not switched off, latest first: how far back it lies, and its row."""
        rows = (
            self.inputs.past.earlier(0)[::-1].tolist() if self.inputs.past and HISTORY not in self.off else []
        )
        return {
            back: row for back, row in enumerate(rows, 1) if not self.off or study_key(back) not in self.off
        }

    @cached_property
    def earlier_arrays(self) -> tuple[Indices, Indices]:
        return np.array(list(self.earlier), dtype=np.int64), np.array(
            list(self.earlier.values()), dtype=np.int64
        )

    @cached_property
    def candidates(self) -> dict[str, str]:
        """The pieces of evidence that might have changed a call: their keys and names."""
        reasoner, past, pieces = self.reasoner, self.inputs.past, {}
        if reasoner.persistence and past:
            backs, rows = self.earlier_arrays
            for back in backs[past.timelines.labels[rows].any(axis=1)][:_STUDIES_TRIED].tolist():
                pieces[study_key(back)] = sentences.earlier_study(past.timelines, self.earlier[back], back)
            pieces[HISTORY] = "the patient's history"
        if reasoner.rule or reasoner.relations:
            kind = "call of" if reasoner.rule else "evidence from"
            pieces |= {
                finding_key(f): f"the {kind} {n}"
                for f, n in zip(reasoner.findings, reasoner.names, strict=True)
            }
            pieces[ALL_FINDINGS] = "the other findings"
        if reasoner.context:
            pieces |= {fact: f"the {fact}" for fact in FACTS}
        return pieces

    @cached_property
    def variants(self) -> Inputs:
        offs = [self.off, *((*self.off, key) for key in self.candidates)]
        return switched(self.inputs, self.reasoner.findings, offs)

    @cached_property
    def trace(self) -> Trace:
        return self.reasoner.trace(self.variants)

    @cached_property
    def called(self) -> list[list[bool]]:
        """By finding and variant."""
        return list(self.trace.called.T.tolist())

    def counterfactuals(self, column: int) -> Iterator[Counterfactual]:
        called, *others = self.called[column]
        changing = [key for key, other in zip(self.candidates, others, strict=True) if other != called]
        for key in changing:
            # All of history, or of the findings, is worth saying only where no single part suffices.
            part = {HISTORY: f"{HISTORY}:", ALL_FINDINGS: finding_key("")}.get(key)
            if not (part and any(other.startswith(part) for other in changing)):
                yield Counterfactual(
                    key, f"without {self.candidates[key]} this would {'not ' * called}be called"
                )
        if (turning := self.turning_scores[column]) == turning:
            side = (
                f"below {score(turning)} this would not"
                if called
                else f"of {score(turning)} or more this would"
            )
            yield Counterfactual("score", f"with a detector score {side} be called")

    @cached_property
    def turning_scores(self) -> list[float]:
        """For each finding, the raw score at which its call turns, all else equal; NaN if there is no plain one."""
        reasoner, trace, baseline = self.reasoner, self.trace, self.reasoner.baseline
        scores, thresholds = self.inputs.scores[0], trace.thresholds[0]
        if reasoner.method == "rule":
            turning = scores + thresholds - trace.weighed[0]
        else:
            slope = (reasoner.relations or baseline).slope
            if reasoner.persistence and self.variants.past:
                slope = slope * np.where(self.variants.past.had[0], reasoner.persistence.image_factor, 1)
            turning = sigmoid(logit(scores) + (logit(thresholds) - trace.log_odds[0]) / slope)
        turning = np.where(
            reasoner.constraints.critical, np.minimum(turning, baseline.raw_thresholds), turning
        )
        # Each is checked, since a constraint or a limit may decide the call instead.
        size, called = len(scores), trace.called[0]
        trials = self.variants[np.zeros(2 * size, dtype=np.int64)]
        for side, factor in enumerate((1 - 1e-6, 1 + 1e-6)):
            np.fill_diagonal(trials.scores[side * size : (side + 1) * size], (turning * factor).clip(0, 1))
        below, above = reasoner.trace(trials).called.reshape(2, size, size).diagonal(axis1=1, axis2=2)
        return list(np.where(above & ~below & (called == (scores >= turning)), turning, np.nan).tolist())
