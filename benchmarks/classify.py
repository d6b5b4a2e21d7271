"""The report classifier's accuracy on Open-I and on COVID-19 case notes, and its speed.

Usage: classify.py DATA [--only openi|covid|speed] [--neural] [--cpu]

DATA holds openi/reports-dev.tgz and covid-notes/metadata.csv. --neural adds the networks, and some minutes.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
from labelling_accuracy import held_aside
from labelling_speed import archive
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import hilum
from hilum.api.cli.terminal import print_table
from hilum.core.metrics import auc, calibration_error, patient_bootstrap
from hilum.core.tables import read_table
from hilum.reports.classifier.evaluation import evaluate
from hilum.reports.classifier.examples import read_examples

TRAINED, DRAWS, RUNS = 295, 20, 3
#: The names of the diseases and germs that the notes' diagnoses are made of. They are taken out, not marked.
NAMES = (
    r"(?i)\w*(?:covid|cov\b|corona\s?vir|sars|pneumocyst|jirovec|carinii|streptoc|pneumococ|legionell|chlamyd"
    r"|klebsiell|escherichia)[\w-]*|\b(?:pcp|pjp|ards|e\.? ?coli|pneumoniae|pneumophila|2019-)\b"
    r"|(?:severe )?acute respiratory (?:distress )?syndrome"
)
#: Whether some MeSH code of a report matches.
TARGETS = {
    "normal": r"^normal$",
    "cardiomegaly": r"^Cardiomegaly",
    "spine": r"(?i)spine|vertebra",
    "opacity": r"^Opacity",
    "right side": r"/right",
}


def openi(data):
    rows = []
    with tarfile.open(data / "openi/reports-dev.tgz") as files:
        for root in (ElementTree.parse(files.extractfile(member)) for member in files if member.isfile()):
            parts = {part.get("Label"): part.text or "" for part in root.iter("AbstractText")}
            text = f"{parts['FINDINGS']} {parts['IMPRESSION']}".strip()
            codes = [code.text.strip() for code in root.iter("major")]
            if text and "No Indexing" not in codes:
                rows.append({"id": root.find("uId").get("id"), "text": text, "codes": codes})
    return pl.DataFrame(rows).sort("id").with_columns(held=pl.col("id").map_elements(held_aside, pl.Boolean))


def coded(reports, target):
    return reports["codes"].list.eval(pl.element().str.contains(TARGETS[target])).list.any().to_numpy()


def draws(count, times):
    """Training rows, and all the others."""
    for seed in range(times):
        order = np.random.default_rng(seed).permutation(count)
        yield order[:TRAINED], order[TRAINED:]


def accuracy_on_openi(data, neural):
    reports = openi(data).filter("held").unique("text", keep="first", maintain_order=True)
    texts, truth = reports["text"].to_numpy(), coded(reports, "normal")
    systems = {
        "default": hilum.ReportClassifier(),
        "paper's method": hilum.ReportClassifier("paper", fewest_reports=1),
        "TF-IDF + SVC(linear)": make_pipeline(TfidfVectorizer(), SVC(kernel="linear")),
        "TF-IDF + LinearSVC": make_pipeline(TfidfVectorizer(), LinearSVC()),
    }
    wrong = {name: np.full((DRAWS, len(texts)), np.nan) for name in systems}
    areas, gaps = {name: [] for name in systems}, []
    for draw, (inside, outside) in enumerate(draws(len(texts), DRAWS)):
        for name, system in systems.items():
            scores = system.fit(texts[inside], truth[inside]).decision_function(texts[outside])
            wrong[name][draw, outside] = (scores > 0) != truth[outside]
            areas[name].append(auc(truth[outside], scores))
        gaps.append(calibration_error(truth[outside], systems["default"].predict_proba(texts[outside])[:, 1]))

    ours, rows = np.nanmean(wrong["default"], axis=0), []
    for name, errors in wrong.items():
        each = np.nanmean(errors, axis=0)
        low, high = patient_bootstrap(
            lambda w, each=each: (w @ ours) / (w @ each), reports["id"], resamples=1000
        )
        halved = (2 * np.nansum(wrong["default"], axis=1) <= np.nansum(errors, axis=1)).sum()
        ratio = f"{np.nanmean(wrong['default']) / np.nanmean(errors):.2f} ({low:.2f} to {high:.2f})"
        compared = ("", "") if name == "default" else (ratio, f"{halved} of {DRAWS}")
        rows.append((name, 1 - np.nanmean(errors), np.mean(areas[name]), *compared))
    normal = hilum.label(reports.select("id", "text"))["normal"].eq("present").fill_null(False).to_numpy()
    rows.append(("the labeller's `normal`, untrained", (normal == truth).mean(), None, "", ""))
    rows.append(("majority class", max(truth.mean(), 1 - truth.mean()), 0.5, "", ""))
    print(
        f"Open-I, normal or not: {len(texts)} distinct held-aside reports, {DRAWS} draws of {TRAINED} to train"
    )
    print_table(("system", "accuracy", "AUC", "default's errors / its errors (95%)", "draws halved"), rows)
    print(f"The default's calibration error: {np.mean(gaps):.3f}")

    rows = []
    for target in list(TARGETS)[1:]:
        truth = coded(reports, target)
        accuracies = [
            np.mean([s.fit(texts[a], truth[a]).score(texts[b], truth[b]) for a, b in draws(len(texts), 5)])
            for s in systems.values()
        ]
        rows.append((target, *accuracies, max(truth.mean(), 1 - truth.mean())))
    print("\nAccuracy on other targets, from the MeSH codes (5 draws)")
    print_table(("a code for", *systems, "majority"), rows)

    if neural:
        examples = read_examples({"text": reports["text"], "y": coded(reports, "normal")}, "y")
        print("\nOpen-I, normal or not, with the networks (3 draws)")
        show(evaluate(examples, hilum.load_labeller(), list(draws(len(examples.labels), 3)), neural=True))


def accuracy_on_covid(data, neural):
    table = read_table(data / "covid-notes/metadata.csv")
    notes = pl.DataFrame(
        {
            "patient": table.text("patientid"),
            "text": table.text("clinical notes"),
            "covid": table.text("finding").str.contains("COVID-19"),
        }
    )
    notes = notes.drop_nulls("text").unique("text", keep="first", maintain_order=True)
    masked = notes.with_columns(pl.col("text").str.replace_all(NAMES, ""))
    changed = (masked["text"] != notes["text"]).sum()
    for title, rows in (("as written", notes), (f"names masked in {changed}", masked)):
        result = hilum.evaluate_classifier(rows, "covid", neural=neural and rows is notes)
        print(f"\nCOVID-19 notes, {title}: {result.reports} notes, {result.groups} groups, 10 folds")
        show(result)
        print("Concepts by mutual information:", ", ".join(result.concepts["finding"][:5]))


def show(result):
    plain = (pl.col("words") == "TF-IDF") & pl.col("concepts").is_in(["none", "binary + MI"])
    systems = result.systems.filter(plain | (pl.col("model") != "SVM"))
    print_table(systems.columns, systems.iter_rows())
    spread = result.systems.filter(model="SVM")["accuracy"]
    print(f"All {len(spread)} SVMs of Table 3: accuracy {spread.min():.3f} to {spread.max():.3f}")


def best(clock, *works):
    """Each work's least time over runs that take turns."""
    times = np.zeros((RUNS, len(works)))
    for run, n in np.ndindex(times.shape):
        start = clock()
        works[n]()
        times[run, n] = clock() - start
    return times.min(axis=0)


