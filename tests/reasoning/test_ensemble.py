import numpy as np
import polars as pl
import pytest

import hilum
from hilum.api.reasoners import choose_reasoner
from hilum.core.calibration import sigmoid
from hilum.core.metrics import auc
from hilum.reasoning.scores import Detector, Scores


@pytest.fixture(scope="module")
def tables():
    random = np.random.default_rng(0)
    truth = pl.DataFrame(
        {"id": range(3000), "nodule": random.random(3000) < 0.2, "mass": random.random(3000) < 0.2}
    )

    def scored(name, **signals):
        noisy = {
            f: sigmoid(signal * truth[f].to_numpy() + random.normal(size=3000))
            for f, signal in signals.items()
        }
        return pl.DataFrame({"id": range(3000), **noisy, "detector": name})

    return scored("keen", nodule=1.5, mass=1), scored("dull", nodule=0.6).reverse(), truth


def test_several_tables_are_weighed_and_the_explanation_names_each(tables):
    keen, dull, truth = tables
    reasoner = hilum.fit([keen, dull], truth, method="threshold")
    assert reasoner.ensemble.weights == pytest.approx(np.array([[0.71, 1], [0.29, 0]]), abs=0.06)
    table = hilum.adjust([keen, dull], reasoner)
    assert auc(truth["nodule"], table["nodule.detector"]) > auc(truth["nodule"], keen["nodule"])
    assert table["mass.detector"].to_list() == keen["mass"].to_list()
    assert table["detector"][0] == "keen + dull"
    assert hilum.adjust([dull, keen], reasoner).reverse().equals(table)
    explained = hilum.explain([keen, dull], reasoner, id="0")["nodule"]
    assert explained.detectors == {"keen": keen["nodule"][0], "dull": dull["nodule"][-1]}
    assert "keen scored" in explained.steps[0].reason and "dull scored" in explained.steps[0].reason


def test_weights_are_learned_from_a_table_that_hilum_wrote(tables):
    keen, dull, truth = tables
    written = hilum.adjust([keen, dull])
    direct, again = (hilum.fit(scores, truth, method="threshold") for scores in ([keen, dull], written))
    assert hilum.adjust(written, again).equals(hilum.adjust([keen, dull], direct))


def test_a_reasoner_refuses_another_named_detector_and_accepts_an_unnamed_one(tables, caplog):
    keen, dull, truth = tables
    reasoner = hilum.fit(keen, truth, method="threshold")
    for scores in (dull, [keen, dull]):
        with pytest.raises(
            hilum.InputError, match=r"fitted for the detector keen, but the scores come from .*dull"
        ):
            hilum.adjust(scores, reasoner)
    assert hilum.adjust(keen.drop("detector"), reasoner).equals(hilum.adjust(keen, reasoner))
    hilum.adjust(keen, hilum.fit(keen.drop("detector"), truth, method="threshold"))
    assert "named no detector" in caplog.text


def test_an_unfitted_detector_gets_raw_scores_its_own_thresholds_and_the_constraints(caplog):
    detector = Detector("new", ("nodule", "mass_or_nodule", "hernia", "normal"), {"nodule": 0.2})
    values = np.array([[0.3, 0.1, 0.4, 0.9], [0.1, 0.45, 0.5, 0.0]])
    result = choose_reasoner([detector]).adjust(
        Scores(pl.DataFrame({"id": ["a", "b"]}), (detector,), (values,))
    )
    assert "hilum fit" in caplog.text
    assert result.called.tolist() == [[True, True, False, False], [False, False, True, False]]
    assert result.probabilities[1].tolist() == values[1].tolist()
    assert set(result.table()["triage"]) == {"review"}
