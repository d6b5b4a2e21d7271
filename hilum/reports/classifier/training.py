"""Fitting a classifier: choosing features, learning their weights, and calibrating."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from hilum.core.arrays import Floats, ratio
from hilum.core.calibration import fit_platt, logit
from hilum.core.errors import InputError, listed, notice
from hilum.reports.classifier.concepts import ConceptReader
from hilum.reports.classifier.examples import Examples, Integers
from hilum.reports.classifier.learners import Learner, Matrix, blend, diffuse, machine, selective
from hilum.reports.classifier.model import Classifier
from hilum.reports.classifier.settings import Settings
from hilum.reports.classifier.words import Cells, tally, terms, weighted
from hilum.reports.labeller import Labeller

CALIBRATION_FOLDS = 5
PLENTY = 5_000  #: reports, with which three folds calibrate as well as five


@dataclass(frozen=True)
class Bag:
    """How often each report has each term."""

    terms: pl.Series
    counts: Matrix

    @classmethod
    def of(cls, examples: Examples, ngrams: int) -> "Bag":
        found = terms(examples.plain, ngrams)
        names = found["term"].unique().sort()
        return cls(names, _matrix(tally(found, pl.Enum(names)), len(examples.texts), len(names)))


@dataclass(frozen=True)
class Words:
    """The terms that some training rows allow, and every report's values for them."""

    columns: Integers
    idf: Floats | None
    values: Matrix

    @classmethod
    def of(cls, bag: Bag, examples: Examples, rows: Integers, settings: Settings) -> "Words":
        has = (bag.counts[rows] > 0).astype(np.int32)
        reports = np.bincount(has.indices, minlength=has.shape[1])
        columns = np.flatnonzero(reports >= max(settings.fewest_reports, 1))
        for owners in (examples.wordings[rows], examples.sources[rows]) * (settings.fewest_reports > 1):
            owned = sparse.csr_array((np.ones(len(rows)), (owners, np.arange(len(rows))))) @ has[:, columns]
            columns = columns[np.bincount(owned.indices, minlength=len(columns)) >= settings.fewest_reports]
        rarity = np.log((1 + len(rows)) / (1 + reports[columns])) + 1
        idf = None if settings.method == "asserted" else rarity if settings.idf else np.ones(len(columns))
        kept = bag.counts[:, columns].tocoo()
        return cls(columns, idf, _matrix(weighted(Cells(kept.row, kept.col, kept.data), idf), *kept.shape))


def train(examples: Examples, settings: Settings, labeller: Labeller) -> Classifier:
    rows = np.arange(len(examples.labels))
    bag, reader = Bag.of(examples, settings.ngrams), ConceptReader(labeller, settings)
    words = Words.of(bag, examples, rows, settings)
    concepts = read_concepts(reader, examples)
    chosen = choose_concepts(concepts, examples.labels, settings)
    if not len(words.columns) + len(chosen):
        raise InputError(
            f"nothing to learn from: no word is in {settings.fewest_reports} different reports, and no finding is used"
        )
    scarce = _scarce(examples, rows)
    if scarce.any():
        names = listed(f"'{examples.task.classes[label]}'" for label in np.flatnonzero(scarce))
        notice(
            f"fewer than {CALIBRATION_FOLDS} different reports of {names}, so their probabilities are not calibrated"
        )
    system = System(words.values, concepts, examples, settings)
    weights, bias = system.calibrated(rows)
    if not weights.any():
        notice("in held-out folds the text said nothing of the class, so every report gets the commonest one")
    return Classifier(
        task=examples.task,
        settings=settings,
        labeller=labeller,
        words=tuple(bag.terms.gather(words.columns)),
        idf=words.idf,
        concepts=tuple(reader.concepts[column] for column in chosen),
        weights=weights[np.r_[: len(words.columns), len(words.columns) + chosen]],
        bias=bias,
    )


def read_concepts(reader: ConceptReader, examples: Examples) -> NDArray[Any]:
    """A few reports that the labeller refuses still teach their words."""
    refused: dict[int, str] = {}
    concepts = reader.read(examples.texts.to_list(), refused)
    if refused:
        message = f"no finding was read in {len(refused):,} of the reports: {refused[min(refused)]}"
        if len(refused) > len(concepts) / 2:
            raise InputError(message)
        notice(message)
    return concepts