def speed(data, clock):
    real = openi(data).unique("text", keep="first", maintain_order=True)
    first = hilum.ReportClassifier().fit(real["text"], coded(real, "normal"))
    many = pl.concat(archive(real["text"].to_list(), 30_000))
    many = many.with_columns(
        y=np.random.default_rng(0).random(many.height) < first.predict_proba(many["text"])[:, 1]
    )
    some = many[:10_000]
    model = hilum.train_classifier(some, "y")
    peer = make_pipeline(TfidfVectorizer(), CalibratedClassifierCV(LinearSVC(), ensemble=False))
    rows = []
    with tempfile.TemporaryDirectory() as folder:

        def command(*arguments):
            line = [sys.executable, "-m", "hilum", *arguments]
            return lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True)

        some.write_csv(Path(folder) / "train.csv")
        training = best(
            clock,
            lambda: hilum.train_classifier(some, "y"),
            command("classify", "train", "train.csv", "--target", "y", "-o", "model.json"),
            lambda: peer.fit(some["text"], some["y"]),
        )
        print("\nTraining on 10,000 reports: {:.1f} s in Python, {:.1f} s as a command".format(*training))
        print(
            f"scikit-learn's TF-IDF with a calibrated LinearSVC, which reads no concepts: {training[2]:.1f} s"
        )
        for table in (real.select("id", "text"), many.drop("y")):
            table.write_csv(Path(folder) / "reports.csv")
            options = "reports.csv", "--workers", "1", "-o", "out.csv"
            times = best(
                clock,
                lambda table=table: hilum.classify(table, model, workers=1),
                lambda table=table: hilum.label(table, workers=1),
                command("classify", "predict", "--model", "model.json", *options),
                command("label", *options),
            )
            for way, (ours, labeller) in zip(("Python", "command"), times.reshape(2, 2), strict=True):
                rates = round(table.height / ours), round(table.height / labeller)
                rows.append((table.height, way, *rates, labeller / ours))
    print_table(("reports", "through", "classified a second", "labelled a second", "ratio"), rows)
    one = [{"id": "1", "text": real["text"][0]}]
    times = best(
        clock,
        *(lambda e=e: [hilum.classify(one, model, explain=e) for _ in range(20)] for e in (False, True)),
    )
    print("One report: {:.1f} ms, or {:.1f} ms explained".format(*times * 50))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=("openi", "covid", "speed"))
    parser.add_argument("--neural", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="time by processor, for a busy machine")
    options = parser.parse_args()
    clock = (lambda: time.process_time() + sum(os.times()[2:4])) if options.cpu else time.perf_counter
    if options.only in (None, "openi"):
        accuracy_on_openi(options.data, options.neural)
    if options.only in (None, "covid"):
        accuracy_on_covid(options.data, options.neural)
    if options.only in (None, "speed"):
        speed(options.data, clock)
