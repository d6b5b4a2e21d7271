import json

import numpy as np
import polars as pl
import pytest

import hilum
from hilum.reports.classifier.evaluation import Contest, grouped_folds, linked
from hilum.reports.classifier.examples import read_examples


def test_patients_and_identical_texts_are_chained():
    table = {
        "patient": ["a", "a", "b", "c", None, None, "N/A"],
        "text": ["Mass.", "Lungs clear.", "LUNGS  clear", "Edema.", "Edema", "Nodule.", "Scar."],
        "y": [1, 0, 0, 1, 1, 1, 1],
    }
    groups = linked(read_examples(table, "y"))
    assert pl.Series(groups).rle_id().to_list() == [0, 0, 0, 1, 1, 2, 3]
    assert len(set(groups)) == 4


def test_too_few_rows_for_the_folds(reports):
    with pytest.raises(hilum.InputError, match=r"too few reports for 10 folds.*'0' has 4.*--folds 4"):
        grouped_folds(read_examples(reports[:8], "ill"), 10)
    with pytest.raises(hilum.InputError, match=r"count once.*add reports$"):
        grouped_folds(read_examples(pl.concat([reports[1:3]] * 20), "ill"), 10)


def test_nothing_is_learned_from_a_folds_test_rows(reports):
    """Words, concepts and calibration would all shift if the other test rows or their classes counted."""
    inside, outside = np.arange(60), np.arange(60, 80)
    later = pl.int_range(pl.len()) > 60
    changed = reports.with_columns(
        ill=pl.when(later).then(1 - pl.col("ill")).otherwise("ill"),
        text=pl.when(later).then(pl.col("text") + " Emphysema and fracture.").otherwise("text"),
    )

    def first_scores(table):
        contest = Contest(read_examples(table, "ill"), hilum.load_labeller())
        entrants = contest.controls, contest.machines, contest.curve
        return {name: scores[0, 0] for entrant in entrants for name, scores in entrant(inside, outside)}

    assert first_scores(changed) == pytest.approx(first_scores(reports))


def test_the_papers_tables(reports, cli, tmp_path):
    reports.write_csv(tmp_path / "reports.csv")
    command = "classify", "evaluate", tmp_path / "reports.csv", "--folds", 2
    result = json.loads(cli(*command, "--target", "site", "--json", "-o", tmp_path / "systems.csv").stdout)
    systems = {(row["model"], row["words"], row["concepts"]): row for row in result["systems"]}
    assert len(systems) == 4 + 4 * 5 == pl.read_csv(tmp_path / "systems.csv").height
    majority, default = systems["majority", "none", "none"], systems["default", "binary", "asserted"]
    assert (majority["accuracy"], majority["auc"], majority["mcc"]) == (0.5, 0.5, 0)
    assert majority["recall"] == pytest.approx(1 / 3)
    assert default["accuracy"] == default["f1"] == default["mcc"] == 1
    curve = {row["percentile"]: row["accuracy"] for row in result["percentiles"]}
    for percentile, concepts in ((0, "none"), (50, "binary + MI"), (100, "binary")):
        assert curve[percentile] == systems["SVM", "TF-IDF", concepts]["accuracy"]
    ranked = [row["mutual_information"] for row in result["concepts"]]
    assert ranked == sorted(ranked, reverse=True)
    assert [row["reports"] for row in result["classes"][:3]] == [20, 40, 20]

    printed = cli(*command, "--target", "ill").stdout
    for title in ("Table 3", "Table 4", "Table 5", "mutual information", "percentile"):
        assert title in printed
