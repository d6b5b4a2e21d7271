import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import hilum
from hilum import ReportClassifier


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_checks_that_need_no_numbers(check):
    getattr(estimator_checks, check)("ReportClassifier", ReportClassifier())


def test_it_agrees_with_the_command(reports, unseen, model, tmp_path):
    fitted = ReportClassifier().fit(reports["text"].to_list(), reports["ill"].to_list())
    assert is_classifier(fitted)
    assert fitted.predict(unseen["text"]).tolist() == unseen["ill"].to_list()
    fitted.save(tmp_path / "model.json")
    for stored in (model, tmp_path / "model.json"):
        expected = hilum.classify(unseen, stored)["probability"]
        np.testing.assert_allclose(fitted.predict_proba(unseen.select("text"))[:, 1], expected)
    restored = pickle.loads(pickle.dumps(fitted))
    assert np.array_equal(restored.decision_function(unseen["text"]) > 0, unseen["ill"])


def test_pipelines_and_model_selection(reports):
    texts, sites = reports["text"].to_numpy(), reports["site"].to_numpy()
    pipeline = make_pipeline(FunctionTransformer(lambda X: [x.upper() for x in X]), ReportClassifier())
    scores = cross_val_score(
        pipeline, texts, sites, cv=GroupKFold(2), groups=np.arange(80) // 4, scoring="roc_auc_ovr"
    )
    assert scores.tolist() == [1, 1]
    search = GridSearchCV(ReportClassifier(), {"method": ["text", "asserted"]}, cv=2)
    assert search.fit(texts, sites, patients=np.arange(80) // 2).best_params_ == {"method": "asserted"}
    assert search.classes_.tolist() == ["lungs", "none", "pleura"]
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(texts)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (["Mass.", "", "Clear.", float("nan")], [1, 1, 0, 0], "empty or not text at position 1, 3"),
        ("Mass.", [1], "a sequence of texts"),
        (["Mass."] * 4, [1] * 4, "only one class"),
        (["Mass."] * 4, [1, 0], "inconsistent numbers of samples"),
        (["Mass."] * 4, [0.5, 1.5, 0.1, 0.2], "continuous"),
    ],
)
def test_bad_input_is_a_value_error(X, y, message):
    with pytest.raises(ValueError, match=message):
        ReportClassifier().fit(X, y)


def test_a_model_with_rare_words_is_not_saved(reports, tmp_path):
    fitted = ReportClassifier("paper", fewest_reports=1).fit(reports["text"], reports["ill"])
    with pytest.raises(hilum.UsageError, match="could identify a patient"):
        fitted.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
