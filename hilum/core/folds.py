"""Cross-validation folds that keep each patient's studies together."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


def patient_numbers(patients: pl.Series | NDArray[Any] | list[Any]) -> NDArray[np.int64]:
    """Number the patients from 0 by sorted name; a row without one is its own patient."""
    ranks = pl.Series(patients).rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    unknown = ranks < 0
    ranks[unknown] = ranks.max(initial=-1) + 1 + np.arange(unknown.sum())
    return np.asarray(ranks)


def patient_folds(
    patients: pl.Series | NDArray[Any] | list[Any], folds: int = 5, *, seed: int = 0
) -> NDArray[np.int64]:
    """Give each row a fold in `range(folds)`; the folds hold equally many patients."""
    numbers = patient_numbers(patients)
    shuffled = np.random.default_rng(seed).permutation(int(numbers.max(initial=-1)) + 1)
    return np.asarray(shuffled[numbers] % folds)
