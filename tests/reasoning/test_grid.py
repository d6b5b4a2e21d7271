import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilum.reasoning.grid import surface
from hilum.reasoning.rule import Rule
from hilum.reasoning.search import (
    BOOST_ABOVE,
    DELTAS,
    DISCOUNT_BELOW,
    RuleProblem,
    search_grid,
    search_optuna,
)


def small_problem(seed, rows=25, size=4):
    """Scores, thresholds and weights in hundredths, so that sums land exactly on thresholds."""
    random = np.random.default_rng(seed)
    truth = random.random((rows, size)) < 0.4
    truth[0] = True
    scores = np.round(0.3 * truth + 0.7 * random.random((rows, size)), 2)
    scores[1, 0] = np.nan
    truth[1, 0] = False
    weight = random.choice([0, 0.05, 0.1, 0.3, 0.4, 0.75, 1, np.nan], (size, size))
    np.fill_diagonal(weight, np.nan)
    return RuleProblem(scores, random.integers(20, 80, size) / 100, truth, weight)


def brute_force(problem, measure):
    """Every point of the grid, in whole hundredths. Thresholds that select the same pairs share their work."""
    values, done = np.empty((60, 20, 50, 50)), {}
    steps, calls = np.arange(1, 51), problem.called.astype(int)
    for i, above in enumerate(BOOST_ABOVE):
        for j, below in enumerate(DISCOUNT_BELOW):
            boosts, discounts = calls @ (problem.weight > above), calls @ (problem.weight < below)
            key = boosts.tobytes() + discounts.tobytes()
            if key not in done:
                moved = steps[:, None, None, None] * boosts - steps[:, None, None] * discounts
                called = problem.scores + moved / 100 >= problem.thresholds
                hits, made, positives = (called & problem.truth).sum(2), called.sum(2), problem.truth.sum(0)
                precision, recall = (hits / np.maximum(made, 1)).mean(2), (hits / positives).mean(2)
                paper = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
                done[key] = paper if measure == "paper-f1" else (2 * hits / (made + positives)).mean(2)
            values[i, j] = done[key]
    return values


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sampled_from(["paper-f1", "macro-f1"]))
def test_the_search_equals_brute_force_at_all_3_000_000_points(seed, measure):
    problem = small_problem(seed)
    expected = brute_force(problem, measure)
    assert np.abs(surface(problem, measure)[:-1] - expected).max() < 1e-12
    best = search_grid(problem, measure)
    assert problem.value(best["both"], measure) == pytest.approx(expected.max())
    assert problem.value(best["boost"], measure) == pytest.approx(expected[:, 0].max())
    discounting = max(problem.value(Rule(1, 0.19, 0, delta), measure) for delta in DELTAS)
    assert problem.value(best["discount"], measure) >= discounting - 1e-12
    assert best["boost"].discount == best["discount"].boost == 0


def test_steps_add_up_in_one_pass_over_the_original_calls():
    nan = np.nan
    weight = np.array([[nan, 0.5, 0.9, 0.0], [0.1, nan, 0.6, 0.05], [1, 1, nan, 1], [1, 1, 1, nan]])
    called = np.array([[True, True, False, False]])
    moved = Rule(0.5, 0.1, 0.2, 0.05).apply(np.array([[0.9, 0.8, 0.3, 0.4]]), called, weight)
    assert moved[0] == pytest.approx([0.9, 0.8, 0.7, 0.3])


def test_optuna_is_seeded_and_never_beats_the_exact_best():
    problem = small_problem(1, 200)
    first, again = (search_optuna(problem, "paper-f1", "both", trials=15, seed=3) for _ in range(2))
    assert first == again
    assert problem.value(first, "paper-f1") <= problem.value(search_grid(problem)["both"], "paper-f1")