class System:
    """One method over the features of all reports, which can be fitted on any of them."""

    def __init__(self, words: Matrix, concepts: NDArray[Any], examples: Examples, settings: Settings) -> None:
        self.features = sparse.hstack([words, sparse.csr_array(concepts)], format="csr", dtype=np.float64)
        self._words, self._concepts = words.shape[1], concepts
        self._examples, self._settings = examples, settings
        self._learners = (selective, diffuse) if settings.method == "asserted" else (machine,)
        count = len(examples.task.classes)
        self._sides = [1] if count == 2 else list(range(count))

    def fit(self, rows: Integers, learner: Learner = machine) -> tuple[Floats, Floats]:
        """Weights with a column for each class against the rest (one for two classes), and their biases."""
        labels = self._examples.labels[rows]
        chosen = choose_concepts(self._concepts[rows], labels, self._settings)
        columns = np.r_[: self._words, self._words + chosen]
        features = self.features[rows][:, columns]
        weights, bias = np.zeros((self.features.shape[1], len(self._sides))), np.zeros(len(self._sides))
        for n, side in enumerate(self._sides):
            truth = labels == side
            if truth.all() or not truth.any() or not features.nnz:
                bias[n] = logit((truth.sum() + 0.5) / (len(truth) + 1))
            else:
                weights[columns, n], bias[n] = learner(features, truth, self._words, self._settings.C)
        return weights, bias

    def calibrated(self, rows: Integers) -> tuple[Floats, Floats]:
        """The method's learners, blended and calibrated on scores from folds that held each report out."""
        labels, scarce = self._examples.labels[rows], _scarce(self._examples, rows)
        fitted = [self.fit(rows, learner) for learner in self._learners]
        weights, biases = (np.stack(parts, axis=-1) for parts in zip(*fitted, strict=True))
        shares, shifts = np.zeros_like(biases), np.zeros(len(biases))
        shares[:, 0] = 1
        if len(self._sides) > 1 and self._learners == (machine,):
            # A margin is no log-odds: left as it is, each rare class would take a share of every prediction.
            margins = self.scores(rows, *fitted[0])
            for n in range(len(self._sides)):
                shares[n], shifts[n] = fit_platt(margins[:, n], labels == n)
        if np.count_nonzero(~scarce) >= 2:
            scores = np.zeros((len(rows), *biases.shape))
            folds = CALIBRATION_FOLDS if len(rows) < PLENTY else 3
            for inside, outside in splits(self._examples.sources[rows], labels, folds):
                for n, learner in enumerate(self._learners):
                    scores[outside, :, n] = self.scores(rows[outside], *self.fit(rows[inside], learner))
            for n in np.flatnonzero(~scarce[self._sides]).tolist():
                shares[n], shifts[n] = blend(scores[:, n], labels == self._sides[n])
        return (weights * shares).sum(axis=-1), (biases * shares).sum(axis=-1) + shifts

    def scores(self, rows: Integers, weights: Floats, bias: Floats) -> Floats:
        return np.asarray(self.features[rows] @ weights + bias)


def choose_concepts(concepts: NDArray[Any], labels: Integers, settings: Settings) -> Integers:
    """The columns that occur at all; for the paper's method, their top percentile by mutual information."""
    seen = np.flatnonzero(concepts.any(axis=0))
    if settings.method != "paper":
        return seen
    ranked = np.argsort(-mutual_information(concepts[:, seen], labels), kind="stable")
    return np.sort(seen[ranked[: int(np.ceil(len(seen) * settings.percentile / 100))]])


def mutual_information(counts: NDArray[Any], labels: Integers) -> Floats:
    """Between each column of whole numbers and the class, in nats."""
    classes = (labels == np.unique(labels)[:, None]) / len(labels)
    information = np.zeros(counts.shape[1])
    for value in np.unique(counts):
        joint = classes @ (counts == value)
        expected = np.outer(classes.sum(axis=1), joint.sum(axis=0))
        information += (joint * np.log(np.where(joint > 0, ratio(joint, expected), 1))).sum(axis=0)
    return information.round(12)  # so that equal columns tie on every machine


def splits(
    groups: Integers, labels: Integers, folds: int, seed: int = 0
) -> Iterator[tuple[Integers, Integers]]:
    """Each fold's training and test rows. A group stays whole, and each class's groups are dealt out evenly."""
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rarest = np.full(len(sizes), np.iinfo(np.int64).max)
    np.minimum.at(rarest, numbers, np.bincount(labels)[labels] * (labels.max() + 1) + labels)
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, rarest))
    dealt = np.argsort(order)[numbers] % folds
    return ((np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)) for fold in range(folds))


def _scarce(examples: Examples, rows: Integers) -> NDArray[np.bool_]:
    """Which classes have too few patients or texts to be in every calibration fold."""
    labels, sources = examples.labels[rows], examples.sources[rows]
    different = [len(np.unique(sources[labels == label])) for label in range(len(examples.task.classes))]
    return np.array(different) < CALIBRATION_FOLDS


def _matrix(cells: Cells, height: int, width: int) -> Matrix:
    places = cells.rows.astype(np.int32), cells.columns.astype(np.int32)  # liblinear takes no wider indices
    return sparse.csr_array((cells.values, places), shape=(height, width))
