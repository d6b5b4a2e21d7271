import json
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import hilum
from hilum.reports.classifier.stored import save_classifier


@pytest.fixture
def files(model, unseen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unseen.write_csv("reports.csv")
    save_classifier(model, "model.json")
    return tmp_path


def test_train_says_what_the_probability_is(cli, files):
    train = "classify", "train", "reports.csv", "-o", "new.json", "--target"
    assert "probability is that of '1'" in cli(*train, "ill").stdout
    assert "probability is that of the predicted class" in cli(*train, "site").stdout
    assert json.loads(cli(*train, "site", "--positive", "lungs", "--json").stdout)["classes"] == [
        "not lungs",
        "lungs",
    ]


def test_predictions_have_three_columns_and_keep_ids(cli, files, unseen):
    assert cli("classify", "predict", "reports.csv", "--model", "model.json", "-o", "out.csv").exit_code == 0
    written = pl.read_csv("out.csv", infer_schema=False)
    assert written.columns == ["id", "prediction", "probability"]
    assert written["id"].equals(unseen["id"])
    printed = json.loads(cli("classify", "predict", "reports.csv", "--model", "model.json", "--json").stdout)
    assert printed == hilum.classify("reports.csv", "model.json", explain=True).to_dicts()


def test_an_empty_report_fails_alone(cli, files):
    (files / "in").mkdir()
    (files / "in" / "a.txt").write_text("")
    (files / "in" / "b.txt").write_text("There is pneumonia.")
    result = cli("classify", "predict", "in", "--model", "model.json", "-o", "out.csv")
    assert (result.exit_code, result.stderr) == (
        1,
        "error: report a is not classified: the text is empty\n",
    )
    assert pl.read_csv("out.csv").select("id", "prediction").rows() == [("a", None), ("b", 1)]


def test_the_text_columns_of_training_are_remembered(reports, unseen, model):
    named = hilum.train_classifier(reports.rename({"text": "notes"}), "ill", columns=["Notes"])
    expected = hilum.classify(unseen, model)
    assert hilum.classify(unseen.with_columns(notes="text", text=pl.lit("Mass.")), named).equals(expected)
    assert hilum.classify(unseen, named).equals(expected)


def test_a_text_column_that_training_had_is_missed(reports, unseen, caplog):
    model = hilum.train_classifier(reports.with_columns(impression=pl.lit("As above.")), "ill")
    hilum.classify(unseen, model)
    assert "trained on text, impression, and reads text here" in caplog.text


@pytest.mark.parametrize(
    "command",
    [
        "train reports.csv --target ill -o reports.csv",
        "evaluate reports.csv --target ill -o reports.csv",
        "predict reports.csv --model model.json -o reports.csv",
        "predict reports.csv --model model.json -o model.json",
    ],
)
def test_no_input_is_overwritten(cli, files, command):
    before = {path: path.read_bytes() for path in files.iterdir()}
    result = cli("classify", *command.split())
    assert (result.exit_code, "is an input too" in result.stderr) == (2, True)
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_prediction_imports_nothing_heavy(files):
    code = (
        "import sys, hilum; hilum.classify('reports.csv', 'model.json', explain=True);"
        "print({'sklearn', 'scipy', 'torch', 'spacy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_manuals_examples_run(cli, files, reports, unseen):
    reports.rename({"ill": "covid"}).write_csv("reports.csv")
    unseen.write_csv("new.csv")
    page = (Path(__file__).parents[3] / "docs/classifier.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(sh|python)\n(.*?)```", page, re.S))
    for line in blocks["sh"].splitlines():
        assert cli(*line.split()[1:]).exit_code == 0
    exec(blocks["python"], {})
    assert pl.read_csv("predictions.csv")["prediction"].to_list() == unseen["ill"].to_list()
