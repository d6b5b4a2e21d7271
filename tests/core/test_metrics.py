import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from hilum.core import metrics


@given(st.integers(0, 10_000), st.integers(1, 3))
def test_measures_equal_scikit_learn_with_ties_and_weights(seed, digits):
    random = np.random.default_rng(seed)
    truth = np.r_[True, False, random.random(40) < 0.3]
    scores = np.round(random.random(42), digits)
    weights = np.r_[1, 1, random.integers(0, 4, 40)].astype(float)
    assert metrics.auc(truth, scores, weights) == pytest.approx(
        reference.roc_auc_score(truth, scores, sample_weight=weights)
    )
    assert metrics.average_precision(truth, scores, weights) == pytest.approx(
        reference.average_precision_score(truth, scores, sample_weight=weights)
    )
    expected = reference.precision_recall_fscore_support(
        truth, scores > 0.5, sample_weight=weights, average="binary", zero_division=0
    )
    assert metrics.precision_recall_f1(truth, scores > 0.5, weights) == pytest.approx(expected[:3])


def test_auc_is_undefined_with_one_class_and_skips_missing_scores():
    assert np.isnan(metrics.auc([0, 0], [0.1, 0.2]))
    assert np.isnan(metrics.auc([1, 1], [0.1, 0.2]))
    assert metrics.auc([0, 1, 0], [0.1, 0.2, np.nan]) == 1


def test_calibration_error_is_the_gap_to_the_frequency():
    assert metrics.calibration_error([1, 0, 0, 0], [0.25] * 4) == 0
    assert metrics.calibration_error([1, 0, 0, 0], [0.75] * 4) == 0.5


def test_repeating_a_patients_studies_does_not_narrow_the_interval():
    values = np.random.default_rng(0).random(100)
    once = metrics.patient_bootstrap(lambda w: np.average(values, weights=w), np.arange(100))
    repeated = metrics.patient_bootstrap(
        lambda w: np.average(np.repeat(values, 9), weights=w), np.repeat(np.arange(100), 9)
    )
    assert once[0] < values.mean() < once[1]
    assert np.allclose(repeated, once)
