import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import hilum
from hilum.reasoning.triage import safe_threshold
from tests.reasoning.clinic import clinic


@pytest.mark.parametrize(("patients", "visits", "alike"), [(1000, 1, 0), (400, 5, 0.5), (600, 8, 0.95)])
def test_the_bound_holds_in_95_percent_of_simulated_fits(patients, visits, alike):
    random, failures = np.random.default_rng(0), 0
    for _ in range(600):
        risks = alike**0.5 * random.normal(size=(patients, 1)) + (1 - alike) ** 0.5 * random.normal(
            size=(patients, visits)
        )
        bound = safe_threshold(risks.ravel(), np.repeat(np.arange(patients), visits), 0.99)
        failures += bound.threshold is not None and norm.cdf(bound.threshold) > 0.01
    assert 0 < failures / 600 <= 0.05 + 2 * (0.05 * 0.95 / 600) ** 0.5


def test_the_bound_holds_through_fit_and_adjust():
    others, their_truth = clinic(10_000, 2, seed=999, signal=2)
    sensitivities = []
    for seed in range(20):
        reasoner = hilum.fit(*clinic(250, 2, seed=seed, signal=2), method="threshold", clear_normals=0.95)
        cleared = hilum.adjust(others, reasoner)["triage"] == "cleared"
        assert cleared.filter(their_truth["normal"] == 1).mean() > 0.2
        sensitivities.append(1 - cleared.filter(their_truth["normal"] == 0).mean())
    assert sum(value < 0.95 for value in sensitivities) <= 2


def test_299_independent_abnormal_studies_are_just_enough():
    assert safe_threshold(np.arange(298.0), np.arange(298), 0.99).threshold is None
    assert safe_threshold(np.arange(299.0), np.arange(299), 0.99).threshold == pytest.approx(0, abs=1e-6)


def test_too_few_abnormal_studies_clear_nothing_and_say_how_many_are_needed(caplog):
    scores, truth = clinic(100, 1)
    reasoner = hilum.fit(scores, truth, method="threshold", clear_normals=0.99)
    assert "needs at least 299 abnormal studies" in caplog.text
    assert set(hilum.adjust(scores, reasoner)["triage"]) == {"review"}


def test_a_list_of_findings_is_only_ruled_out_and_covers_what_was_scored_and_labelled():
    scores, truth = clinic(500, signal=2)
    scores, truth = (
        scores["id", "patient", "nodule", "atelectasis", "opacity"],
        truth.drop("normal", "opacity"),
    )
    table = hilum.adjust(scores, hilum.fit(scores, truth, method="threshold", clear_normals=0.95))
    assert set(table["triage", "triage.covers"].rows()) == {
        ("review", None),
        ("ruled-out", "nodule|atelectasis"),
    }


def test_a_normal_column_alone_is_enough_to_clear():
    scores, truth = clinic(500, signal=2)
    reasoner = hilum.fit(scores.drop("normal"), truth["id", "normal"], clear_normals=0.9)
    assert set(hilum.adjust(scores.drop("normal"), reasoner)["triage"]) == {"review", "cleared"}


def test_a_possible_finding_counts_as_abnormal():
    scores, truth = clinic(500, signal=2)
    states = (
        pl.when(pl.col("nodule") == 1)
        .then(pl.lit("present"))
        .when(pl.col("order") == 0)
        .then(pl.lit("possible"))
    )
    reasoner = hilum.fit(scores["id", "nodule"], truth.select("id", nodule=states), clear_normals=0.9)
    assert reasoner.record["triage"]["abnormal"] == ((truth["nodule"] == 1) | (truth["order"] == 0)).sum()


def test_the_reported_share_is_what_adjust_clears():
    scores, truth = clinic(1500)
    reasoner = hilum.fit(scores, truth, method="threshold", clear_normals=0.8)
    cleared = hilum.adjust(scores, reasoner)["triage"].filter(truth["normal"] == 1) == "cleared"
    assert abs(cleared.mean() - reasoner.record["triage"]["share_of_normals"]) < 0.01


def test_a_critical_finding_that_is_not_scored_still_counts_as_abnormal():
    scores, truth = clinic(100)
    truth = truth.with_columns(misplaced_device=pl.col("normal") * pl.col("support_device"))
    reasoner = hilum.fit(scores, truth, method="threshold", clear_normals=0.9)
    misplaced = truth["misplaced_device"].sum()
    assert misplaced and reasoner.record["triage"]["abnormal"] == (1 - truth["normal"]).sum() + misplaced
