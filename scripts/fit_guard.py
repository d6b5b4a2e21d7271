"""Fits the guard against wrong input, in about three minutes on one core.

python scripts/fit_guard.py DATA

DATA holds nih/images and nih/split.csv. Training rows fit the classifier and validation rows its threshold.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import torch
from guard_pictures import LATERALS, OTHERS, SIDE, as_taken, frontal
from safetensors.numpy import save_file

from hilum.core.progress import showing_progress
from hilum.perception.images import load_radiograph
from hilum.perception.preparation import square
from hilum.perception.pyramid.backbones import pretrained_weights
from hilum.perception.pyramid.detector import pyramid_input
from hilum.perception.pyramid.guard import FRONTAL, GLANCE, LATERAL, OTHER, WEIGHTS, Guard, thumbnail
from hilum.perception.training.activations import activation_ranges, whitening
from hilum.perception.training.examples import on_all_cores

COUNTS = {frontal: 7000} | dict.fromkeys(LATERALS, 1500) | dict.fromkeys(OTHERS, 700)
# Of frontal views distorted far beyond any hospital's practice. Real lateral views may lie nearer to
# frontal ones than their imitations do, so the threshold hugs the frontal side.
DISTORTED_REFUSED = 0.02
STEPS = 2500


def load(data, part):
    ids = pl.read_csv(data / "nih/split.csv").filter(split=part)["id"]
    paths = [(data / "nih/images" / name).with_suffix(".jpg") for name in ids]
    return [square(load_radiograph(path).pixels, pyramid_input(SIDE)) for path in paths]


def draw(kind, images, number):
    random = np.random.default_rng([number, *kind.__name__.encode()])
    image, other = (images[n] for n in random.integers(len(images), size=2))
    return as_taken(kind(image, other, random), random)


def features(guard, kind, images, count):
    return list(on_all_cores(lambda n: guard.features(draw(kind, images, n)), range(count), kind.__name__))


def fit_classifier(inputs, classes):
    torch.manual_seed(0)
    hidden, last = torch.nn.Linear(inputs.shape[1], 96), torch.nn.Linear(96, 3)
    network = torch.nn.Sequential(torch.nn.Dropout(0.3), hidden, torch.nn.ReLU(), last)
    optimiser = torch.optim.AdamW(network.parameters(), 2e-3, weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for rows in torch.randint(len(inputs), (STEPS, 128)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs[rows]), classes[rows]).backward()
        optimiser.step()
        schedule.step()
    layers = torch.nn.ModuleDict({"hidden": hidden, "classes": last})
    return {name: values.half().numpy() for name, values in layers.state_dict().items()}


def main(data):
    training = load(data, "train")
    pretrained = pretrained_weights(GLANCE)
    sample = lambda n: thumbnail(draw(frontal, training, n)), range(len(training))
    weights = activation_ranges(GLANCE, pretrained, *sample)
    weights |= whitening(GLANCE, pretrained | weights, *sample)
    guard = Guard(weights)
    inputs = [guard.features(image) for image in training[::3]]
    classes = [FRONTAL] * len(inputs)
    for kind, count in COUNTS.items():
        inputs += features(guard, kind, training, count)
        classes += [FRONTAL if kind is frontal else LATERAL if kind in LATERALS else OTHER] * count
    weights |= fit_classifier(torch.tensor(np.array(inputs)), torch.tensor(classes))
    guard = Guard(weights)
    doubts = [
        np.logaddexp(*guard.evidence(x)) for x in features(guard, frontal, load(data, "validation"), 1500)
    ]
    weights["threshold"] = np.quantile(doubts, [1 - DISTORTED_REFUSED]).astype(np.float32)
    halves = {
        name: values.astype(np.float16) for name, values in weights.items() if name.startswith("whiten.")
    }
    save_file(weights | halves, WEIGHTS)
    print(f"threshold {weights['threshold'][0]:.2f}, written to {WEIGHTS}")


if __name__ == "__main__":
    with showing_progress():
        main(Path(sys.argv[1]))
