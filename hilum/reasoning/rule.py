"""The reasoning paper's rule: each called finding boosts or discounts the others."""

from dataclasses import dataclass

import numpy as np

from hilum.core.arrays import Flags, Floats
from hilum.core.errors import UsageError


@dataclass(frozen=True)
class Rule:
    """A called `a` adds `boost` to `b` if weight(a, b) is above `boost_above`, and takes `discount` from it
    if the weight is below `discount_below`. A pair without a weight does neither."""

    boost_above: float
    discount_below: float
    boost: float
    discount: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value <= 1:
                raise UsageError(f"the rule's {name.replace('_', ' ')} lies in 0..1, unlike {value:g}")

    def steps(self, weight: Floats) -> Floats:
        """What a call of each row's finding adds to each column's."""
        return self.boost * (weight > self.boost_above) - self.discount * (weight < self.discount_below)

    def apply(self, scores: Floats, called: Flags, weight: Floats) -> Floats:
        """The scores after one pass over the calls; they may leave 0..1."""
        # Rounding makes three steps of 0.1 equal to one of 0.3, in whatever order they were added.
        return np.asarray(scores + np.round(called.astype(np.float64) @ self.steps(weight), 10))
