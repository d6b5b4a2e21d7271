"""Array types. Unless a docstring says otherwise, rows are studies and columns are findings."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int64]
