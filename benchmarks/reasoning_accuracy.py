"""Every method beside the controls, and triage, on public detectors' scores: five folds by patient.

Usage: reasoning_accuracy.py DATA

DATA holds nih/labels.csv.gz and, in scores/, a table for each detector. The graph is counted without the scored
patients. The evidence's terms were chosen on half of the patients, so the other half is also reported apart.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import polars as pl

import hilum
from hilum.api.cli.terminal import print_table
from hilum.core.folds import patient_folds
from hilum.core.metrics import precision_recall_f1
from hilum.core.studies import match_rows
from hilum.ontology.labels import read_labels
from hilum.reasoning.evaluation import CONTROL, EVIDENCE, WITH_HISTORY


def other_half(scores):
    """The rows, in the order of their ids, of the patients on which the model's terms were not chosen."""
    return patient_folds(scores.sort("id")["patient"], 2, seed=99) == 1


def triage(scores, labels):
    abnormal = labels.positive[match_rows(scores["id"], labels.studies["id"])].any(axis=1)
    folds, passed = patient_folds(scores["patient"]), np.zeros(len(scores), dtype=bool)
    for fold in range(5):
        reasoner = hilum.fit(scores.filter(folds != fold), labels, method="threshold", clear_normals=0.99)
        passed[folds == fold] = hilum.adjust(scores.filter(folds == fold), reasoner)["triage"] != "review"
    return passed[~abnormal].mean(), 1 - passed[abnormal].mean()


def without_history(scores, labels, graph, history, findings):
    """The calls, in the order of ids, of reasoners that were fitted with history and are given none."""
    scores = scores.sort("id").cast({"patient": pl.String})  # as `evaluate` reads them, for the same folds
    folds, called = patient_folds(scores["patient"]), np.zeros((len(scores), len(findings)), dtype=bool)
    for fold in range(5):
        reasoner = hilum.fit(scores.filter(folds != fold), labels, graph=graph, history=history)
        table = hilum.adjust(scores.filter(folds == fold), reasoner)
        called[folds == fold] = table.select(f"{finding}.called" for finding in findings).to_numpy()
    return called


def main(data):
    table = pl.read_csv(data / "nih/labels.csv.gz")
    labels = read_labels(table)
    history = hilum.load_history(labels)
    for path in sorted((data / "scores").iterdir()):
        scores = pl.read_csv(path)
        graph = hilum.learn(table.filter(~pl.col("patient").is_in(scores["patient"].implode())))
        result = hilum.evaluate(scores, labels, graph=graph, history=history)
        print(f"\n{path.name}: {result.caption}")
        for header, rows in result.text_tables():
            print_table(header, rows)
        each = result.by_finding
        for name, part in (
            ("pneumothorax", each.filter(finding="pneumothorax")),
            ("mean over findings", each),
        ):
            recall = dict(part.group_by("method").agg(pl.mean("first_time_recall")).iter_rows())
            print(
                f"first-time recall, {name}: {recall[WITH_HISTORY]:.3f} with history, {recall[CONTROL]:.3f} control"
            )
        alone = precision_recall_f1(
            result.truth, without_history(scores, labels, graph, history, result.findings)
        )
        change = alone[2].mean() / result.table["macro_f1"][0] - 1
        print(f"macro F1 when fitted with history and given none: {change:+.1%}")
        rows = other_half(scores)
        f1 = {
            m: precision_recall_f1(result.truth[rows], p.called[rows])[2].mean()
            for m, p in result.predictions.items()
        }
        gains = (f"{method} {f1[method] / f1[CONTROL] - 1:+.1%}" for method in (EVIDENCE, WITH_HISTORY))
        print(f"macro F1 on the other half: {', '.join(gains)}")
        print(
            "triage at 0.99: {:.1%} of studies without a finding ruled out, sensitivity {:.4f}".format(
                *triage(scores, labels)
            )
        )


if __name__ == "__main__":
    logging.getLogger("hilum").setLevel(logging.ERROR)
    main(Path(sys.argv[1]))
