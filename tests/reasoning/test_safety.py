"""The three safety rules and the constraints, under every method."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilum
from hilum.ontology.labels import read_labels
from tests.reasoning.clinic import FINDINGS, METHODS, arbitrary, calls, clinic, fitted, graph

seeds = st.integers(0, 10_000)
every_method = pytest.mark.parametrize("method", METHODS)
few = settings(max_examples=8)


def had_before(scores, labels):
    positive = read_labels(labels).positive
    patient, order = labels["patient"].to_numpy(), labels["order"].to_numpy()
    return np.array(
        [positive[(patient == p) & (order < o)].any(axis=0) for p, o in scores["patient", "order"].rows()]
    )


def test_the_evidence_under_test_is_switched_on():
    assert fitted("evidence").relations and fitted("evidence").persistence and fitted("evidence").triage


@every_method
@few
@given(seeds)
def test_a_clean_history_never_counts_against_a_finding(method, seed):
    scores, labels = arbitrary(seed)
    alone, informed = (hilum.adjust(scores, fitted(method), history=history) for history in (None, labels))
    diseases = FINDINGS[:-1]
    clean = ~had_before(scores, labels)[:, :-1]
    assert clean.any()
    assert (alone[diseases].to_numpy() == informed[diseases].to_numpy())[clean].all()
    assert (calls(alone, diseases) == calls(informed, diseases))[clean].all()


@every_method
@few
@given(seeds)
def test_an_earlier_normal_lowers_no_finding(method, seed):
    scores, labels = arbitrary(seed)
    with_normal, without = (
        hilum.adjust(scores, fitted(method), history=labels.with_columns(normal=pl.lit(value)))
        for value in (1, 0)
    )
    assert with_normal[FINDINGS[:-1]].equals(without[FINDINGS[:-1]])


@every_method
@few
@given(seeds)
def test_a_critical_finding_that_the_detector_calls_is_never_uncalled(method, seed):
    scores, labels = arbitrary(seed, 300)
    critical = ("pneumothorax", "hydropneumothorax")
    control = calls(hilum.adjust(scores, fitted("threshold")), critical)
    assert control.any()
    assert calls(hilum.adjust(scores, fitted(method), history=labels), critical)[control].all()


@every_method
@few
@given(seeds)
def test_parents_follow_their_children_and_normal_yields(method, seed):
    scores, labels = arbitrary(seed, 300)
    table = hilum.adjust(scores, fitted(method), history=labels)
    for child, parent in (("atelectasis", "opacity"), *(("hydropneumothorax", p) for p in FINDINGS[0:3:2])):
        assert (table[parent] >= table[child]).all()
        assert (table[f"{parent}.called"] >= table[f"{child}.called"]).all()
    diseased = calls(table, set(FINDINGS) - {"normal", "support_device"}).any(axis=1)
    assert not table["normal.called"].filter(diseased).sum()
    assert set(table["triage"].filter(diseased)) == {"review"}
    assert 0 <= table[FINDINGS].to_numpy().min() <= table[FINDINGS].to_numpy().max() <= 1


@few
@given(seeds)
def test_evidence_that_does_not_help_stays_off(seed):
    scores, truth = clinic(200, seed=seed, together=False, persistent=False)
    unrelated = ("atelectasis", "pneumothorax", "nodule")
    scores = scores["id", "patient", "order", *unrelated].with_columns(
        age=np.random.default_rng(seed).uniform(20, 90, 800)
    )
    default, control = (
        hilum.fit(scores, truth, history=truth, method=method) for method in ("evidence", "threshold")
    )
    assert default.rule is None and control.rule is None and control.persistence is None
    assert hilum.adjust(scores, default, history=truth).equals(hilum.adjust(scores, control, history=truth))


def test_the_rule_is_applied_when_asked_for_even_if_it_harms():
    scores, truth = clinic(100)
    harmful = hilum.fit(scores, truth, graph=graph(), method="rule", rule=hilum.Rule(0, 0, 0.5, 0))
    assert harmful.record["search"]["value"] < harmful.record["search"]["thresholds_alone"]
    assert calls(hilum.adjust(scores, harmful)).sum() > calls(hilum.adjust(scores, fitted("threshold"))).sum()


@every_method
@few
@given(seeds)
def test_a_studys_own_and_later_labels_change_nothing(method, seed):
    (scores, labels), other = arbitrary(seed), arbitrary(seed + 1)[1]
    cut = seed % 8
    changed = labels.with_columns(
        pl.when(pl.col("order") >= cut).then(other[f]).otherwise(f).alias(f) for f in FINDINGS
    )
    before, after = (
        hilum.adjust(scores, fitted(method), history=h).filter(pl.col("order") <= cut)
        for h in (labels, changed)
    )
    assert before.equals(after)


def test_a_study_with_a_missing_score_is_never_normal():
    row = dict.fromkeys(FINDINGS, 0.0) | {"normal": 1.0}
    table = hilum.adjust([{"id": "whole", **row}, {"id": "gap", **row, "nodule": None}], fitted("evidence"))
    assert table["triage"].to_list() == ["cleared", "review"]
    assert table["normal.called"].to_list() == [1, 0]
    assert table["nodule", "nodule.called", "error"].row(1) == (None, None, "no score for nodule")
