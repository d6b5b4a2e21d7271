"""Every method beside the controls, cross-validated by patient."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from hilum.core import metrics
from hilum.core.arrays import Flags, Floats, ratio
from hilum.core.calibration import fit_logistic, sigmoid
from hilum.core.errors import InputError, UsageError, notice
from hilum.core.folds import patient_folds
from hilum.core.progress import progress
from hilum.reasoning.cohort import Cohort
from hilum.reasoning.fitting import Settings, fit_reasoner, fit_thresholds, rule_problem, with_bare_rule
from hilum.reasoning.objective import Objective
from hilum.reasoning.persistence import history_terms
from hilum.reasoning.reasoner import Reasoner
from hilum.reasoning.search import search_grid

CONTROL, HISTORY_ALONE = "thresholds alone", "history alone"
EVIDENCE, WITH_HISTORY = "evidence", "evidence with history"
#: Each measure's key and title. The first six are means over the findings.
MEASURES = {
    "precision": "precision",
    "recall": "recall",
    "macro_f1": "macro F1",
    "auc": "AUC",
    "average_precision": "average precision",
    "calibration_error": "calibration error",
    "first_time_recall": "first-time recall",
    "paper_f1": "paper's F1",
    "paper_f1_gain": "gain in paper's F1",
    "macro_f1_gain": "gain in macro F1",
}
_GROUPS = (
    ("precision", "recall", "paper_f1", "paper_f1_gain"),
    ("macro_f1", "macro_f1_gain", "first_time_recall"),
    ("auc", "average_precision", "calibration_error"),
)
_BY_FINDING = (
    "precision",
    "recall",
    "f1",
    "auc",
    "average_precision",
    "calibration_error",
    "first_time_recall",
)


@dataclass(frozen=True)
class Predictions:
    """One method's results for each study, from the fold that left its patient out."""

    probabilities: Floats
    called: Flags


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`table` has a row for each method, with each measure's 95% interval; `by_finding` has one for each finding."""

    findings: tuple[str, ...]
    names: tuple[str, ...]
    studies: int
    patients: int
    folds: int
    truth: Flags
    predictions: dict[str, Predictions]
    table: pl.DataFrame
    by_finding: pl.DataFrame

    def __repr__(self) -> str:
        return repr(
            self.table.select(
                "method", "precision", "recall", "paper_f1", "macro_f1", "auc", "first_time_recall"
            )
        )

    @property
    def caption(self) -> str:
        return (
            f"{self.studies:,} studies of {self.patients:,} patients, {len(self.findings)} findings, "
            f"{self.folds} folds by patient. In brackets: 95% intervals, resampling patients. "
            "Gains are over thresholds alone."
        )

    def text_tables(self) -> Iterator[tuple[list[str], list[list[str]]]]:
        """Headers and rows for people: the paper's Table 6, then calls, then probabilities."""
        for group in _GROUPS:
            shown = [name for name in group if self.table[name].count()]
            rows = [[row["method"], *(_cell(row, name) for name in shown)] for row in self.table.to_dicts()]
            yield ["method", *(MEASURES[name] for name in shown)], rows

    def to_dict(self) -> dict[str, Any]:
        facts = {"studies": self.studies, "patients": self.patients, "folds": self.folds}
        return facts | {"methods": self.table.to_dicts(), "findings": self.by_finding.to_dicts()}


def _cell(row: dict[str, Any], name: str) -> str:
    style = "+.1%" if name.endswith("gain") else ".3f"
    value, low, high = (
        "?" if (v := row[name + end]) is None else format(v, style) for end in ("", "_low", "_high")
    )
    return (
        ""
        if row[name] is None or (row["method"] == CONTROL and name.endswith("gain"))
        else f"{value} ({low} to {high})"
    )


