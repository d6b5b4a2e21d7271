"""Makes the demo's picture, an average of many training images, for the bundled detector.

    python scripts/make_demo.py NIH_FOLDER

The folder holds images/, labels.csv.gz and split.csv. Run it again whenever the bundled weights or reasoner
change: of several averages, it keeps one on which the demo shows an effusion, a boost and an effect of the history.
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
COUNT = 32
CAPTION = f"Average of {COUNT} X-rays. Not a patient."
EFFUSION = "pleural_effusion"


def ranked_effusions(folder, reader):
    """One training image a patient with a plain effusion, those that the detector is surest of first."""
    split = pl.read_csv(folder / "split.csv").filter(split="train").select("id")
    labels = pl.read_csv(folder / "labels.csv.gz").join(split, on="id")
    others = pl.sum_horizontal("Mass", "Nodule", "Pneumothorax", "Consolidation", "Edema", "Cardiomegaly")
    labels = labels.filter(others == 0, Effusion=1)
    paths = [folder / "images" / name.replace(".png", ".jpg") for name in labels["id"]]
    scores = hilum.read(paths, reasoner=reader.reasoner).table()[f"{EFFUSION}.detector"]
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


def captioned(picture):
    cv2.putText(picture, CAPTION, (96, SIDE - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 0, 1, cv2.LINE_AA)
    return cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1].tobytes()


def shortcomings(study):
    """What the demo fails to show, whether a score runs past 1, and how many findings it calls."""
    called = {found.finding: found for found in study.findings if found.called}
    shown = {step.source for found in called.values() for step in found.steps if step.delta > 0}
    missing = {"boost", "history", EFFUSION} - shown - called.keys()
    print(f"called: {', '.join(called) or study.error}; missing: {', '.join(missing) or 'nothing'}")
    clipped = any(step.source == "limit" for found in called.values() for step in found.steps)
    return len(missing), clipped, len(called)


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
    starts = range(0, len(images) - COUNT + 1, COUNT // 2)
    pictures = [captioned(average(images[start : start + COUNT])) for start in starts]
    judged = {png: shortcomings(hilum.demo(reader, image=png).reading.explanation) for png in pictures}
    best = min(judged, key=judged.get)
    TARGET.write_bytes(best)
    print(f"wrote average {pictures.index(best) + 1} to {TARGET}")
    if judged[best][0]:
        raise SystemExit(
            "but it does not show everything; was the reasoner fitted for these weights, with history?"
        )


if __name__ == "__main__":
    main()
