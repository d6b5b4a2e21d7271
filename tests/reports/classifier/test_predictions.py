from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hilum
from hilum.core.calibration import logit


def test_the_probability_is_of_yes(model, unseen):
    table = hilum.classify(unseen, model)
    assert table["id"].equals(unseen["id"])
    assert table["prediction"].cast(int).to_list() == unseen["ill"].to_list()
    assert ((table["probability"] > 0.5) == (unseen["ill"] == 1)).all()


def test_without_a_yes_it_is_of_the_predicted_class(reports, unseen):
    for row in hilum.classify(unseen, hilum.train_classifier(reports, "site"), explain=True).to_dicts():
        assert row["probability_of"] == row["prediction"]
        assert (
            row["probability"]
            == row["probabilities"][row["prediction"]]
            == max(row["probabilities"].values())
        )
        assert sum(row["probabilities"].values()) == pytest.approx(1)


@pytest.mark.parametrize("explain", [False, True])
def test_what_cannot_be_read_is_not_classified(model, explain):
    texts = [
        "",
        None,
        "FINDINGS:",
        "Qwerty asdf",
        "Die Lunge ist frei und ohne Pneumothorax.",
        "There is pneumonia.",
    ]
    table = hilum.classify({"text": texts}, model, explain=explain)
    assert table["prediction"].to_list() == [None] * 5 + ["1"]
    assert table["probability"].null_count() == 5
    assert "report 1 is not classified: the text is empty" in table["error"][0]
    assert "neither English nor Spanish" in table["error"][4]
    assert "no word that the model or the labeller knows" in table["error"][3]
    assert (
        hilum.classify(pl.DataFrame(schema={"text": pl.String}), model, explain=explain).schema
        == table.schema
    )


def test_a_legible_text_without_features_gets_the_models_baseline(model):
    (probability,) = hilum.classify(model=model, text="Portable study.")["probability"]
    assert logit(probability) == pytest.approx(model.bias[0])


def test_drivers_quote_their_sentences_and_add_up(model):
    text = "Trachea midline.\nSmall left pneumothorax."
    (row,) = hilum.classify(model=model, text=text, explain=True).to_dicts()
    drivers = {(d["kind"], d["name"]): d for d in row["drivers"]}
    for name in ("pneumothorax", "any finding: pleura"):
        driver = drivers["concept", name]
        assert (driver["state"], driver["sentences"]) == ("present", ["Small left pneumothorax"])
        assert driver["weight"] > 0
    (row,) = hilum.classify(model=model, text="The trachea is midline.", explain=True).to_dicts()
    total = sum(driver["weight"] for driver in row["drivers"]) * (1 if row["prediction"] == "1" else -1)
    assert total + model.bias[0] == pytest.approx(logit(row["probability"]), abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"method": "paper", "ngrams": 3, "concepts": "counts"}])
def test_every_driver_has_a_sentence_of_its_report(reports, unseen, options):
    table = hilum.classify(unseen, hilum.train_classifier(reports, "site", **options), explain=True)
    for text, drivers in zip(unseen["text"], table["drivers"], strict=True):
        assert len(drivers) > 0
        for driver in drivers:
            assert driver["sentences"]
            assert all(sentence in text for sentence in driver["sentences"])


pieces = st.sampled_from(
    ["no ", "pneumonia", "possible ", " effusion", ". ", "History: ", "\n", "lungs clear"]
)


@given(st.lists(st.lists(pieces | st.text(max_size=5)).map("".join), min_size=1, max_size=4))
def test_a_report_gets_the_same_answer_alone_and_in_a_batch(model, texts):
    together = hilum.classify(model=model, text=texts, explain=True).drop("id", "error")
    assert together[-1].equals(hilum.classify(model=model, text=texts[-1], explain=True).drop("id", "error"))


def test_threads_share_a_model(reports, unseen, model):
    fresh = hilum.train_classifier(reports, "ill")
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda row: hilum.classify([row], fresh, explain=True), unseen.to_dicts())
    assert pl.concat(answers).equals(hilum.classify(unseen, model, explain=True))


def test_spanish_end_to_end(spanish, cli, tmp_path):
    for part in ("train", "test"):
        spanish.filter(parte=part).write_csv(tmp_path / f"{part}.csv", separator=";")
    model, output = tmp_path / "modelo.json", tmp_path / "out.csv"
    assert cli("classify", "train", tmp_path / "train.csv", "--target", "COVID", "-o", model).exit_code == 0
    assert cli("classify", "predict", tmp_path / "test.csv", "--model", model, "-o", output).exit_code == 0
    predicted = pl.read_csv(output)
    assert predicted["prediction"].to_list() == ["sí", "no"] * 3
    assert np.array_equal(predicted["probability"] > 0.5, [True, False] * 3)
    printed = cli("classify", "predict", "--model", model, "--text", spanish["informe"][24]).stdout
    assert "ground_glass_opacity" in printed
    assert "opacidades en vidrio deslustrado en ambas bases" in printed