def evaluate_methods(
    blank: Reasoner, cohort: Cohort, settings: Settings, *, folds: int, resamples: int, use_history: bool
) -> Evaluation:
    if folds < 2 or resamples < 1:
        raise UsageError("evaluating takes at least 2 folds and 1 resample")
    patients, judged = len(np.unique(cohort.patients)), cohort.truth.any(axis=0)
    if patients < folds or not judged.any():
        raise InputError(
            f"evaluating needs at least {folds} patients (there are {patients}) and a positive study"
        )
    if np.isnan(blank.knowledge.weight).all():
        notice("the rule is left out: the graph has no weight between the scored findings")
    fold_of = patient_folds(cohort.patients, folds, seed=settings.seed)
    shape = (len(cohort), int(judged.sum()))
    predictions: dict[str, Predictions] = {}
    with progress("evaluating", 2 * folds) as advance:
        for fold in range(folds):
            rows = fold_of == fold
            train = cohort[~rows] if use_history else replace(cohort[~rows], past=None)
            for method, found in _methods(blank, train, cohort[rows], settings):
                whole = predictions.setdefault(
                    method, Predictions(np.full(shape, np.nan), np.zeros(shape, dtype=bool))
                )
                whole.probabilities[rows], whole.called[rows] = (
                    found.probabilities[:, judged],
                    found.called[:, judged],
                )
            advance(1)
        truth = cohort.truth[:, judged]
        first = truth & ~cohort.past.had[:, judged] if cohort.past else np.zeros_like(truth)
        judges = [_Judge(truth, first, found) for found in predictions.values()]
        table = _summary(
            list(predictions), judges, cohort, resamples, settings.seed, lambda: advance(folds / resamples)
        )
    findings, names = (tuple(np.array(words)[judged].tolist()) for words in (blank.findings, blank.names))
    by_finding = pl.concat(
        pl.DataFrame({"method": method, "finding": findings, "positives": truth.sum(axis=0)}).hstack(
            pl.DataFrame(judge.by_finding(cohort.weights).T, _BY_FINDING, orient="row").fill_nan(None)
        )
        for method, judge in zip(predictions, judges, strict=True)
    )
    return Evaluation(findings, names, len(cohort), patients, folds, truth, predictions, table, by_finding)


def _methods(
    blank: Reasoner, train: Cohort, test: Cohort, settings: Settings
) -> Iterator[tuple[str, Predictions]]:
    def predicted(reasoner: Reasoner) -> Predictions:
        outcome = reasoner.apply(test.inputs(reasoner))
        return Predictions(outcome.probabilities, outcome.called)

    control = fit_thresholds(blank, train, settings.objective).reasoner
    yield CONTROL, predicted(control)
    if not np.isnan(blank.knowledge.weight).all():
        rules = (
            search_grid(rule_problem(control, train), settings.maximise)
            if control.baseline.fitted.any()
            else {}
        )
        for configuration in ("boost", "discount", "both"):
            rule = rules.get(configuration)
            yield f"rule: {configuration}", predicted(with_bare_rule(control, rule) if rule else control)
    yield EVIDENCE, predicted(fit_reasoner(blank, replace(train, past=None), settings))
    if train.past:
        yield WITH_HISTORY, predicted(fit_reasoner(blank, train, settings))
        yield HISTORY_ALONE, _history_alone(train, test, settings.objective)


def _history_alone(train: Cohort, test: Cohort, objective: Objective) -> Predictions:
    """Earlier labels and no image: logistic regression on the terms of history, and the number of earlier studies."""

    def features(cohort: Cohort) -> Iterator[Floats]:
        assert cohort.past
        past = cohort.past
        rows, columns, terms = history_terms(past, usual_log_days=4)
        earlier = np.where(past.latest < 0, 0, past.latest - past.timelines.first[past.latest] + 1)
        for column in range(cohort.truth.shape[1]):
            dense = np.zeros((len(terms), len(cohort)))
            dense[:, rows[columns == column]] = terms[:, columns == column]
            yield np.vstack([dense, np.log1p(earlier), np.ones(len(cohort))]).T

    learned, held_out = (np.zeros_like(cohort.truth, dtype=np.float64) for cohort in (train, test))
    for column, (ours, theirs) in enumerate(zip(features(train), features(test), strict=True)):
        weights = fit_logistic(
            ours, train.truth[:, column], precision=np.append(np.ones(ours.shape[1] - 1), 0.01)
        )
        learned[:, column], held_out[:, column] = ours @ weights, theirs @ weights
    cuts, fitted = np.full(len(learned.T), np.inf), train.truth.any(axis=0)
    cuts[fitted] = objective.thresholds(learned[:, fitted], train.truth[:, fitted], train.weights)
    held_out[np.isnan(test.each).all(axis=0)] = np.nan
    return Predictions(sigmoid(held_out), held_out >= cuts)


