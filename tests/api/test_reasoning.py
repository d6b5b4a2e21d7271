import json
import re
from pathlib import Path

import polars as pl
import pytest

import hilum
from hilum.core.metrics import auc, calibration_error, precision_recall_f1
from tests.reasoning.clinic import FINDINGS, clinic, fitted, graph


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scores, truth = clinic(150)
    scores.write_csv("scores.csv")
    truth.write_csv("truth.csv")
    graph().save("graph.ttl")
    fitted("evidence").save("reasoner.json")
    return scores, truth


def run(cli, line):
    return cli(*line.split())


def test_fit_adjust_and_explain(cli, files):
    fit = run(
        cli,
        "fit scores.csv --truth truth.csv --graph graph.ttl --history truth.csv --clear-normals 0.9 -o r.json",
    )
    assert fit.exit_code == 0 and "history." in fit.stdout and "Triage:" in fit.stdout
    assert run(cli, "adjust scores.csv --reasoner r.json --history truth.csv -o once.csv").exit_code == 0
    once = pl.read_csv("once.csv")
    assert {
        "id",
        "nodule",
        "nodule.detector",
        "nodule.called",
        "detector",
        "triage",
        "triage.covers",
        "error",
    } < set(once.columns)
    assert once["nodule.detector"].equals(files[0]["nodule"])

    again = run(cli, "adjust once.csv --reasoner r.json --history truth.csv -o twice.csv")
    assert again.stderr == "" and Path("twice.csv").read_text() == Path("once.csv").read_text()

    line = "explain scores.csv --reasoner r.json --history truth.csv --id s0-7.png"
    study = json.loads(run(cli, f"{line} --json").stdout)
    assert [f["probability"] for f in study["findings"]] == pytest.approx(once[FINDINGS].row(7))
    printed = run(cli, f"{line} --finding Effusion --chart chart.png").stdout
    assert "pleural effusion:" in printed and "lung nodule:" not in printed
    assert Path("chart.png").read_bytes().startswith(b"\x89PNG")


def test_optuna_reports_how_close_it_came(cli, files):
    result = run(
        cli,
        "fit scores.csv --truth truth.csv --graph graph.ttl --method rule --search optuna --trials 12 -o r.json",
    )
    assert re.search(r"12 trials came within 0\.\d+ of the grid's exact best", result.stdout)


def test_evaluate_prints_every_method_and_writes_a_self_contained_report(cli, files):
    files[0]["id", "pleural_effusion", "atelectasis"].write_csv("two.csv")
    result = run(
        cli, "evaluate two.csv --truth truth.csv --history truth.csv --resamples 20 --report e.html -o e.csv"
    )
    table = pl.read_csv("e.csv")
    rules = [f"rule: {kind}" for kind in ("boost", "discount", "both")]
    assert table["method"].to_list() == [
        "thresholds alone",
        *rules,
        "evidence",
        "evidence with history",
        "history alone",
    ]
    assert (table["calibration_error_low"] <= table["calibration_error"]).all()
    assert (table["macro_f1_low"] < table["macro_f1_high"]).all()
    assert f"{table['paper_f1'][0]:.3f} (" in result.stdout and "first-time recall" in result.stdout
    page = Path("e.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 2 and "href" not in page


def test_evaluation_measures_held_out_predictions():
    scores, truth = clinic(100, signal=0)
    result = hilum.evaluate(scores["id", "patient", "nodule"], truth, resamples=5)
    row, found, actual = (
        result.table.row(0, named=True),
        result.predictions["thresholds alone"],
        result.truth[:, 0],
    )
    assert row["auc"] == pytest.approx(auc(actual, found.probabilities[:, 0])) and row["auc"] < 0.56
    assert row["calibration_error"] == pytest.approx(calibration_error(actual, found.probabilities[:, 0]))
    assert row["macro_f1"] == pytest.approx(precision_recall_f1(actual, found.called[:, 0])[2])
    assert 0 < row["first_time_recall"] <= 1 and "evidence with history" not in result.predictions


def test_patients_come_from_the_truth_if_the_scores_lack_them(files):
    scores, truth = files
    whole, bare = (hilum.fit(s, truth, history=truth) for s in (scores, scores.drop("patient", "order")))
    assert bare.record == whole.record and bare.record["patients"] == 150


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (pl.col("nodule") * 100, r"row \d+, column 'nodule': .* is outside 0\.\.1"),
        (pl.lit("high").alias("nodule"), "'high' is not a number"),
        (pl.lit("same").alias("id"), "'same' is a duplicate id"),
        ("other-" + pl.col("id"), "no id in bad.csv .* matches one in truth.csv"),
        (pl.col("patient").reverse(), "the ids may match by accident"),
        (pl.col("order").alias("detector"), "scores of several detectors"),
    ],
)
def test_bad_scores_are_refused_with_the_cause(cli, files, change, cause):
    files[0].with_columns(change.alias("id") if "other-" in str(change) else change).write_csv("bad.csv")
    result = run(cli, "fit bad.csv --truth truth.csv -o r.json")
    assert result.exit_code == 1 and re.search(cause, result.stderr)
    assert not Path("r.json").exists()


def test_what_cannot_be_fitted_is_named_and_keeps_its_raw_score(files, caplog):
    scores, truth = files
    scores = scores.with_columns(pl.when(pl.col("order") > 0).then("opacity"), hernia=0.7, Nodulxx=0.1)
    reasoner = hilum.fit(scores, truth.with_columns(nodule=0, fibrosis=1, normal=0).tail(-4), graph=graph())
    for told in (
        "no column for hernia",
        "no positive study for nodule, normal",
        "have a missing score",
        "lacks the id: s0-0",
        "only the truth has them: fibrosis",
        "graph has no study with hernia",
        "'Nodulxx' (nearest: nodule",
    ):
        assert told in caplog.text
    assert hilum.adjust(scores, reasoner)["nodule"].equals(scores["nodule"])


