"""The classifier as a scikit-learn estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from hilum.core.arrays import Floats
from hilum.core.errors import HilumError, InputError, listed
from hilum.core.files import StrPath
from hilum.ontology import Vocabulary
from hilum.reports.classifier.examples import Examples, class_counts, positive_class
from hilum.reports.classifier.model import Task, probabilities
from hilum.reports.classifier.settings import FEWEST_REPORTS, Concepts, Method, Settings
from hilum.reports.classifier.stored import save_classifier
from hilum.reports.classifier.training import train
from hilum.reports.classifier.words import blank, folded
from hilum.reports.labeller import labeller_for


class EstimatorError(HilumError, ValueError):
    """A `ValueError` too, as scikit-learn's users expect."""


class ReportClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies report texts by their words and the ontology's concepts.

    `X` is a sequence of texts, or a table of one column; an empty text is a `ValueError`. `vocabulary` is a file
    or a list of files. The other parameters are those of `hilum classify train`. After `fit`, `model_` can be given
    to `hilum.classify`, which explains predictions.
    """

    def __init__(
        self,
        method: Method = "asserted",
        *,
        ngrams: int = 1,
        idf: bool = True,
        concepts: Concepts = "binary",
        percentile: float = 50,
        C: float = 1.0,
        fewest_reports: int = FEWEST_REPORTS,
        language: str | None = None,
        vocabulary: Vocabulary = None,
    ) -> None:
        self.method, self.ngrams, self.idf, self.concepts = method, ngrams, idf, concepts
        self.percentile, self.C, self.fewest_reports = percentile, C, fewest_reports
        self.language, self.vocabulary = language, vocabulary

    def fit(self, X: ArrayLike, y: ArrayLike, patients: ArrayLike | None = None) -> Self:
        """With `patients`, a patient's reports count once toward `fewest_reports` and share a calibration fold."""
        parameters = self.get_params(deep=False)
        with _as_value_errors():
            labeller = labeller_for(parameters.pop("vocabulary"), parameters.pop("language"))
            settings, texts, truth = Settings(**parameters), _texts(X), column_or_1d(y, warn=True)
            check_consistent_length(texts, truth, patients)
            check_classification_targets(truth)
            classes, labels = np.unique(truth, return_inverse=True)
            names = tuple(map(str, classes))
            task = Task(names, class_counts(labels, names, "y"), positive_class(names))
            people = [None] * len(texts) if patients is None else np.asarray(patients, object).tolist()
            known = pl.Series([None if p is None or p != p else str(p) for p in people], dtype=pl.String)
            self.model_ = train(Examples(task, texts, labels, known), settings, labeller)
        self.classes_ = classes
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Calibrated log-odds of each class against the rest; for two classes, of the second."""
        log_odds = self._log_odds(X)
        return log_odds[:, 0] if log_odds.shape[1] == 1 else log_odds

    def predict_proba(self, X: ArrayLike) -> Floats:
        """A column for each of `classes_`."""
        return probabilities(self._log_odds(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def save(self, path: StrPath) -> None:
        """Write the file that `hilum classify predict --model` reads."""
        check_is_fitted(self)
        save_classifier(self.model_, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags

    def _log_odds(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        with _as_value_errors():
            return self.model_.score(_texts(X)).log_odds


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except HilumError as error:
        raise EstimatorError(str(error)) from None


def _texts(X: Any) -> pl.Series:
    cells = np.asarray(X, dtype=object)
    if cells.ndim != 1 and cells.shape[1:] != (1,):
        raise InputError("X must be a sequence of texts, or a table of one column")
    texts = pl.Series([cell if isinstance(cell, str) else None for cell in cells.ravel()], dtype=pl.String)
    if (empty := blank(folded(texts))).any():
        raise InputError(
            f"X is empty or not text at position {listed(np.flatnonzero(empty))}; leave these out"
        )
    return texts
