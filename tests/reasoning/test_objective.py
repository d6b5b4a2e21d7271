import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.reasoning.objective import Objective


def sample(seed):
    random = np.random.default_rng(seed)
    truth = random.random((40, 3)) < 0.3
    truth[0] = True
    return np.round(truth + random.normal(size=truth.shape), 1), truth, np.ones(40)


@pytest.mark.parametrize("goal", ["f1", "image-f1"])
@given(st.integers(0, 10_000))
def test_no_single_threshold_can_be_bettered(goal, seed):
    scores, truth, weights = sample(seed)
    objective = Objective(goal)
    best = objective.thresholds(scores, truth, weights)
    reached = objective.value(truth, scores >= best, weights)
    for column in range(3):
        for cut in np.unique(scores[:, column]):
            other = np.where(np.arange(3) == column, cut, best)
            assert objective.value(truth, scores >= other, weights) <= reached + 1e-12


@given(st.integers(0, 10_000), st.sampled_from([0.5, 0.9, 1.0]))
def test_a_required_sensitivity_is_reached_and_no_higher_threshold_reaches_it(seed, sensitivity):
    scores, truth, weights = sample(seed)
    for values, actual, cut in zip(
        scores.T,
        truth.T,
        Objective("sensitivity", sensitivity).thresholds(scores, truth, weights),
        strict=True,
    ):
        assert (values[actual] >= cut).mean() >= sensitivity
        assert (values[actual] > values[values >= cut].min()).mean() < sensitivity
