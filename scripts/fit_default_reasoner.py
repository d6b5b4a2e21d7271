"""Fits the bundled detector's reasoner and writes it into the package. Run it whenever the weights change.

Usage: fit_default_reasoner.py DATA SCORES.parquet

DATA holds nih/images, nih/split.csv and nih/labels.csv.gz. The test images are read. The detector has learned
the validation images, so their scores come from before that: SCORES is what `hilum train --scores` wrote.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import hilum
from hilum.api.reasoners import BUNDLED
from hilum.api.sources import load_cohort
from hilum.core.studies import match_rows
from hilum.ontology.labels import read_labels
from hilum.perception.training.targets import population_weights
from hilum.reasoning.fitting import Settings, fit_reasoner
from hilum.reasoning.objective import Objective


def held_out_scores(data, validation):
    ids = pl.read_csv(data / "nih/split.csv").filter(split="test")["id"]
    files = [(data / "nih/images" / name).with_suffix(".jpg") for name in ids]
    test = hilum.read(files).table().filter(pl.col("error").is_null())
    earlier = pl.read_parquet(validation)
    findings = earlier.drop("id", "detector").columns
    test = test.select("id", *(pl.col(f"{name}.detector").alias(name) for name in findings), "detector")
    if set(earlier["detector"]) != set(test["detector"]):
        sys.exit(f"{validation} is not of the bundled detector")
    return pl.concat([earlier, test], how="vertical_relaxed")


def strata(truth, had):
    """The images over-represent findings, so these shares are restored: each finding, none, and history."""
    return np.column_stack([truth, ~truth.any(axis=1), had.any(axis=1), (truth & had).any(axis=1), had])


def main(data, validation):
    labels = read_labels(data / "nih/labels.csv.gz")
    history = hilum.load_history(labels)
    scores = held_out_scores(data, validation)
    assert (match_rows(scores["id"], labels.studies["id"]) >= 0).all()
    blank, cohort = load_cohort(scores, labels, None, history)

    everyone = labels.positive[:, [labels.findings.index(finding) for finding in blank.findings]]
    population = strata(everyone, history.past(labels.studies, blank.findings).had)
    weights = population_weights(strata(cohort.truth, cohort.past.had), population)
    # They sum to the effective number of studies.
    cohort = replace(cohort, weights=weights * weights.sum() / (weights @ weights))

    # Other findings are left out: which go together in an enriched sample says little about a clinic.
    reasoner = fit_reasoner(blank, cohort, Settings(objective=Objective(steady=True), relations=False))
    if not reasoner.persistence:
        sys.exit(f"history did not beat thresholds alone, so nothing was written: {reasoner.record}")
    reasoner.save(BUNDLED)

    means = cohort.weights @ reasoner.apply(cohort.inputs(reasoner)).probabilities / cohort.weights.sum()
    print(f"{reasoner}: {len(cohort):,} images, worth {cohort.weights.sum():,.0f} after weighting")
    print("macro F1 in cross-validation:", reasoner.record["cross_validation"])
    print(f"{'finding':28} prevalence  mean probability  threshold")
    for row in zip(reasoner.findings, everyone.mean(axis=0), means, reasoner.thresholds, strict=True):
        print("{:28} {:10.4f} {:17.4f} {:10.3f}".format(*row))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with hilum.showing_progress():
        main(*map(Path, sys.argv[1:]))