class _Judge:
    """One method's measures under any weighting of the studies. Sorting and binning are done once."""

    def __init__(self, truth: Flags, first: Flags, found: Predictions) -> None:
        known = ~np.isnan(found.probabilities)
        self._rankings = [
            metrics.Ranking.of(*pair) for pair in zip(truth.T, found.probabilities.T, strict=True)
        ]
        flags = (truth & found.called, found.called, truth, first & found.called, first, known)
        self._flags = np.stack([part.T for part in flags]).astype(np.float32)
        probabilities = np.nan_to_num(found.probabilities).T
        self._bins = np.ascontiguousarray(metrics.probability_bins(probabilities))
        self._gaps = np.ascontiguousarray((probabilities - truth.T) * known.T)

    def by_finding(self, weights: Floats) -> Floats:
        """`_BY_FINDING` by finding."""
        hits, calls, positives, first_hits, first, known = self._flags @ weights.astype(np.float32)
        precision, recall = ratio(hits, calls), ratio(hits, positives, np.nan)
        areas = np.array([ranking.areas(weights) for ranking in self._rankings]).T
        gaps = [
            np.abs(np.bincount(bins, weights * gap)).sum()
            for bins, gap in zip(self._bins, self._gaps, strict=True)
        ]
        f1, first_recall = (
            ratio(2 * hits, calls + positives),
            ratio(first_hits, first, np.nan),
        )
        return np.stack([precision, recall, f1, *areas, ratio(gaps, known), first_recall])

    def overall(self, weights: Floats) -> Floats:
        """`MEASURES` up to the paper's F1. Recall of first-time findings is over all of them together."""
        each = self.by_finding(weights)[:-1]
        each[:, np.isnan(each[1])] = np.nan  # a resample without a positive says nothing of that finding
        means = ratio(np.nansum(each, axis=1), (~np.isnan(each)).sum(axis=1), np.nan)
        first_hits, first = (self._flags[3:5] @ weights.astype(np.float32)).sum(axis=1)
        return np.array([*means, ratio(first_hits, first, np.nan), metrics.harmonic_mean(means[0], means[1])])


def _summary(
    methods: list[str],
    judges: list[_Judge],
    cohort: Cohort,
    resamples: int,
    seed: int,
    advance: Callable[[], None],
) -> pl.DataFrame:
    """All methods share each resample, so a gain's interval is that of a paired difference."""
    f1s = [list(MEASURES).index(name) for name in ("paper_f1", "macro_f1")]

    def measured(weights: Floats) -> Floats:
        values = np.stack([judge.overall(weights) for judge in judges])
        advance()
        return np.hstack([values, ratio(values[:, f1s], values[0, f1s], np.nan) - 1])

    low, high = metrics.patient_bootstrap(measured, cohort.patients, resamples=resamples, seed=seed)
    values = measured(cohort.weights)
    # Resampling adds noise, which can only raise a calibration error, even past the error itself.
    parts = {"": values, "_low": np.minimum(low, values), "_high": np.maximum(high, values)}
    columns = {name + end: part[:, n] for n, name in enumerate(MEASURES) for end, part in parts.items()}
    return pl.DataFrame({"method": methods, **columns}).fill_nan(None)
