"""What holds under every method: the critical hold, is-a, and `normal` against what excludes it.

A finding is called exactly when its probability reaches its threshold, so each constraint moves probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hilum.core.arrays import Flags, Floats
from hilum.ontology import NORMAL, Ontology

#: How far below its threshold `normal` is put, relatively; enough to survive rounding in a table.
_BELOW = 0.99


@dataclass(frozen=True)
class Constraints:
    """The ontology's facts about the scored findings."""

    critical: Flags
    is_a: Flags  #: whether the row's finding is a kind of the column's, at any distance
    abnormal: Flags  #: excludes `normal`
    normal: Flags  #: is `normal`

    @classmethod
    def of(cls, findings: Sequence[str], ontology: Ontology) -> "Constraints":
        """A finding that the ontology lacks is taken to be abnormal, and otherwise free."""
        harmless = set(ontology) - ontology.excludes(NORMAL)
        ancestors = [ontology.ancestors(f) if f in ontology else frozenset() for f in findings]
        return cls(
            np.array([f in ontology and ontology[f].critical for f in findings]),
            np.array([[other in above for other in findings] for above in ancestors]),
            np.array([f not in harmless for f in findings]),
            np.array([f == NORMAL for f in findings]),
        )

    @property
    def mattering(self) -> Flags:
        """The findings that triage must not miss."""
        return self.abnormal | self.critical

    @cached_property
    def exclusions(self) -> Flags:
        """The pairs of `normal` and an abnormal finding, both ways round."""
        return np.outer(self.normal, self.abnormal) | np.outer(self.abnormal, self.normal)

    @cached_property
    def _children_first(self) -> list[tuple[int, int]]:
        depth = self.is_a.sum(axis=1)
        return sorted(((int(c), int(a)) for c, a in np.argwhere(self.is_a)), key=lambda pair: -depth[pair[0]])

    def hold(self, probabilities: Floats, thresholds: Floats, detector_calls: Flags) -> Floats:
        """Lift a critical finding that the detector calls to its threshold."""
        held = probabilities.copy()
        for column in np.flatnonzero(self.critical):
            held[:, column] = np.maximum(held[:, column], detector_calls[:, column] * thresholds[..., column])
        return held

    def raise_parents(self, probabilities: Floats, thresholds: Floats) -> Floats:
        """Make each parent as likely as its children, and called if one of them is."""
        if not self._children_first:
            return probabilities
        raised = probabilities.copy()
        for child, parent in self._children_first:
            floor = np.fmax(
                raised[:, child], (raised[:, child] >= thresholds[..., child]) * thresholds[..., parent]
            )
            raised[:, parent] = np.maximum(raised[:, parent], floor)
        return raised

    def lower_normal(self, probabilities: Floats, thresholds: Floats) -> Floats:
        """Un-call `normal` beside an abnormal finding that is called, or that has no score."""
        if not self.normal.any():
            return probabilities
        lowered, column = probabilities.copy(), int(self.normal.argmax())
        against = self.abnormal & ~(probabilities < thresholds)
        strongest = np.where(against, np.nan_to_num(probabilities), 0).max(axis=1)
        ceiling = np.minimum(1 - strongest, _BELOW * thresholds[..., column])
        lowered[:, column] = np.minimum(lowered[:, column], np.where(against.any(axis=1), ceiling, 1))
        return lowered
