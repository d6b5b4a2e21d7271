"""Makes the demo's picture, an average of many training images, for the bundled detector.

    python scripts/make_demo.py NIH_FOLDER

The folder holds images/, labels.csv.gz and split.csv. Run it again whenever the bundled weights or reasoner
change: it keeps the largest average on which the demo shows a boost by the rule and an effect of the history.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import polars as pl

import hilum
from hilum.perception.preparation import square

TARGET = Path(hilum.__file__).parent / "api/demo.png"
SIDE = 384
COUNTS = (96, 64, 48, 32, 24)
CAPTION = "Average of {count} X-rays. Not a patient."


def ranked_effusions(folder, reader):
    """One training image a patient with an effusion, those that the detector is surest of first."""
    split = pl.read_csv(folder / "split.csv").filter(split="train").select("id")
    labels = pl.read_csv(folder / "labels.csv.gz").join(split, on="id").filter(Effusion=1)
    paths = [folder / "images" / name.replace(".png", ".jpg") for name in labels["id"]]
    scores = hilum.read(paths, reasoner=reader.reasoner).table()["pleural_effusion.detector"]
    ranked = labels.with_columns(score=scores, path=pl.Series(map(str, paths))).drop_nulls("score")
    return ranked.sort("score", "id", descending=True).unique("patient", keep="first", maintain_order=True)[
        "path"
    ]


def right_sided(image):
    """Whether the patient's right base is the denser; mixing the sides would average the effusion away."""
    base = image[SIDE // 2 : 3 * SIDE // 4]
    return base[:, SIDE // 6 : SIDE // 3].mean() > base[:, -SIDE // 3 : -SIDE // 6].mean()


def average(images):
    """The mean after bending each image towards it, which keeps the outlines sharp."""
    mean = np.mean(images, axis=0)
    grid = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).astype(np.float32)
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    for smoothing in (16, 8, 4):
        target = mean.astype(np.uint8)
        moves = np.array(
            [cv2.GaussianBlur(flow.calc(target, image, None), (0, 0), smoothing) for image in images]
        )
        moves -= moves.mean(axis=0)
        bent = [
            cv2.remap(image, grid + move, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            for image, move in zip(images, moves, strict=True)
        ]
        mean = np.mean(bent, axis=0)
    return cv2.normalize(mean, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def shows_everything(study):
    raised = {
        step.source for found in study.findings if found.called for step in found.steps if step.delta > 0
    }
    print(
        f"  error: {study.error}; called: {[f.finding for f in study.findings if f.called]}; raised by: {raised}"
    )
    return {"boost", "history"} <= raised


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--reasoner", help="default: the bundled one")
    options = parser.parse_args()
    reader = hilum.Reader(reasoner=options.reasoner)
    wanted = hilum.Input(size=SIDE, fit="squash")
    paths = ranked_effusions(options.folder, reader)
    images = [(255 * square(hilum.load_radiograph(path).pixels, wanted)).astype(np.uint8) for path in paths]
    images = list(filter(right_sided, images))
    for count in (count for count in COUNTS if count <= len(images)):
        print(f"{count} images")
        picture = average(images[:count])
        cv2.putText(
            picture,
            CAPTION.format(count=count),
            (8, SIDE - 8),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.4,
            0,
            1,
            cv2.LINE_AA,
        )
        png = cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1].tobytes()
        if shows_everything(hilum.demo(reader, image=png).reading.explanation):
            TARGET.write_bytes(png)
            print(f"wrote {TARGET}")
            return
    raise SystemExit(
        "no average shows both a boost and the history; is the bundled reasoner fitted for these weights?"
    )


if __name__ == "__main__":
    main()
