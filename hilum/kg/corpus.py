"""One corpus's counts, and the statistics that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from hilum.core.arrays import Floats, ratio
from hilum.core.errors import InputError, listed
from hilum.ontology import Ontology

Counts = NDArray[np.int64]

_ratio = partial(ratio, otherwise=np.nan)

Z_95 = 1.959963984540054


@dataclass(frozen=True, eq=False)
class Corpus:
    """Arrays are indexed like `findings`, pairs as `[a, b]`. NaN means unknown, which is not the same as rare."""

    name: str
    findings: tuple[str, ...]
    studies: int
    #: studies with both findings; the diagonal holds each finding's positives
    counts: Counts
    #: false for a finding with itself or its own ancestor, which is not co-occurrence
    paired: NDArray[np.bool_]
    #: a patient's consecutive studies, by `[finding, had it, has it]`; all zero where the corpus has no order
    transitions: Counts
    #: where the studies came from
    sources: tuple[str, ...] = ()

    def summary(self) -> dict[str, str | int]:
        followed = int(self.transitions[0].sum())
        return {
            "corpus": self.name,
            "studies": self.studies,
            "findings": len(self.findings),
            "follow_ups": followed,
        }

    @property
    def positives(self) -> Counts:
        return self.counts.diagonal()

    @cached_property
    def prevalence(self) -> Floats:
        return _ratio(self.positives, np.array(self.studies))

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        """The pairs that the corpus says something about: `a` occurs in it."""
        return self.paired & (self.positives > 0)[:, None]

    @cached_property
    def weight(self) -> Floats:
        """The paper's weight: the count scaled to 0..1 between `a`'s least and greatest count.

        Where these are equal, it is 1 for a pair that occurs and 0 for one that does not.
        """
        least = self.counts.min(axis=1, where=self.paired, initial=self.studies, keepdims=True)
        greatest = self.counts.max(axis=1, where=self.paired, initial=0, keepdims=True)
        scaled = np.where(greatest > least, _ratio(self.counts - least, greatest - least), self.counts > 0)
        return np.where(self.known, scaled, np.nan)

    @cached_property
    def conditional(self) -> Floats:
        """P(b | a)."""
        return np.where(self.known, _ratio(self.counts, self.positives[:, None]), np.nan)

    @cached_property
    def lift(self) -> Floats:
        """P(b | a) / P(b)."""
        return _ratio(self.conditional, self.prevalence)

    @cached_property
    def lift_interval(self) -> tuple[Floats, Floats]:
        """Wilson's 95% interval for P(b | a), over P(b). It takes studies as independent and P(b) as known."""
        share, spread = self.conditional, _ratio(np.array(Z_95**2), self.positives[:, None])
        centre = share + spread / 2
        margin = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
        low = np.minimum(((centre - margin) / (1 + spread)).clip(0), share)
        high = np.maximum(((centre + margin) / (1 + spread)).clip(None, 1), share)
        return _ratio(low, self.prevalence), _ratio(high, self.prevalence)

    @cached_property
    def persistence(self) -> Floats:
        """P(in a patient's next study | in this one)."""
        return _ratio(self.transitions[:, 1, 1], self.transitions[:, 1].sum(axis=1))

    @cached_property
    def onset(self) -> Floats:
        """P(in a patient's next study | not in this one)."""
        return _ratio(self.transitions[:, 0, 1], self.transitions[:, 0].sum(axis=1))


def unrelated(findings: Sequence[str], ontology: Ontology) -> NDArray[np.bool_]:
    """The pairs of different findings of which neither is a kind of the other."""
    above: NDArray[np.bool_] = np.array(
        [[a == b or b in ontology.ancestors(a) for b in findings] for a in findings], bool
    )
    return ~(above | above.T)


def pool(corpora: Sequence[Corpus], name: str) -> Corpus:
    """One corpus with the sum of the counts: exactly what counting all studies at once gives.

    For persistence that needs each patient's studies to be in one of the corpora.
    """
    first = corpora[0]
    counts, transitions = np.zeros_like(first.counts), np.zeros_like(first.transitions)
    for corpus in corpora:
        check_same_findings(first.name, first.findings, corpus.name, corpus.findings)
        order = [corpus.findings.index(finding) for finding in first.findings]
        counts += corpus.counts[np.ix_(order, order)]
        transitions += corpus.transitions[order]
    sources = tuple(dict.fromkeys(source for corpus in corpora for source in corpus.sources))
    return Corpus(
        name, first.findings, sum(c.studies for c in corpora), counts, first.paired, transitions, sources
    )


def check_same_findings(one: str, these: Sequence[str], other: str, those: Sequence[str]) -> None:
    if odd := sorted(set(these) ^ set(those)):
        raise InputError(f"'{one}' and '{other}' cannot be one corpus: only one of them labels {listed(odd)}")
