"""The bundled model's figures in docs/model-card.md, measured through `hilum.read`. Takes about a minute.

    python benchmarks/model_card.py DATA [--float32] [--shifted]

DATA holds nih/ (images, split.csv, labels.csv.gz) and kermany/ (normal, pneumonia).
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import polars as pl

import hilum
from hilum.api.cli.terminal import print_table
from hilum.core.metrics import auc, calibration_error, patient_bootstrap
from hilum.core.studies import match_rows
from hilum.ontology.labels import read_labels
from hilum.perception.pyramid.detector import load_pyramid
from hilum.perception.training.targets import population_weights

GROUPS = {
    "female": pl.col("sex") == "F",
    "male": pl.col("sex") == "M",
    "under 40": pl.col("age") < 40,
    "40 to 59": pl.col("age").is_between(40, 59),
    "60 and over": pl.col("age") >= 60,
    "PA": pl.col("view") == "PA",
    "AP": pl.col("view") == "AP",
}
SHIFTS = {
    "gamma 0.5": lambda x: x**0.5,
    "local contrast (CLAHE)": lambda x: cv2.createCLAHE(3).apply((x * 255).astype(np.uint8)) / 255,
    "a tenth of black at each side": lambda x: np.pad(x, ((0, 0), (len(x) // 10,) * 2)),
    "8% cut from each edge": lambda x: x[(cut := len(x) * 8 // 100) : -cut, cut:-cut],
}


def scores_of(files, detector, guard=True):
    """The detector's own probabilities, before any reasoning; NaN for a refused image."""
    table = hilum.read(files, detector=detector, guard=guard).table()
    return table.select(f"{finding}.detector" for finding in detector.findings).to_numpy()


def aucs(truth, scores, weights=None):
    """For each finding, and last their mean."""
    each = [auc(column, score, weights) for column, score in zip(truth.T, scores.T, strict=True)]
    return np.array([*each, np.nanmean(each)])


def with_intervals(statistic, patients):
    low, high = patient_bootstrap(statistic, patients, resamples=500)
    return [f"{v:.3f} ({a:.3f} to {b:.3f})" for v, a, b in zip(statistic(None), low, high, strict=True)]


def by_finding(names, truth, scores, studies, population):
    read = ~np.isnan(scores[:, 0])
    weights = population_weights(truth[read], population)
    areas = with_intervals(lambda w: aucs(truth, scores, w), studies["patient"])
    rows = [
        (
            name,
            int(t.sum()),
            area,
            float(p.mean()),
            float(np.average(s, weights=weights)),
            calibration_error(t, s, weights),
        )
        for name, t, s, p, area in zip(
            names, truth[read].T, scores[read].T, population.T, areas, strict=False
        )
    ]
    header = (
        "finding",
        "positives",
        "AUC (95% interval)",
        "NIH prevalence",
        "mean probability",
        "calibration error",
    )
    print_table(header, [*rows, ("mean", None, areas[-1], None, None, None)])


def by_group(truth, scores, studies):
    rows = []
    for name, condition in GROUPS.items():
        some = studies.select(condition.fill_null(False)).to_series().to_numpy()
        patients = studies["patient"].filter(some)
        area = with_intervals(lambda w, some=some: aucs(truth[some], scores[some], w)[-1:], patients)[0]
        rows.append((name, int(some.sum()), area))
    print_table(("group", "images", "mean AUC (95% interval)"), rows)


def on_kermany(folder, detector):
    files = sorted(folder.glob("*/*.jpg"))
    scores = scores_of(files, detector)
    print(f"Kermany: {np.isnan(scores[:, 0]).sum()} of {len(files)} refused")
    names = ["pneumonia", "consolidation", "infiltrate"]
    chosen = scores[:, [detector.findings.index(name) for name in names]]
    truth = np.array([[file.parent.name == "pneumonia"] * len(names) for file in files])
    # A child's images are person12_virus_3, or IM-0011-0001 and the like.
    children = [
        file.stem.split("_")[0] if "_" in file.stem else file.stem.split("-0001")[0] for file in files
    ]
    areas = with_intervals(lambda w: aucs(truth, chosen, w)[:-1], children)
    print_table(("score", "AUC for pneumonia (95% interval)"), zip(names, areas, strict=True))


def under_shifts(files, truth, plain, detector):
    for name, shift in SHIFTS.items():
        with tempfile.TemporaryDirectory() as folder:
            changed = [Path(folder, file.name).with_suffix(".png") for file in files]
            for file, target in zip(files, changed, strict=True):
                cv2.imwrite(
                    str(target), np.rint(shift(hilum.load_radiograph(file).pixels) * 255).astype(np.uint8)
                )
            scores = scores_of(changed, detector)
        print(
            f"{name}: mean AUC {aucs(truth, scores)[-1]:.3f}, {np.isnan(scores[:, 0]).sum()} refused, "
            f"mean probability {np.nanmean(scores) / np.nanmean(plain):.2f} times as high"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--float32", action="store_true", help="also read in float32, three times as slowly")
    parser.add_argument(
        "--shifted", action="store_true", help="also read copies with other contrast and framing"
    )
    options = parser.parse_args()
    nih, detector = options.data / "nih", load_pyramid()
    ids = pl.read_csv(nih / "split.csv").filter(split="test")["id"]
    files = [(nih / "images" / name).with_suffix(".jpg") for name in ids]
    labels = read_labels(nih / "labels.csv.gz")
    population = labels.positive[:, [labels.findings.index(finding) for finding in detector.findings]]
    rows = match_rows(ids, labels.studies["id"])
    truth, studies, scores = population[rows], labels.studies[rows], scores_of(files, detector)
    print(f"{detector.identity}: {np.isnan(scores[:, 0]).sum()} of {len(files)} refused")
    by_finding(detector.findings, truth, scores, studies, population)
    by_group(truth, scores, studies)
    on_kermany(options.data / "kermany", detector)
    if options.float32:
        exact = scores_of(files, load_pyramid(precision="float32"))
        print(f"mean AUC in int8 {aucs(truth, scores)[-1]:.4f}, in float32 {aucs(truth, exact)[-1]:.4f}")
    if options.shifted:
        under_shifts(files, truth, scores, detector)


if __name__ == "__main__":
    main()
