import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from hilum.core.calibration import fit_logistic, fit_platt, logit, sigmoid


def test_logistic_regression_equals_scikit_learn():
    random = np.random.default_rng(0)
    features, weights = random.normal(size=(500, 3)), random.random(500)
    truth = random.random(500) < sigmoid(features @ [1, -2, 0])
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-9)
    expected.fit(features, truth, sample_weight=weights)
    fitted = fit_logistic(features, truth, weights=weights, precision=2)
    assert fitted == pytest.approx(expected.coef_[0], abs=2e-3)


def test_platt_scaling_recovers_a_distortion():
    random = np.random.default_rng(0)
    log_odds = random.normal(-2, 1.5, 50_000)
    truth = random.random(50_000) < sigmoid(log_odds)
    assert fit_platt(2 * log_odds + 3, truth) == pytest.approx((0.5, -1.5), abs=0.05)


@pytest.mark.parametrize("truth", [[0, 0, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0]])
def test_platt_scaling_keeps_ranks_and_stays_finite(truth):
    slope, intercept = fit_platt(logit([0, 0.2, 0.8, 1]), np.array(truth))
    assert 0 < slope < 5
    assert abs(intercept) < 30
