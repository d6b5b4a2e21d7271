"""Cross-validation of every system side by side: the COVID-19 paper's Tables 3 to 5 and Figures 6 and 7."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import matthews_corrcoef

from hilum.core.arrays import Floats
from hilum.core.errors import InputError, UsageError, listed, notice
from hilum.core.files import StrPath
from hilum.core.metrics import auc, calibration_error, precision_recall_f1
from hilum.core.progress import progress
from hilum.reports.classifier.concepts import ConceptReader
from hilum.reports.classifier.examples import Examples, Integers
from hilum.reports.classifier.model import probabilities
from hilum.reports.classifier.settings import Settings
from hilum.reports.classifier.training import (
    Bag,
    System,
    Words,
    choose_concepts,
    mutual_information,
    read_concepts,
    splits,
)
from hilum.reports.labeller import Labeller

#: The paper's best system. It keeps rare words, as nothing is stored here.
PAPER = Settings("paper", fewest_reports=1)
#: The rows and the columns of its Table 3.
DOCUMENTS: dict[str, dict[str, Any]] = {
    "TF-IDF": {},
    "TF": {"idf": False},
    "TF-IDF n-grams": {"ngrams": 3},
    "TF n-grams": {"ngrams": 3, "idf": False},
}
CONCEPTS: dict[str, dict[str, Any]] = {
    "none": {"percentile": 0},
    "counts": {"concepts": "counts", "percentile": 100},
    "counts + MI": {"concepts": "counts"},
    "binary": {"percentile": 100},
    "binary + MI": {},
}
PERCENTILES = range(0, 101, 10)

Split = tuple[Integers, Integers]


class Name(NamedTuple):
    model: str
    words: str
    concepts: str


MAJORITY = Name("majority", "none", "none")
#: The methods as `train` makes them: calibrated, and without rare words.
METHODS = {
    Name("default", "binary", "asserted"): Settings(),
    Name("paper", "TF-IDF", "binary + MI"): Settings("paper"),
    Name("text", "TF-IDF", "none"): Settings("paper", percentile=0),
}


@dataclass(frozen=True)
class Evaluation:
    """Measures are pooled over the folds; over classes they are macro averages."""

    reports: int
    groups: int
    folds: int
    systems: (
        pl.DataFrame
    )  #: model, words, concepts, precision, recall, f1, accuracy, auc, mcc, calibration_error
    classes: pl.DataFrame  #: model, words, concepts, class, reports, precision, recall, f1
    concepts: pl.DataFrame  #: finding, snomed, reports, mutual_information (nats, on all rows), falling
    percentiles: (
        pl.DataFrame
    )  #: percentile, accuracy: the paper's best system with that share of the concepts

    def to_dict(self) -> dict[str, Any]:
        return {k: v.to_dicts() if isinstance(v, pl.DataFrame) else v for k, v in vars(self).items()}


def linked(examples: Examples) -> Integers:
    """The same number for reports that a chain of shared patients and identical texts joins."""
    count = len(examples.labels)
    edges = sparse.coo_array(
        (np.ones(count), (examples.sources, count + examples.wordings)), (2 * count,) * 2
    )
    return np.asarray(connected_components(edges, directed=False)[1][examples.sources], np.int64)


def grouped_folds(examples: Examples, folds: int, seed: int = 0) -> list[Split]:
    if folds < 2:
        raise UsageError("there must be at least 2 folds")
    groups, labels, classes = linked(examples), examples.labels, examples.task.classes
    counts = {name: len(np.unique(groups[labels == n])) for n, name in enumerate(classes)}
    few = listed(f"'{name}' has {count}" for name, count in counts.items() if count < folds)
    if (most := sorted(counts.values())[-2]) < folds:
        raise InputError(
            f"too few reports for {folds} folds: two classes need {folds} each, where those of one patient or with "
            f"the same text count once, and {few}; add reports{f' or use --folds {most}' * (most > 1)}"
        )
    if few:
        notice(f"some folds lack a class, whose figures are rough: {few} different reports")
    if (largest := np.bincount(groups).max()) > 3 * len(groups) / folds:
        notice(f"{largest:,} reports are linked by patient or by identical text, so the folds are uneven")
    return list(splits(groups, labels, folds, seed))


def evaluate(
    examples: Examples,
    labeller: Labeller,
    folds: Sequence[Split],
    *,
    neural: bool = False,
    vectors: StrPath | None = None,
) -> Evaluation:
    """Words, weights, concepts and calibration are all chosen within each fold's training rows."""
    contest = Contest(examples, labeller)
    entrants: list[Entrant] = [contest.controls, contest.machines, contest.curve]
    if neural:
        entrants.append(contest.networks(vectors))
    scores: dict[Name, list[Floats]] = defaultdict(list)
    with progress("cross-validating", len(folds)) as advance:
        for inside, outside in folds:
            for name, log_odds in (answer for entrant in entrants for answer in entrant(inside, outside)):
                scores[name].append(log_odds)
            advance(1)

    truth = examples.labels[np.concatenate([outside for _, outside in folds])]
    measured = {name: _measures(name, truth, np.vstack(parts)) for name, parts in scores.items()}
    curve = [measured.pop(Name("curve", "", str(percentile)))[0]["accuracy"] for percentile in PERCENTILES]
    classes = (
        {**name._asdict(), "class": examples.task.classes[label], **row}
        for name, (_, rows) in measured.items()
        for label, row in rows.items()
    )
    return Evaluation(
        reports=len(examples.labels),
        groups=len(np.unique(linked(examples))),
        folds=len(folds),
        systems=pl.DataFrame([name._asdict() | row for name, (row, _) in measured.items()]).fill_nan(None),
        classes=pl.DataFrame(classes),
        concepts=contest.ranking(),
        percentiles=pl.DataFrame({"percentile": PERCENTILES, "accuracy": curve}),
    )


