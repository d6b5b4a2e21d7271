import json
import pickle
from pathlib import Path

import polars as pl
import pytest

import hilum
from hilum.reports.classifier.stored import save_classifier

FORMATS = Path(__file__).parents[2] / "formats"


@pytest.mark.parametrize("options", [{}, {"method": "paper", "ngrams": 2}, {"method": "text", "idf": False}])
def test_a_stored_model_answers_the_same(reports, unseen, tmp_path, options):
    model = hilum.train_classifier(reports, "site", tmp_path / "model", **options)
    expected = hilum.classify(unseen, model, explain=True)
    assert hilum.classify(unseen, tmp_path / "model", explain=True).equals(expected)
    assert hilum.classify(unseen, pickle.loads(pickle.dumps(model)), explain=True).equals(expected)


@pytest.mark.parametrize("options", [{}, {"method": "paper", "ngrams": 3}])
def test_rare_words_are_not_stored(reports, tmp_path, options):
    row = pl.int_range(pl.len())
    names = (
        pl.when(row < 4)
        .then(pl.lit(" Seen by Fewcombe, record 12345678."))
        .when(row < 12)
        .then(pl.lit(" Mr Onepatient."))
        .when(row < 17)
        .then(pl.lit(" Commonword."))
        .otherwise(pl.lit(""))
    )
    table = reports.with_columns(
        text=pl.when(row >= 70).then(pl.lit("Copied for Mrs Duplicate.")).otherwise(pl.col("text") + names),
        patient=pl.when(row.is_between(4, 11)).then(pl.lit("same")).otherwise("id"),
    )
    hilum.train_classifier(table, "ill", tmp_path / "model.json", **options)
    stored = (tmp_path / "model.json").read_text().lower()
    assert "commonword" in stored
    for secret in ("fewcombe", "seen by", '"12345678', "onepatient", "duplicate"):
        assert secret not in stored


def test_a_model_keeps_its_vocabulary(reports, tmp_path):
    vocabulary = tmp_path / "terms.csv"
    vocabulary.write_text("finding,term\npneumonia,zorblax\nglimmer sign,glimmering\n")
    table = reports.with_columns(pl.col("text").str.replace("pneumothorax", "glimmer sign"))
    hilum.train_classifier(table, "site", tmp_path / "model.json", vocabulary=vocabulary, language="en")
    vocabulary.unlink()
    model = hilum.load_classifier(tmp_path / "model.json")
    texts = ["There is zorblax. No glimmering.", "There is glimmering. No zorblax."]
    assert hilum.classify(model=model, text=texts)["prediction"].to_list() == ["lungs", "pleura"]
    assert model.labeller.language == "en"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade Hilum"),
        ({"format": "hilum-reasoner"}, "not a Hilum classifier"),
        ({"bias": [0.0, 1.0]}, "damaged"),
        ({"bias": [float("nan")]}, "damaged"),
        ({"words": None}, "damaged"),
        ({"idf": [1.0]}, "damaged"),
        ({"settings": {"method": "magic"}}, "damaged"),
        ({"task": {"classes": [0, 1], "counts": [1, 1]}}, "damaged"),
        ({"vocabulary": "not turtle"}, "damaged"),
        ({"language": "fr"}, "damaged"),
    ],
)
def test_bad_files_are_refused(model, tmp_path, change, message):
    path = tmp_path / "model.json"
    save_classifier(model, path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(hilum.InputError, match=message):
        hilum.load_classifier(path)


def test_format_1_still_opens():
    texts = ["Large pneumothorax. Telephoned.", "No pneumothorax.", "Glimmering."]
    table = hilum.classify(model=FORMATS / "classifier-1.json", text=texts)
    assert table["prediction"].to_list() == ["yes", "no", "yes"]
    assert table["probability"].to_list() == pytest.approx([0.998, 0.0023, 0.9978], abs=1e-3)