def test_a_missing_score_fails_that_study_only(cli, files):
    files[0].with_columns(pl.when(pl.col("id") != "s0-1").then("nodule")).write_csv("gap.csv")
    result = run(cli, "adjust gap.csv --reasoner reasoner.json -o out.csv")
    assert result.exit_code == 1 and "s0-1: no score for nodule" in result.stderr
    assert pl.read_csv("out.csv")["error"].count() == 1


def test_a_missing_column_is_not_assessed_and_an_extra_one_is_refused(files):
    table = hilum.adjust(files[0].drop("nodule"), "reasoner.json")
    assert "nodule" not in table.columns and set(table["triage"]) == {"review"}
    with pytest.raises(hilum.InputError, match="hernia, which this reasoner was not fitted for"):
        hilum.adjust(files[0].with_columns(hernia=0.9), "reasoner.json")


@pytest.mark.parametrize(
    ("patients", "method"), [(1, "evidence"), (2, "rule"), (6, "evidence"), (12, "evidence")]
)
def test_tiny_tables(patients, method):
    scores, truth = clinic(patients, 3, seed=4)
    reasoner = hilum.fit(scores, truth, history=truth, graph=graph(), method=method, clear_normals=0.99)
    assert not hilum.adjust(scores, reasoner, history=truth)[FINDINGS].null_count().sum_horizontal().item()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit scores.csv --truth truth.csv --clear-normals 99 -o r.json", "such as 0.99"),
        ("fit scores.csv --truth truth.csv -o truth.csv", "must end in .json"),
        (
            "adjust scores.csv --reasoner reasoner.json --history truth.csv -o truth.csv",
            "is an input too",
        ),
        ("adjust scores.csv --reasoner reasoner.json -o scores.csv", "is an input too"),
        ("explain scores.csv --reasoner reasoner.json --id s0-1 --finding hernia", "hernia is not assessed"),
        ("explain scores.csv --reasoner reasoner.json", "say which by its id"),
    ],
)
def test_wrong_use(cli, files, line, cause):
    result = run(cli, line)
    assert result.exit_code == 2 and cause in result.stderr


def test_the_manuals_examples_run(cli, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/reasoning.md").read_text("utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    exec(blocks["python"], example := {})
    assert capsys.readouterr().out == blocks["text"]
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(example["scores"]).write_csv("scores.csv")
    pl.DataFrame(example["truth"]).write_csv("labels.csv")
    for line in blocks["sh"].splitlines():
        assert run(cli, line.removeprefix("hilum")).exit_code == 0


def test_a_reasoner_keeps_the_findings_of_the_vocabulary_that_it_was_fitted_with(files):
    Path("more.csv").write_text("finding,term,parent\nward_shadow,ward haze,opacity\n")
    scores, truth = (table.select("id", "opacity", ward_shadow="nodule") for table in files)
    hilum.fit(scores, truth, vocabulary="more.csv", output="r.json")
    table = hilum.adjust(scores, "r.json")
    assert table["ward_shadow.called"].sum() and (table["opacity"] >= table["ward_shadow"]).all()


def test_a_reasoner_keeps_its_own_findings_parents_for_history(files):
    Path("more.csv").write_text("finding,term,parent\nward_shadow,ward haze,opacity\n")
    scores, truth = (
        table.select("id", "patient", "order", "opacity", ward_shadow="nodule") for table in files
    )
    reasoner = hilum.fit(scores, truth, graph=graph(), history=truth, vocabulary="more.csv")
    history = [{"patient": "p0-0", "order": -1, "ward_shadow": 1}]
    steps = hilum.explain(scores[0], reasoner, history=history)["opacity"].steps
    assert "history" in [step.key for step in steps]


def test_a_column_without_any_score_is_not_assessed(files, caplog):
    scores, truth = files
    blank = scores.with_columns(hernia=None)
    reasoner = hilum.fit(blank, truth, method="threshold", clear_normals=0.9)
    assert "no study has a score: hernia" in caplog.text and reasoner.triage
    assert hilum.adjust(blank, reasoner).equals(hilum.adjust(scores, reasoner))
    table = hilum.adjust(scores.with_columns(nodule=None), reasoner)
    assert set(table["triage"]) == {"review"} and set(table["error"]) == {"no score for nodule"}


@pytest.mark.parametrize("method", ["threshold", "evidence"])
def test_a_score_that_never_varies_is_not_called(files, caplog, method):
    scores, truth = files[0].with_columns(nodule=0.5), files[1]
    table = hilum.adjust(scores, hilum.fit(scores, truth, method=method))
    assert "the same score for nodule" in caplog.text
    assert table["nodule.called"].mean() < 0.9 and table["normal.called"].sum()


@pytest.mark.parametrize("header", ["patient,date,nodule", "patient,date,text"])
def test_a_history_without_rows_is_no_history(files, header):
    Path("history.csv").write_text(header)
    alone, informed = (hilum.adjust(files[0], "reasoner.json", history=h) for h in (None, "history.csv"))
    assert informed.equals(alone)


@pytest.mark.parametrize(
    ("labels", "found"), [({}, True), ({"mass": 0}, True), ({"mass": 0, "nodule": 0}, False)]
)
def test_history_and_learn_agree_on_whether_a_table_is_text(labels, found):
    rows = [{"patient": "a", "order": 0, "text": "Small effusion.", **labels}]
    assert ("pleural_effusion" in hilum.load_history(rows).findings) == found
    assert ("pleural_effusion" in hilum.learn(rows).corpora[0].findings) == found