#: Trains systems on the first rows, and gives each one's log-odds or margins for the second.
Entrant = Callable[[Integers, Integers], Iterator[tuple[Name, Floats]]]


class Contest:
    """The reports' features, read once, and the systems that compete on them."""

    def __init__(self, examples: Examples, labeller: Labeller) -> None:
        self._examples, self._labeller, texts = examples, labeller, examples.texts.to_list()
        self._bags = {ngrams: Bag.of(examples, ngrams) for ngrams in (1, 3)}
        self._asserted = read_concepts(ConceptReader(labeller, Settings()), examples)
        counts = ConceptReader(labeller, replace(PAPER, concepts="counts")).read(texts)
        self._mentions = {"counts": counts, "binary": counts > 0}

    def controls(self, inside: Integers, outside: Integers) -> Iterator[tuple[Name, Floats]]:
        count = len(self._examples.task.classes)
        commonest = np.where(
            np.arange(count) == np.bincount(self._examples.labels[inside]).argmax(), 1.0, -1.0
        )
        yield MAJORITY, np.tile(commonest[count == 2 :], (len(outside), 1))
        for name, settings in METHODS.items():
            concepts = self._asserted if settings.method == "asserted" else self._mentions[settings.concepts]
            system = System(self._words(inside, settings).values, concepts, self._examples, settings)
            yield name, system.scores(outside, *system.calibrated(inside))

    def machines(self, inside: Integers, outside: Integers) -> Iterator[tuple[Name, Floats]]:
        for document, changes in DOCUMENTS.items():
            words = self._words(inside, replace(PAPER, **changes))
            for concepts, more in CONCEPTS.items():
                yield (
                    Name("SVM", document, concepts),
                    self._svm(words, replace(PAPER, **more), inside, outside),
                )

    def curve(self, inside: Integers, outside: Integers) -> Iterator[tuple[Name, Floats]]:
        words = self._words(inside, PAPER)
        for share in PERCENTILES:
            yield (
                Name("curve", "", str(share)),
                self._svm(words, replace(PAPER, percentile=share), inside, outside),
            )

    def networks(self, path: StrPath | None) -> Entrant:
        from hilum.reports.classifier.networks import DESIGNS, Trainer

        trainer = Trainer(self._examples, self._bags[1].terms, path)
        mentions, labels = self._mentions["binary"], self._examples.labels

        def run(inside: Integers, outside: Integers) -> Iterator[tuple[Name, Floats]]:
            bag = self._words(inside, replace(PAPER, **DOCUMENTS["TF n-grams"], fewest_reports=2)).values
            for model, concepts in product(DESIGNS, ("none", "binary + MI")):
                chosen = choose_concepts(
                    mentions[inside], labels[inside], replace(PAPER, **CONCEPTS[concepts])
                )
                words = "TF n-grams" if model == "dense" else "fastText" if path else "learned vectors"
                yield (
                    Name(model, words, concepts),
                    trainer.scores(model, bag, mentions[:, chosen], inside, outside),
                )

        return run

    def ranking(self) -> pl.DataFrame:
        mentions, findings = self._mentions["binary"], self._labeller.ontology.values()
        ranking = pl.DataFrame(
            {
                "finding": [finding.id for finding in findings],
                "snomed": pl.Series([finding.snomed for finding in findings], dtype=pl.String),
                "reports": mentions.sum(axis=0),
                "mutual_information": mutual_information(mentions, self._examples.labels),
            }
        )
        return ranking.filter(pl.col("reports") > 0).sort(
            "mutual_information", descending=True, maintain_order=True
        )

    def _words(self, rows: Integers, settings: Settings) -> Words:
        return Words.of(self._bags[settings.ngrams], self._examples, rows, settings)

    def _svm(self, words: Words, settings: Settings, inside: Integers, outside: Integers) -> Floats:
        system = System(words.values, self._mentions[settings.concepts], self._examples, settings)
        return system.scores(outside, *system.fit(inside))


def _measures(
    name: Name, truth: Integers, log_odds: Floats
) -> tuple[dict[str, float], dict[int, dict[str, Any]]]:
    """A system's measures over all classes, and for each."""
    shares = probabilities(log_odds)
    called, labels = shares.argmax(axis=1), np.unique(truth)
    each = precision_recall_f1(truth[:, None] == labels, called[:, None] == labels)
    measures = dict(zip(("precision", "recall", "f1"), each, strict=True))
    two = log_odds.shape[1] == 1
    gap = (
        calibration_error(truth, shares[:, 1])
        if two
        else calibration_error(truth == called, shares.max(axis=1))
    )
    overall = {measure: float(values.mean()) for measure, values in measures.items()} | {
        "accuracy": float((called == truth).mean()),
        "auc": float(np.mean([auc(truth == label, shares[:, label]) for label in labels])),
        "mcc": float(matthews_corrcoef(truth, called)),
        "calibration_error": gap if name in METHODS else np.nan,
    }
    return overall, {
        int(label): {"reports": int((truth == label).sum()), **{m: float(v[n]) for m, v in measures.items()}}
        for n, label in enumerate(labels)
    }
