"""How often a heat map's peak lies in the box that a radiologist drew, on patients not used for training.

    python benchmarks/pointing.py NIH_FOLDER

The folder holds images/, split.csv and boxes.csv.gz (NIH's BBox_List_2017).
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

import hilum
from hilum.core.batches import cores
from hilum.perception.overlay import peak

SIDE = 1024  # of the images on which the boxes were drawn


def inside(x, y):
    return (
        (x >= pl.col("x"))
        & (x <= pl.col("x") + pl.col("w"))
        & (y >= pl.col("y"))
        & (y <= pl.col("y") + pl.col("h"))
    )


def best_fixed_point(boxes):
    """The point that most of the boxes cover: the best that can be done without looking at the image."""
    cover = np.zeros((SIDE, SIDE), int)
    for x, y, w, h in boxes.select("x", "y", "w", "h").cast(int).rows():
        cover[y : y + h, x : x + w] += 1
    return np.unravel_index(cover.argmax(), cover.shape)[::-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, reader = parser.parse_args().folder, hilum.Reader()
    boxes = pl.read_csv(folder / "boxes.csv.gz")[:, :6]
    boxes.columns = ["id", "finding", "x", "y", "w", "h"]
    boxes = boxes.with_columns(pl.col("finding").map_elements(reader.ontology.resolve, pl.String))
    unseen = pl.read_csv(folder / "split.csv").filter(split="test")
    tested, others = boxes.join(unseen, on="id"), boxes.join(unseen, on="id", how="anti")

    def point(row):
        reading = reader.read_image(folder / "images" / row["id"].replace(".png", ".jpg"))
        heat = reading.heatmaps.get(row["finding"])
        x, y = (-1, -1) if heat is None else peak(heat)  # a refused image is a miss
        return row | {"px": x * SIDE, "py": y * SIDE} | fixed[row["finding"]]

    fixed = {
        finding: dict(zip(("fx", "fy"), map(int, best_fixed_point(group)), strict=True))
        for (finding,), group in others.group_by("finding")
    }
    with ThreadPoolExecutor(cores()) as pool:
        points = pl.DataFrame(pool.map(point, tested.iter_rows(named=True)))
    hits = points.select(
        "finding",
        peak=inside(pl.col("px"), pl.col("py")),
        centre=inside(SIDE / 2, SIDE / 2),
        fixed=inside(pl.col("fx"), pl.col("fy")),
    )
    print(f"{reader.detectors[0].name}, {tested['id'].n_unique()} images\n")
    print("| Finding | Boxes | Peak | Centre | Best fixed point |\n| --- | ---: | ---: | ---: | ---: |")
    for (name,), group in [*hits.sort("finding").group_by("finding", maintain_order=True), (("all",), hits)]:
        shares = " | ".join(f"{group[column].mean():.0%}" for column in ("peak", "centre", "fixed"))
        print(f"| {name} | {len(group)} | {shares} |")


if __name__ == "__main__":
    main()
