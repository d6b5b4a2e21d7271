"""Evidence from age, sex and view. What is missing counts as usual, and so adds nothing."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hilum.core.arrays import Flags, Floats, ratio
from hilum.core.calibration import fit_logistic

FACTS = ("age", "sex", "view")
_CODES = {"sex": {"F": 0.0, "M": 1.0}, "view": {"PA": 0.0, "AP": 1.0}}
#: The prior's spread in log-odds: for a year of age, and between the sexes and the views.
_SPREAD = np.array([0.02, 0.4, 0.4])


def context_values(studies: pl.DataFrame) -> Floats:
    """Years of age, 1 for male and 1 for AP; NaN where unknown."""
    values = np.full((len(studies), len(FACTS)), np.nan)
    for column, fact in enumerate(FACTS):
        if fact in studies.columns and studies[fact].null_count() < len(studies):
            cells = studies[fact]
            coded = cells.replace_strict(_CODES[fact], default=None) if fact in _CODES else cells
            values[:, column] = coded.cast(pl.Float64).to_numpy()
    return values


@dataclass(frozen=True)
class Context:
    """`weights[fact, finding]` is the gain in log-odds for each unit above the fact's `usual` value."""

    weights: Floats
    usual: Floats

    def signals(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), 0, values - self.usual)


def fit_context(values: Floats, log_odds: Floats, truth: Flags, weights: Floats, fitted: Flags) -> Context:
    """What the facts add to `log_odds`, which stay right for a study that has none of them."""
    usual = ratio(weights @ np.nan_to_num(values), weights @ ~np.isnan(values))
    context = Context(np.zeros((len(FACTS), len(fitted))), usual)
    signals = context.signals(values)
    for column in np.flatnonzero(fitted):
        rows = ~np.isnan(log_odds[:, column])
        context.weights[:, column] = fit_logistic(
            signals[rows],
            truth[rows, column],
            offset=log_odds[rows, column],
            weights=weights[rows],
            precision=_SPREAD**-2,
        )
    return context
