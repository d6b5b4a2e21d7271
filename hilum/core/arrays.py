"""Array types, and division. Unless a docstring says otherwise, rows are studies and columns are findings."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0.0) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(bottom) != 0, np.divide(top, bottom), otherwise)
