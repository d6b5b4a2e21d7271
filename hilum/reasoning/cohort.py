"""Scores joined with the truth, and with history: what a reasoner is fitted and evaluated on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hilum.core.arrays import Flags, Floats, Indices
from hilum.core.errors import InputError, listed, notice
from hilum.core.folds import patient_numbers
from hilum.core.studies import match_rows
from hilum.ontology import NORMAL, Ontology
from hilum.ontology.labels import LabelTable, State
from hilum.reasoning.constraints import Constraints
from hilum.reasoning.context import FACTS, context_values
from hilum.reasoning.history import History, Past
from hilum.reasoning.reasoner import Inputs, Reasoner
from hilum.reasoning.score_table import check_join
from hilum.reasoning.scores import Scores


@dataclass(frozen=True)
class Cohort:
    """Every array has a row for each study, except that `each` goes by detector first."""

    each: Floats
    truth: Flags  #: false where the finding is not labelled or has no score
    suspected: Flags  #: at least possible
    normal: Flags | None  #: labelled normal, if the truth has such a column
    patients: Indices
    context: Floats
    past: Past | None
    weights: Floats

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Flags | Indices) -> "Cohort":
        each, *others = vars(self).values()
        return Cohort(each[:, rows], *(None if part is None else part[rows] for part in others))  # type: ignore[arg-type]

    def inputs(self, reasoner: Reasoner) -> Inputs:
        return Inputs(reasoner.ensemble.combine(self.each), self.context, self.past)


def join_cohort(scores: Scores, truth: LabelTable, history: History | None, ontology: Ontology) -> Cohort:
    """The studies that have both scores and truth, in the order of their ids. Gives notice of all else."""
    if truth.studies.is_empty():
        raise InputError(f"{truth.name}: has no rows")
    rows = match_rows(scores.studies["id"], truth.studies["id"])
    check_join(scores.studies, truth.studies, rows, scores.name, truth.name)
    if (rows < 0).any():
        notice(
            f"{scores.name}: left out, as {truth.name} lacks the id: {listed(scores.studies['id'].filter(rows < 0))}"
        )
    scored = np.logical_or.reduce([~np.isnan(values).all(axis=1) for values in scores.values])
    if not scored.all():
        notice(
            f"{scores.name}: left out for having no scores: {listed(scores.studies['id'].filter(~scored))}"
        )
    kept = scores.studies["id"].arg_sort().to_numpy().astype(np.int64)
    kept = kept[(scored & (rows >= 0))[kept]]
    if not len(kept):
        raise InputError(f"{scores.name}: no study has both scores and a row in {truth.name}")
    scores, labelled = scores.take(kept), truth.studies[rows[kept]]
    studies = labelled.with_columns(
        labelled[name].fill_null(scores.studies[name])
        if name == "patient"
        else scores.studies[name].fill_null(labelled[name])
        for name in ("id", "patient", "order", "date")
        if name in scores.studies.columns
    )
    if history:
        history.review(studies)
        studies = studies.with_columns(history.patients_of(studies))
    if studies["patient"].is_null().all():
        notice(
            "no table names the patients, so each study counts as its own; results flatter if some share one"
        )

    findings, each = scores.findings, scores.aligned(scores.findings)
    states = _states(truth, rows[kept], findings)
    missing = np.zeros(states.shape, dtype=bool)
    for detector, layer in zip(scores.detectors, each, strict=True):
        missing |= np.isnan(layer) & np.isin(findings, detector.findings)
    positive = (states >= State.PROBABLE) & ~missing
    _review(scores, truth, labelled, positive, missing)
    if (
        len(kept) > 1
        and (flat := np.fmax.reduce(each, axis=(0, 1)) == np.fmin.reduce(each, axis=(0, 1))).any()
    ):
        notice(
            f"{scores.name}: every study has the same score for {listed(np.array(findings)[flat])}, so it says nothing"
        )
    normal = _normal(truth, ontology)[rows[kept]] if NORMAL in truth.findings else None
    past = history.past(studies, findings) if history else None
    patients, context = patient_numbers(studies["patient"]), context_values(scores.studies)
    return Cohort(
        each, positive, states >= State.POSSIBLE, normal, patients, context, past, np.ones(len(kept))
    )


def _normal(truth: LabelTable, ontology: Ontology) -> Flags:
    """Labelled normal, with nothing suspected that triage must not miss, whether the detector scores it or not."""
    suspected = truth.states[:, Constraints.of(truth.findings, ontology).mattering] >= State.POSSIBLE
    return np.asarray(truth.positive[:, truth.findings.index(NORMAL)] & ~suspected.any(axis=1))


def _states(truth: LabelTable, rows: Indices, findings: tuple[str, ...]) -> Indices:
    """The truth about the scored findings. A parent without a column is unknown: it may have unlisted kinds."""
    states = np.zeros((len(rows), len(findings)), dtype=np.int64)
    for column, finding in enumerate(findings):
        if finding in truth.findings:
            states[:, column] = truth.states[rows, truth.findings.index(finding)]
    return states


def _review(
    scores: Scores, truth: LabelTable, labelled: pl.DataFrame, positive: Flags, missing: Flags
) -> None:
    findings = np.array(scores.findings)
    shared = np.isin(findings, truth.findings)
    if not shared.any() and NORMAL not in truth.findings:
        raise InputError(
            f"{truth.name}: labels none of the scored findings ({listed(findings)}), but {listed(truth.findings)}"
        )
    causes = {
        "no column": ~shared,
        "no positive study": shared & ~positive.any(axis=0),
        "no negative study": (positive | missing).all(axis=0) & positive.any(axis=0),
    }
    for cause, which in causes.items():
        if which.any():
            notice(
                f"{truth.name} has {cause} for {listed(findings[which])}, so the raw score is kept, not fitted"
            )
    if missing.any():
        notice(
            f"{scores.name}: {missing.any(axis=1).sum():,} studies have a missing score, and are left out of that "
            f"finding's fit: {listed(findings[missing.any(axis=0)])}"
        )
    if unscored := [
        finding for finding in truth.findings if finding not in scores.findings and finding != NORMAL
    ]:
        notice(f"{scores.name}: not assessed, as only the truth has them: {listed(unscored)}")
    # Evidence that `adjust` will not see must not shape the thresholds.
    given = [column.name for column in scores.studies if column.count()]
    if unused := [fact for fact in FACTS if fact not in given and labelled[fact].count()]:
        notice(f"{listed(unused)}: only in {truth.name}, so not used; to use them, add them to the scores")
