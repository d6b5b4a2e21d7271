import runpy
from pathlib import Path

FLOORS = {"Open-I nih14": 0.94, "Open-I wide": 0.92, "Open-I normal": 0.94, "NegEx kit": 0.96, "NUBes": 0.93}


def test_accuracy_on_public_corpora_does_not_fall(shared):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/labelling_accuracy.py"))
    scores = {
        name: script["figures"](called, true)[2]
        for name, _, called, true, _ in script["results"](shared / "data")
    }
    assert {name: f1 for name, f1 in scores.items() if f1 < FLOORS[name]} == {}
    assert scores.keys() == FLOORS.keys()
