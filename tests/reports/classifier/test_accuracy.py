import runpy
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import hilum

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"


def test_half_the_errors_of_text_alone_on_open_i(shared, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    script = runpy.run_path(str(BENCHMARKS / "classify.py"))
    reports = (
        script["openi"](shared / "data").filter("held").unique("text", keep="first", maintain_order=True)
    )
    texts, truth = reports["text"].to_numpy(), script["coded"](reports, "normal")
    draws = list(script["draws"](len(texts), script["DRAWS"]))
    ours, control = (
        sum((system.fit(texts[a], truth[a]).predict(texts[b]) != truth[b]).sum() for a, b in draws)
        for system in (hilum.ReportClassifier(), make_pipeline(TfidfVectorizer(), SVC(kernel="linear")))
    )
    assert ours <= control / 2
