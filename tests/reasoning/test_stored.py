import json
from pathlib import Path

import pytest

import hilum
from hilum.api.reasoners import BUNDLED
from tests.reasoning.clinic import METHODS, arbitrary, fitted

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_reasoner_gives_the_same_results_and_explanations(method, tmp_path):
    scores, labels = arbitrary(0)
    fitted(method).save(tmp_path / "r.json")
    both = (fitted(method), tmp_path / "r.json")
    assert hilum.adjust(scores, both[0], history=labels).equals(hilum.adjust(scores, both[1], history=labels))
    assert len({json.dumps(hilum.explain(scores, r, id="x7", history=labels).to_dict()) for r in both}) == 1
    assert "p0-" not in both[1].read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content.update(format_version=2), "upgrade Hilum"),
        (lambda content: content.pop("findings"), "damaged: it lacks 'findings'"),
        (lambda content: content["findings"]["nodule"].update(threshold=7), "damaged: 7 is outside 0..1"),
        (
            lambda content: content["findings"]["nodule"].update(threshold="low"),
            "damaged: 'low' is not a number",
        ),
        (lambda content: content["findings"].pop("nodule"), "damaged: 'nodule' is none of"),
        (lambda content: content.update(detectors=[]), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_with_the_cause(change, cause, tmp_path):
    fitted("evidence").save(path := tmp_path / "r.json")
    change(content := json.loads(path.read_text()))
    path.write_text(json.dumps(content))
    with pytest.raises(hilum.InputError, match=cause):
        hilum.load_reasoner(path)


def test_format_1_opens_and_gives_the_same_results():
    findings = ["pleural_effusion", "atelectasis", "pneumothorax", "opacity", "normal"]
    studies = [("a", "p", 2, 70, 0.3, 0.4, 0.7, 0.1, 0.6), ("b", "q", 0, 30, 0.02, 0.02, 0.02, 0.02, 0.9)]
    rows = [dict(zip(["id", "patient", "order", "age", *findings], study, strict=True)) for study in studies]
    table = hilum.adjust(
        rows, FORMATS / "reasoner-1.json", history=[{"patient": "p", "order": 1, "atelectasis": 1}]
    )
    assert table[findings].row(0) == pytest.approx([0.2361, 0.42954, 0.29728, 0.42954, 0.43229], abs=1e-5)
    assert [table[f"{finding}.called"][0] for finding in findings] == [0, 1, 1, 1, 0]
    assert table["triage"].to_list() == ["review", "cleared"]


def test_the_bundled_reasoner_is_for_the_bundled_detector():
    reasoner = hilum.load_reasoner(BUNDLED)
    assert reasoner.persistence
    assert reasoner.ensemble.identity == hilum.Reader(guard=False).detectors[0].name
