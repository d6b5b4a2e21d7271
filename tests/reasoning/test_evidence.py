from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import hilum
from hilum.core.calibration import sigmoid
from hilum.core.metrics import auc, precision_recall_f1
from tests.reasoning.clinic import FINDINGS, LEAVES, calls, clinic, fitted, graph


def test_history_raises_f1_on_other_patients_and_keeps_first_time_findings():
    scores, truth = clinic(2000, seed=1)
    actual = truth[FINDINGS].to_numpy() == 1
    first = actual & (truth.select(pl.col(FINDINGS).cum_sum().over("patient")).to_numpy() == 1)
    control, alone = (calls(hilum.adjust(scores, fitted(method))) for method in ("threshold", "evidence"))
    informed = calls(hilum.adjust(scores, fitted("evidence"), history=truth))
    f1 = [precision_recall_f1(actual, called)[2].mean() for called in (control, alone, informed)]
    assert f1[0] < f1[1] < f1[2] and f1[2] > 1.1 * f1[0]
    assert informed[first].mean() >= control[first].mean()


def test_a_finding_in_the_last_study_never_lowers_it():
    rows = [
        {"id": n, "patient": "a", "order": 1, "nodule": s} for n, s in enumerate((0.01, 0.5, 0.9, 0.99999))
    ]
    history = [{"patient": "a", "order": 0, "nodule": 1}]
    alone, informed = (hilum.adjust(rows, fitted("evidence"), history=h)["nodule"] for h in (None, history))
    assert (informed >= alone).all() and informed[0] > alone[0] and informed.is_sorted()


def test_the_graph_makes_a_few_hundred_studies_enough():
    kept = ["id", "patient", "pleural_effusion", "atelectasis", "nodule", "support_device"]
    others, their_truth = clinic(2000, seed=1)
    shuffled = clinic(3000, seed=100)[1][kept].with_columns(
        pl.col(f).shuffle(n) for n, f in enumerate(kept[2:])
    )

    def gain(knowledge):
        samples = (clinic(75, seed=seed) for seed in range(2, 8))
        tables = (
            hilum.adjust(others[kept], hilum.fit(s[kept], truth, graph=knowledge)) for s, truth in samples
        )
        after = np.mean([auc(their_truth["atelectasis"], table["atelectasis"]) for table in tables])
        return after - auc(their_truth["atelectasis"], others["atelectasis"])

    assert gain(graph()) > max(gain(hilum.learn(shuffled)), 0.01)


def test_context_counts_where_it_is_known_and_is_neutral_where_not():
    random = np.random.default_rng(0)
    age, view = random.uniform(20, 90, 3000), random.choice(["AP", "PA"], 3000)
    actual = random.random(3000) < sigmoid((age - 55) / 15 + 1.5 * (view == "AP") - 2.5)
    scores = pl.DataFrame(
        {"id": range(3000), "age": age, "view": view, "nodule": sigmoid(actual + random.normal(size=3000))}
    )
    reasoner = hilum.fit(scores, {"id": list(range(3000)), "nodule": actual.tolist()})
    cases = [{"age": 25, "view": "PA"}, {}, {"age": 85, "view": "AP"}]
    rows = [{"id": n, "nodule": 0.6, **case} for n, case in enumerate(cases)]
    young, unknown, old = hilum.adjust(rows, reasoner)["nodule"]
    assert young < unknown < old
    assert [step.key for step in hilum.explain(rows, reasoner, id="1")["nodule"].steps] == ["calibration"]
    assert hilum.explain(rows, reasoner, id="2", without=["age", "view"])["nodule"].probability == unknown


def test_with_dates_a_recent_study_says_more_than_an_old_one():
    random = np.random.default_rng(0)
    gap, first = random.choice([3, 900], 2000), random.random(2000) < 0.4
    second = random.random(2000) < np.where(first & (gap == 3), 0.9, 0.2)
    actual, start = np.r_[first, second], date(2020, 1, 1)
    days = [start + timedelta(int(n)) for n in np.r_[0 * gap, gap]]
    studies = pl.DataFrame({"id": range(4000), "patient": list(range(2000)) * 2, "date": days})
    truth = studies.with_columns(nodule=actual)
    reasoner = hilum.fit(
        studies.with_columns(nodule=sigmoid(actual + random.normal(size=4000))), truth, history=truth
    )
    history = [{"patient": "a", "date": "2024-05-03", "nodule": 1}]
    rows = [{"id": day, "patient": "a", "date": day, "nodule": 0.4} for day in ("2024-05-06", "2026-11-01")]
    recent, old = hilum.adjust(rows, reasoner, history=history)["nodule"]
    assert recent > old + 0.3
    told = hilum.explain(rows, reasoner, id="2024-05-06", history=history)["nodule"].counterfactuals[0]
    assert told.reason == "without the study of 3 May 2024 this would not be called"


def test_a_required_sensitivity_survives_evidence_and_history():
    scores, truth = clinic(500)
    reasoner = hilum.fit(scores, truth, graph=graph(), history=truth, sensitivity=0.9)
    assert reasoner.persistence
    for history in (None, truth):
        called = calls(hilum.adjust(scores, reasoner, history=history), FINDINGS[:-1])
        assert precision_recall_f1(truth[FINDINGS[:-1]].to_numpy(), called)[1].min() >= 0.9


def test_the_order_of_rows_does_not_change_the_fit():
    scores, truth = clinic(500)
    scores, truth = scores.reverse(), truth.sample(fraction=1, shuffle=True, seed=0)
    again = hilum.fit(scores, truth, graph=graph(), history=truth, clear_normals=0.9)
    assert hilum.adjust(scores, again, history=truth).equals(
        hilum.adjust(scores, fitted("evidence"), history=truth)
    )


@pytest.mark.parametrize("seed", range(3))
def test_first_time_recall_is_kept_as_a_mean_over_findings_too(seed):
    scores, truth = clinic(300, seed=seed)
    scores, actual = scores["id", "patient", "order", *LEAVES], truth[LEAVES].to_numpy() == 1
    first = actual & (truth.select(pl.col(LEAVES).cum_sum().over("patient")).to_numpy() == 1)
    reasoner = hilum.fit(scores, truth, graph=graph(), history=truth)
    assert reasoner.relations and reasoner.persistence
    informed, control = (
        precision_recall_f1(first, calls(hilum.adjust(scores, each, history=truth), LEAVES))[1].mean()
        for each in (reasoner, hilum.fit(scores, truth, method="threshold"))
    )
    assert informed >= control
