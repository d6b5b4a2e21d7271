"""The triage paper's Table 3 at a small scale: pyramids against single networks, on frozen trunks at 224 px.

    python benchmarks/networks.py NIH_FOLDER [--every N]

The target is that NIH's labels name none of their 14 findings, which stands in for the paper's `normal`.
`--every` trains on every Nth image. All of them take about twelve core-minutes.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import hilum
from hilum.api.cli.terminal import print_table
from hilum.core.metrics import auc, average_precision, patient_bootstrap

PAPER = {"densenet121": 0.590, "resnet50": 0.687, "vgg16+densenet121": 0.824, "vgg16+resnet50": 0.821}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nih", type=Path)
    parser.add_argument("--every", type=int, default=1)
    options = parser.parse_args()
    labels = pl.read_csv(options.nih / "labels.csv.gz")
    truth = labels.select("id", "patient", normal=pl.sum_horizontal(labels.columns[6:]) == 0)
    split = (
        pl.read_csv(options.nih / "split.csv")
        .select("id", "split")
        .join(truth, on="id", maintain_order="left")
    )
    used, test = split.filter(pl.col("split") != "test")[:: options.every], split.filter(split="test")
    used_files, test_files = (
        [(options.nih / "images" / name).with_suffix(".jpg") for name in part["id"]] for part in (used, test)
    )
    print(
        f"{len(used):,} images to train and validate, {len(test):,} to test, {test['normal'].mean():.0%} normal"
    )
    rows = []
    for network, paper in PAPER.items():
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model")
            hilum.train(used_files, truth, model, split=used, network=network, size=224, copies=1, epochs=8)
            scores = hilum.read(test_files, detector=model, guard=False).table()["normal.detector"].to_numpy()
        normal = test["normal"].to_numpy()
        interval = patient_bootstrap(lambda w, n=normal, s=scores: auc(n, s, w), test["patient"])
        low, high = np.round(interval, 3)
        rows.append(
            (network, auc(normal, scores), f"{low} to {high}", average_precision(normal, scores), paper)
        )
    print_table(("network", "ROC AUC", "95% interval", "PR AUC", "paper's ROC AUC"), rows)


if __name__ == "__main__":
    main()
