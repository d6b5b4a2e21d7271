"""What a reasoner needs of the graph: counts for its own findings, each from the largest corpus that has it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hilum.core.arrays import Floats, Indices
from hilum.kg import Graph
from hilum.reasoning.constraints import Constraints

#: The log odds ratio that stands for "always" or "never", and caps the counted ones.
_CERTAIN = 4.0


@dataclass(frozen=True)
class Knowledge:
    """Pairs are `[a, b]`. A source is a position in `corpora`, or -1 where no corpus says anything."""

    corpora: tuple[str, ...]
    studies: Indices  #: by corpus
    positives: Indices  #: by corpus and finding
    pair_source: Indices
    together: Indices
    weight: Floats  #: the paper's; NaN where unknown
    follow_up_source: Indices
    follow_ups: Indices  #: by finding, had it, has it

    @classmethod
    def empty(cls, corpora: Sequence[str], studies: Sequence[int], size: int) -> "Knowledge":
        def zeros(*shape: int) -> Indices:
            return np.zeros(shape, dtype=np.int64)

        return cls(
            tuple(corpora),
            np.array(studies, dtype=np.int64),
            zeros(len(corpora), size),
            zeros(size, size) - 1,
            zeros(size, size),
            np.full((size, size), np.nan),
            zeros(size) - 1,
            zeros(size, 2, 2),
        )

    @classmethod
    def of(cls, graph: Graph, findings: Sequence[str]) -> "Knowledge":
        corpora = sorted(
            (c for c in graph.corpora if set(c.findings) & set(findings)), key=lambda c: -c.studies
        )
        knowledge = cls.empty([c.name for c in corpora], [c.studies for c in corpora], len(findings))
        for source, corpus in enumerate(corpora):
            ours = np.array([n for n, finding in enumerate(findings) if finding in corpus.findings])
            theirs = np.array([corpus.findings.index(findings[n]) for n in ours])
            knowledge.positives[source, ours] = corpus.positives[theirs]
            a, b = np.nonzero(
                corpus.known[np.ix_(theirs, theirs)] & (knowledge.pair_source[np.ix_(ours, ours)] < 0)
            )
            knowledge.pair_source[ours[a], ours[b]] = source
            knowledge.together[ours[a], ours[b]] = corpus.counts[theirs[a], theirs[b]]
            knowledge.weight[ours[a], ours[b]] = corpus.weight[theirs[a], theirs[b]]
            followed = corpus.transitions[theirs, 1].any(axis=1) & (knowledge.follow_up_source[ours] < 0)
            knowledge.follow_up_source[ours[followed]] = source
            knowledge.follow_ups[ours[followed]] = corpus.transitions[theirs[followed]]
        return knowledge

    def edges(self, constraints: Constraints) -> Floats:
        """Log odds ratios by source and target: first those counted, then those that the ontology implies."""
        implied = (constraints.is_a | constraints.is_a.T).astype(float) - constraints.exclusions
        counted = np.zeros_like(implied)
        a, b = np.nonzero((self.pair_source >= 0) & (implied == 0))
        source, both = self.pair_source[a, b], self.together[a, b]
        only_a, only_b = self.positives[source, a] - both, self.positives[source, b] - both
        counted[a, b] = _log_odds_ratio(both, only_a, only_b, self.studies[source] - both - only_a - only_b)
        return np.stack([counted, _CERTAIN * implied])

    def staying(self) -> Floats:
        """Each finding's log odds ratio from one study to the next; a usual one where the graph has none."""
        (neither, gained), (lost, kept) = self.follow_ups.transpose(1, 2, 0)
        ratios, known = _log_odds_ratio(kept, lost, gained, neither), self.follow_up_source >= 0
        return np.where(known, ratios, ratios[known].mean() if known.any() else _CERTAIN / 2)


def _log_odds_ratio(both: Indices, first: Indices, second: Indices, neither: Indices) -> Floats:
    """Shrunk towards 0 by its own variance, so that a small corpus claims little."""
    cells = np.stack([both, first, second, neither]) + 0.5
    ratio = np.log(cells[0] * cells[3] / (cells[1] * cells[2]))
    return np.asarray((ratio * 2 / (2 + (1 / cells).sum(axis=0))).clip(-_CERTAIN, _CERTAIN))
