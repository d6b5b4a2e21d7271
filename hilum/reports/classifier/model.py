"""A trained classifier: a linear model over words and concepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from hilum.core.arrays import Floats
from hilum.core.calibration import sigmoid
from hilum.reports.classifier.concepts import Concept, ConceptReader
from hilum.reports.classifier.settings import Settings
from hilum.reports.classifier.words import Cells, blank, folded, tally, terms, weighted
from hilum.reports.labeller import Labeller
from hilum.reports.wording import TOKEN, without_markup

EMPTY = "the text is empty"
UNKNOWN = "the text has no word that the model or the labeller knows"


@dataclass(frozen=True)
class Task:
    """What is predicted, and from what."""

    classes: tuple[str, ...]
    counts: tuple[int, ...]  #: the training reports of each class
    positive: str | None = None  #: of two classes, the one that means yes
    target: str = "class"
    columns: tuple[str, ...] = ()  #: the training table's text columns


class Scored(NamedTuple):
    features: Cells
    log_odds: Floats  #: with a column for each class, or for two classes one column, for the second
    refused: dict[int, str]  #: why a report's scores mean nothing, by its position


@dataclass(frozen=True, eq=False)
class Classifier:
    """It keeps no report's text, and threads can share it."""

    task: Task
    settings: Settings
    labeller: Labeller
    words: tuple[str, ...]
    idf: Floats | None
    concepts: tuple[Concept, ...]
    weights: Floats  #: calibrated log-odds, with a row for each word and then for each concept
    bias: Floats

    @cached_property
    def reader(self) -> ConceptReader:
        return ConceptReader(self.labeller, self.settings)

    @cached_property
    def _known(self) -> pl.Enum:
        return pl.Enum(self.words)

    @cached_property
    def _columns(self) -> list[int]:
        positions = {concept: n for n, concept in enumerate(self.reader.concepts)}
        return [positions[concept] for concept in self.concepts]

    def score(self, texts: Sequence[str] | pl.Series) -> Scored:
        given = pl.Series(texts, dtype=pl.String).fill_null("")
        plain, refused = folded(given), dict[int, str]()
        words = weighted(tally(terms(plain, self.settings.ngrams), self._known), self.idf)
        found = self.reader.read(given.to_list(), refused)
        kept = found[:, self._columns]
        rows, columns = np.nonzero(kept)
        concepts = Cells(rows, columns + len(self.words), kept[rows, columns])
        cells = Cells(*map(np.concatenate, zip(words, concepts, strict=True)))
        sums = [np.bincount(cells.rows, cells.values * w[cells.columns], len(given)) for w in self.weights.T]
        bare = (np.bincount(words.rows, minlength=len(given)) == 0) & ~found.any(axis=1)
        for row in np.flatnonzero(bare).tolist():
            if row not in refused and not self._legible(without_markup(given[row])):
                refused[row] = UNKNOWN
        refused |= dict.fromkeys(np.flatnonzero(blank(plain)).tolist(), EMPTY)
        return Scored(cells, np.stack(sums, axis=1) + self.bias, refused)

    def _legible(self, text: str) -> bool:
        words = [word for word in TOKEN.findall(text) if word.isalpha() and len(word) > 1]
        return self.labeller.reader(text).lexicon.stems.count_known(words) > 0


def probabilities(log_odds: Floats) -> Floats:
    """A column for each class. Each class was calibrated against the rest, so the shares are then normalised."""
    if log_odds.shape[1] == 1:
        return sigmoid(np.hstack([-log_odds, log_odds]))
    logs = -np.logaddexp(0, -log_odds)
    shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
