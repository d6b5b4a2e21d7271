"""Evidence from history. It speaks only about findings that the patient has had, and only from their own labels.

So a clean history, or an earlier `normal`, cannot count against a finding.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from hilum.core.arrays import Flags, Floats, Indices
from hilum.core.calibration import fit_logistic, logit
from hilum.reasoning.history import Past

TERMS = (
    "ever",
    "in_last_study",
    "share_of_studies",
    "share_fading_fast",
    "share_fading_slowly",
    "log_studies",
    "log_positives",
    "log_studies_since",
    "log_days_since",
    "image",
)
_LAST, _FAST, _DAYS, _IMAGE = map(
    TERMS.index, ("in_last_study", "share_fading_fast", "log_days_since", "image")
)
#: Precisions: one finding may well differ from the others in level, but little in shape.
_OWN_LEVEL, _OWN_SHAPE = 5.0, 40.0


@cache
def _fading(rate: float) -> Floats:
    """For each pattern of 16 labels, their sum with weights that fall by `rate` from study to study."""
    sums = np.zeros(1)
    for age in range(16):
        sums = np.concatenate([sums, sums + rate**age])
    return sums


def history_terms(past: Past, usual_log_days: float | None) -> tuple[Indices, Indices, Floats]:
    """The row and column of each finding that a patient has had, and its `TERMS` by term, `image` left 0.

    Days count from `usual_log_days`, and as 0 where unknown; with None they are left as they are.
    """
    timelines, size = past.timelines, past.timelines.labels.shape[1]
    rows, columns = np.divmod(np.flatnonzero(past.had), size)
    latest = past.latest[rows]
    cells = latest * size + columns
    studies = (past.latest - timelines.first[past.latest] + 1)[rows]
    positives, recent = timelines.counts.take(cells), timelines.recent.take(cells).astype(np.intp)
    last_positive = timelines.last_positive.take(cells)
    window = (1 << np.minimum(studies, 16)) - 1
    log_days = np.log1p(np.abs(past.days[rows] - timelines.days[last_positive]))
    terms = np.empty((len(TERMS), len(rows)))
    terms[0], terms[1], terms[2] = 1, recent & 1, positives / studies
    terms[3], terms[4] = (_fading(rate)[recent] / _fading(rate)[window] for rate in (0.5, 0.8))
    terms[5], terms[6], terms[7] = np.log(studies), np.log(positives), np.log(latest - last_positive + 1)
    terms[_DAYS] = (
        log_days if usual_log_days is None else np.where(np.isnan(log_days), 0, log_days - usual_log_days)
    )
    terms[_IMAGE] = 0
    return rows, columns, terms


@dataclass(frozen=True)
class Persistence:
    """`weights[term, finding]`, and the `thresholds` for patients who have had the finding.

    The term `image` is the log-odds so far, above the finding's `usual` ones. Its weight is mostly negative:
    what the image shows and what the history says overlap.
    """

    weights: Floats
    usual: Floats
    usual_log_days: float
    thresholds: Floats

    @property
    def image_factor(self) -> Floats:
        """How much of the image's log-odds remains for a patient who has had the finding."""
        return np.asarray(1 + self.weights[_IMAGE])

    def deltas(self, log_odds: Floats, past: Past) -> Floats:
        """What history adds to each finding's log-odds; exactly 0 where the patient has not had it."""
        rows, columns, terms = history_terms(past, self.usual_log_days)
        terms[_IMAGE] = log_odds[rows, columns] - self.usual[columns]
        told = np.einsum("tc,tc->c", terms, self.weights.take(columns, axis=1))
        deltas = np.zeros_like(log_odds)
        # The overlap would otherwise let a finding of the last study lower a very high score.
        deltas[rows, columns] = np.where(terms[_LAST] > 0, np.maximum(told, 0), told)
        return deltas


def fit_persistence(
    past: Past,
    log_odds: Floats,
    truth: Flags,
    weights: Floats,
    *,
    fitted: Flags,
    staying: Floats,
    thresholds: Floats,
) -> Persistence:
    """Learn one shape for all findings, then let each depart from it as far as its own data say.

    `staying` is the graph's log odds ratio of having a finding after a study with it and after one without.
    """
    rows, columns, terms = history_terms(past, None)
    usual = logit((weights @ truth + 0.5) / (weights.sum() + 1))
    dated = ~np.isnan(terms[_DAYS])
    usual_log_days = float(terms[_DAYS, dated].mean()) if dated.any() else 0.0
    terms[_DAYS] = np.where(dated, terms[_DAYS] - usual_log_days, 0)
    terms[_IMAGE] = log_odds[rows, columns] - usual[columns]
    kept = fitted[columns] & ~np.isnan(terms[_IMAGE])
    rows, columns, terms = rows[kept], columns[kept], terms[:, kept]
    actual, offset = truth[rows, columns], log_odds[rows, columns]

    # How rare a finding is, and how it persists in the graph, shift its level and the weight of recent studies.
    traits = np.stack([usual - usual[fitted].mean(), staying])
    pooled = fit_logistic(
        np.vstack([terms, traits[:, columns], traits[:, columns] * terms[_FAST]]).T,
        actual,
        offset=offset,
        weights=weights[rows],
        prior=np.append(np.zeros(len(TERMS) + 3), 0.5),
        precision=np.append(np.full(len(TERMS), 2.0), np.full(4, 10.0)),
    )
    learned = np.outer(pooled[: len(TERMS)], fitted)
    learned[[0, _FAST]] += pooled[len(TERMS) :].reshape(2, 2) @ traits * fitted
    precision = np.append(_OWN_LEVEL, np.full(len(TERMS) - 1, _OWN_SHAPE))
    for column in np.unique(columns):
        cells = columns == column
        learned[:, column] = fit_logistic(
            terms[:, cells].T,
            actual[cells],
            offset=offset[cells],
            weights=weights[rows[cells]],
            prior=learned[:, column],
            precision=precision,
        )
    learned[_IMAGE] = learned[_IMAGE].clip(-0.9)  # a higher score never makes a finding less likely
    return Persistence(learned, usual, usual_log_days, thresholds)
