import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilum
from hilum.api.sources import load_history
from hilum.core.calibration import logit, sigmoid
from hilum.reasoning.score_table import read_scores
from tests.reasoning.clinic import FINDINGS, METHODS, arbitrary, fitted, graph


def adjusted(method, scores, labels):
    return fitted(method).adjust(read_scores([scores], hilum.load_ontology()), load_history(labels))


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=4)
@given(st.integers(0, 10_000))
def test_steps_sum_exactly_to_the_result_in_the_table(method, seed):
    result = adjusted(method, *arbitrary(seed))
    for row, cells in enumerate(result.table().iter_rows(named=True)):
        explanation = json.loads(json.dumps(result.explain(row).to_dict(), allow_nan=False))
        assert explanation["triage"] == cells["triage"]
        for finding in explanation["findings"]:
            total, on_score = finding["start"], finding["scale"] == "score"
            for step in finding["steps"]:
                total += step["delta"]
            assert total == finding["end"]
            assert finding["start"] == (
                finding["detector_score"] if on_score else logit(finding["detector_score"])
            )
            assert (total if on_score else sigmoid(total)) == pytest.approx(finding["probability"], abs=1e-6)
            assert finding["probability"] == pytest.approx(cells[finding["finding"]], abs=1e-12)
            assert finding["called"] == cells[finding["finding"] + ".called"]
            assert finding["called"] == (finding["probability"] >= finding["threshold"])


@pytest.mark.parametrize("method", METHODS[1:])
def test_each_counterfactual_really_changes_the_call(method):
    result, tried = adjusted(method, *arbitrary(0, 20)), 0
    for row in range(20):
        for finding in result.explain(row).findings:
            for key in (c.key for c in finding.counterfactuals if c.key != "score"):
                assert result.explain(row, [key])[finding.finding].called != finding.called
                tried += 1
    assert tried > 5


def test_switching_a_study_off_equals_removing_it_from_the_history():
    study = [{"id": "now", "patient": "a", "order": 9, **dict.fromkeys(FINDINGS, 0.2)}]
    history = [{"patient": "a", "order": n, "nodule": had} for n, had in enumerate([1, 0, 1, 0])]

    def nodule(rows, *off):
        return hilum.explain(study, fitted("evidence"), history=rows, without=off)["nodule"].probability

    assert nodule(history, "history:2") == nodule(history[:2] + history[3:]) != nodule(history)
    assert nodule(history, "history") == nodule(None)
    with pytest.raises(hilum.UsageError, match="no evidence has the key 'critical-hold'"):
        nodule(history, "critical-hold")


def test_a_boost_gives_the_graphs_numbers_and_other_methods_list_them_as_context():
    study = [{"id": "now", **dict.fromkeys(FINDINGS, 0.01), "pleural_effusion": 0.95}]
    corpus = graph().corpora[0]
    numbers = (
        f"atelectasis accompanies it in {corpus.conditional[0, 1]:.0%} of {corpus.positives[0]:,} studies"
    )
    (boost,) = hilum.explain(study, fitted("rule"))["atelectasis"].steps
    assert (boost.source, boost.delta, boost.key) == ("boost", 0.15, "finding:pleural_effusion")
    assert boost.reason.startswith(f"pleural effusion was called; {numbers}")
    _, context = hilum.explain(study, fitted("threshold"))["atelectasis"].steps
    assert (context.delta, context.applied) == (0, False) and numbers in context.reason


def test_the_explanation_says_when_a_critical_finding_was_held():
    reasoner = fitted("rule")
    barely = reasoner.baseline.raw_thresholds[FINDINGS.index("pneumothorax")] + 0.01
    study = [{"id": "now", **dict.fromkeys(FINDINGS, 0.0), "atelectasis": 0.95, "pneumothorax": barely}]
    explained = hilum.explain(study, reasoner)["pneumothorax"]
    assert explained.called and [s.source for s in explained.steps if s.applied] == [
        "discount",
        "critical-hold",
    ]
    assert "critical" in explained.steps[-1].reason


def test_a_patient_with_thousands_of_studies():
    history = pl.DataFrame({"patient": "a", "order": range(20_000)}).with_columns(nodule=pl.col("order") % 2)
    study = [{"id": "now", "patient": "a", "order": 20_000, **dict.fromkeys(FINDINGS, 0.2)}]
    steps = hilum.explain(study, fitted("evidence"), history=history)["nodule"].steps
    assert "in 10,000 of 20,000 earlier studies" in steps[-1].reason
