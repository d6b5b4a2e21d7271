"""A stored model as a detector."""

from functools import partial
from pathlib import Path

import numpy as np

from hilum.core.calibration import sigmoid
from hilum.core.files import StrPath
from hilum.perception.detector import Input
from hilum.perception.pyramid.architecture import Floats
from hilum.perception.pyramid.backbones import pretrained_weights
from hilum.perception.pyramid.contrast import CEILINGS, equalise, subdued
from hilum.perception.pyramid.head import evidence_maps
from hilum.perception.pyramid.runtime import Precision, compile_graph, new_graph
from hilum.perception.pyramid.stored import Model, load_model
from hilum.perception.pyramid.trunk import joined_features

BUNDLED = Path(__file__).parent / "bundled"


class PyramidDetector:
    """Calibrated probabilities and class activation maps, on ONNX Runtime."""

    thread_safe = True

    def __init__(self, model: Model, backbones: StrPath | None = None, precision: Precision = "int8") -> None:
        architecture = model.architecture
        self.identity = model.identity
        self.findings = tuple(model.findings)
        self.thresholds = {name: calibration.threshold for name, calibration in model.findings.items()}
        self.input = pyramid_input(architecture.size)
        self._slopes, self._intercepts = np.array([(c.slope, c.intercept) for c in model.findings.values()]).T
        weights = {**pretrained_weights(architecture, backbones), **model.weights}
        self._prepare = partial(subdued, ceilings=weights[CEILINGS]) if CEILINGS in weights else equalise
        graph = new_graph(weights, precision)
        maps = evidence_maps(graph, architecture, weights, joined_features(graph, architecture, weights))
        self._network = compile_graph(graph, architecture.size, [maps])

    def predict(self, batch: Floats) -> Floats:
        log_odds = np.array([maps.mean(axis=(1, 2)) for maps in self.locate(batch)])
        return sigmoid(log_odds * self._slopes + self._intercepts).astype(np.float32)

    def locate(self, batch: Floats) -> Floats:
        return np.stack([self._network(self._prepare(image[0]))[0] for image in batch])


def pyramid_input(size: int) -> Input:
    """Squashed and not cropped, since findings lie at the edges of the lungs too."""
    return Input(size=size, fit="squash")


def load_pyramid(
    folder: StrPath | None = None, backbones: StrPath | None = None, precision: Precision = "int8"
) -> PyramidDetector:
    """The model in a folder from `hilum train`, or the bundled one. `backbones` is a folder of them."""
    return PyramidDetector(load_model(folder or BUNDLED), backbones, precision)
