import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.core.calibration import sigmoid
from hilum.perception.training.targets import calibrate, population_weights, softened


def test_neighbouring_studies_soften_a_label_and_other_patients_do_not():
    positive = np.array([[True], [False], [False], [False], [False]])
    soft = softened(positive, np.array([0, 0, 0, 1, 0]), np.array([1, 3, 2, 1, np.nan]), 0.5)[:, 0]
    assert 1 > soft[0] > soft[2] > soft[1] > 0
    assert soft[3] == soft[4] == 0


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3), st.integers(0, 9)), min_size=1))
def test_softened_labels_stay_probabilities_and_weight_zero_changes_nothing(rows):
    table = np.array(rows)
    given_labels = table[:, :1] > 0, table[:, 1], table[:, 2].astype(float)
    soft = softened(*given_labels, 0.5)
    assert np.all((soft >= 0) & (soft <= 1))
    assert np.array_equal(softened(*given_labels, 0), table[:, :1])


def test_an_enriched_sample_is_calibrated_to_the_population():
    random = np.random.default_rng(0)
    log_odds = random.normal(-4, 1.5, 200_000)
    population = np.column_stack([random.random(200_000) < sigmoid(log_odds), random.random(200_000) < 0.2])
    sampled = random.random(200_000) < np.where(population[:, 0], 0.3, 0.02)
    weights = population_weights(population[sampled], population)
    assert np.average(population[sampled], 0, weights) == pytest.approx(population.mean(axis=0), rel=0.01)
    fitted = calibrate(2 * log_odds[sampled] + 5, population[sampled, 0], weights)
    assert (fitted.slope, fitted.intercept) == pytest.approx((0.5, -2.5), abs=0.1)
