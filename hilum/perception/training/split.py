"""The reasoning paper's stratified split by patient."""

import numpy as np
from numpy.typing import NDArray

SHARES = {"train": 0.7, "validation": 0.1, "test": 0.2}


def stratified_split(
    positive: NDArray[np.bool_], patients: NDArray[np.int64], shares: tuple[float, ...], seed: int = 0
) -> NDArray[np.int64]:
    """Each row's part, so that every finding and the rows themselves are divided in `shares`.

    Findings are dealt out from the rarest to the commonest, a whole patient at a time. `patients` are
    numbered from 0.
    """
    columns = np.column_stack(
        [positive[:, np.argsort(positive.sum(axis=0), kind="stable")], np.ones(len(patients))]
    )
    counts = np.zeros((patients.max(initial=-1) + 1, columns.shape[1]))
    np.add.at(counts, patients, columns)
    totals = np.maximum(counts.sum(axis=0), 1)
    rarest = (counts > 0).argmax(axis=1)
    shuffled = np.random.default_rng(seed).permutation(len(counts))
    # Patients with many studies go first, so that those with few can even out what is left.
    turns = np.lexsort((shuffled, -np.log2(counts[:, -1]).astype(int), rarest))
    wanted = np.outer(shares, totals) / sum(shares)
    filled = np.zeros_like(wanted)
    parts = np.zeros(len(counts), np.int64)
    for patient in turns:
        own = counts[patient]
        parts[patient] = part = (((filled + own / 2) / wanted) @ (own / totals)).argmin()
        filled[part] += own
    return parts[patients]
