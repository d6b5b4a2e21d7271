import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import mutual_info_classif

import hilum
from hilum.core.metrics import calibration_error
from hilum.reports.classifier.learners import blend
from hilum.reports.classifier.settings import Settings
from hilum.reports.classifier.training import choose_concepts, mutual_information, splits

seeds = st.integers(0, 1000)


def accuracy(model, table, target):
    return (hilum.classify(table, model)["prediction"] == table[target].cast(pl.String)).mean()


def test_assertion_tells_what_words_and_bare_concepts_cannot(reports, unseen):
    assert accuracy(hilum.train_classifier(reports, "site"), unseen, "site") == 1
    for method in ("paper", "text"):
        assert accuracy(hilum.train_classifier(reports, "site", method=method), unseen, "site") < 0.8


@pytest.mark.parametrize("method", ["asserted", "paper", "text"])
def test_words_outside_the_ontology_are_learned(reports, unseen, method):
    def marked(table):
        urgent = pl.int_range(pl.len()) % 3 == 0
        note = pl.when(urgent).then(pl.lit(" Telephoned to the ward.")).otherwise(pl.lit(""))
        return table.with_columns(urgent=urgent, text=pl.col("text") + note)

    assert (
        accuracy(hilum.train_classifier(marked(reports), "urgent", method=method), marked(unseen), "urgent")
        == 1
    )


def test_a_noisy_target_gets_honest_probabilities(reports):
    many = pl.concat([reports] * 10).with_columns(patient=pl.int_range(pl.len()))
    flipped = np.random.default_rng(0).random(many.height) < 0.25
    many = many.with_columns(ill=many["ill"].to_numpy() ^ flipped)
    shares = hilum.classify(many[400:], hilum.train_classifier(many[:400], "ill"))["probability"]
    assert calibration_error(many["ill"][400:], shares) < 0.08
    assert 0.05 < shares.min() < shares.max() < 0.95


def test_a_score_that_misleads_gets_no_share():
    truth = np.arange(200) % 2 == 0
    noise = np.random.default_rng(0).normal(size=(200, 2))
    shares, _ = blend(noise + truth[:, None] * [-2, 2], truth)
    assert shares[0] == 0 < shares[1]
    shares, intercept = blend(noise - 2 * truth[:, None], truth)
    assert (*shares, intercept) == pytest.approx((0, 0, 0), abs=1e-6)


def test_the_order_of_rows_does_not_matter(reports, unseen, model):
    again = hilum.train_classifier(reports.reverse(), "ill")
    one, other = (hilum.classify(unseen, each)["probability"] for each in (model, again))
    np.testing.assert_allclose(one, other, atol=1e-6)


def test_very_few_reports_still_train_with_a_notice(caplog):
    table = {"text": ["Large pleural effusion.", "No pleural effusion."] * 10, "y": ["yes", "no"] * 10}
    model = hilum.train_classifier(table, "y")
    assert hilum.classify(model=model, text=["Effusion.", "No effusion."])["prediction"].to_list() == [
        "yes",
        "no",
    ]
    assert "not calibrated" in caplog.text
    with pytest.raises(hilum.InputError, match="nothing to learn from"):
        hilum.train_classifier(table, "y", method="text")


def test_a_class_of_one_report_does_not_spoil_the_others(reports, unseen):
    rare = reports[:1].with_columns(text=pl.lit("Hiatal hernia."), site=pl.lit("abdomen"))
    assert accuracy(hilum.train_classifier(pl.concat([reports, rare]), "site"), unseen, "site") == 1


def test_reports_in_another_language_are_named(reports, caplog):
    german = reports.with_columns(text=pl.lit("Die Lunge ist frei und ohne Erguss."))
    hilum.train_classifier(pl.concat([reports, german[:2]]), "ill")
    assert "no finding was read in 2 of the reports" in caplog.text
    with pytest.raises(hilum.InputError, match="neither English nor Spanish"):
        hilum.train_classifier(german, "ill")


def test_options_of_another_method_are_refused(reports):
    with pytest.raises(hilum.UsageError, match="vary the method 'paper'"):
        hilum.train_classifier(reports, "ill", percentile=20)
    with pytest.raises(hilum.UsageError, match="ngrams must be 1, 2 or 3"):
        hilum.train_classifier(reports, "ill", ngrams=0)


@given(seeds)
def test_mutual_information_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    counts, labels = random.poisson(0.7, (40, 2)), random.integers(3, size=40)
    expected = mutual_info_classif(counts, labels, discrete_features=True)
    np.testing.assert_allclose(mutual_information(counts, labels), expected, atol=1e-9)


def test_the_percentile_is_of_the_concepts_that_occur():
    labels = np.array([0, 0, 0, 1, 1, 1])
    concepts = np.array([[0] * 6, [1] * 6, labels, [1, 0, 0, 1, 0, 0], [0, 0, 0, 1, 1, 0], [0] * 6]).T
    assert choose_concepts(concepts, labels, Settings("paper", percentile=50)).tolist() == [2, 4]


@given(seeds, st.integers(2, 6))
def test_folds_keep_groups_whole_and_spread_each_class(seed, folds):
    groups = np.random.default_rng(seed).integers(40, size=120)
    labels = (groups < 10).astype(np.int64)
    parts = list(splits(groups, labels, folds, seed))
    assert sorted(np.concatenate([outside for _, outside in parts])) == list(range(120))
    for inside, outside in parts:
        assert not set(groups[inside]) & set(groups[outside])
    rare = [len(set(groups[outside][labels[outside] == 1])) for _, outside in parts]
    assert max(rare) - min(rare) <= 1


@pytest.mark.parametrize("method", ["asserted", "paper", "text"])
def test_rare_classes_take_no_share_of_a_clear_prediction(method):
    words = [first + second for first in "bcdfg" for second in ("an", "en", "in", "on")]
    rows = [
        (f"{text} {word}", y) for text, y in (("Effusion", "wet"), ("Clear lungs", "dry")) for word in words
    ]
    rows += [
        (f"{name} {word}", name) for name in ("hernia", "nodule", "fracture", "edema") for word in words[:2]
    ]
    model = hilum.train_classifier([{"text": text, "y": y} for text, y in rows], "y", method=method)
    (_, prediction, probability, _), *_ = hilum.classify(model=model, text="Effusion ban").rows()
    assert prediction == "wet"
    assert probability > 0.7
