"""Linear learners of one class against the rest, and blending their scores into calibrated log-odds."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from hilum.core.arrays import Floats
from hilum.core.calibration import fit_logistic, fit_platt

Matrix = sparse.csr_array
Truth = NDArray[np.bool_]
#: From features, truth, the number of leading columns that are words, and C, to weights and a bias.
Learner = Callable[[Matrix, Truth, int, float], tuple[Floats, float]]

WORD_TRUST = 0.7  #: below a concept's, since a word may be denied or hedged
CONCEPT_SHARE = 0.3  #: one mention sets many concepts, which would drown the words
INTERCEPT_SCALE = 5.0  #: liblinear penalises the intercept, and the less the larger this is


def selective(features: Matrix, truth: Truth, words: int, C: float) -> tuple[Floats, float]:
    """For a class that a few features decide: each is penalised less the more unevenly the two sides have it."""
    rate = truth.mean()
    scale = np.abs(np.log((truth @ features / rate + 2) / (~truth @ features / (1 - rate) + 2)))
    scale[:words] *= WORD_TRUST
    return _logistic(features, truth, scale, C)


def diffuse(features: Matrix, truth: Truth, words: int, C: float) -> tuple[Floats, float]:
    """For a class that many words each hint at: all are penalised alike, in reports of mean length 1."""
    scale = np.where(np.arange(features.shape[1]) < words, 1, CONCEPT_SHARE)
    return _logistic(features, truth, scale / np.sqrt((features @ scale**2).mean()), 3 * C)


def machine(features: Matrix, truth: Truth, words: int, C: float) -> tuple[Floats, float]:
    """The paper's linear support vector machine."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LinearSVC(C=C, loss="hinge", tol=0.01, random_state=0).fit(features, truth)
    return model.coef_[0], model.intercept_[0]


def blend(scores: Floats, truth: Truth) -> tuple[Floats, float]:
    """Each learner's share, never below 0, and an intercept. The first leads unless held-out scores say otherwise."""
    others = scores.shape[1] - 1
    features = np.column_stack([scores, np.ones(len(truth))])
    prior, precision = [1.0, *[0.0] * others, 0.0], [0.5, *[4.0] * others, 0.01]
    shares = np.maximum(fit_logistic(features, truth, prior=prior, precision=precision)[:-1], 0)
    slope, intercept = fit_platt(scores @ shares, truth)
    return slope * shares, intercept


def _logistic(features: Matrix, truth: Truth, scale: Floats, C: float) -> tuple[Floats, float]:
    scaled = features.copy()
    scaled.data *= scale[scaled.indices]
    model = LogisticRegression(C=C, solver="liblinear", intercept_scaling=INTERCEPT_SCALE, tol=1e-3)
    model.set_params(random_state=0).fit(scaled, truth)
    return model.coef_[0] * scale, model.intercept_[0]
