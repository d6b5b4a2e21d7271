"""Tells by its pixels whether a picture is a frontal chest X-ray, in front of any detector."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from hilum.core.files import StrPath
from hilum.perception.preparation import square
from hilum.perception.pyramid.architecture import Architecture, Floats, Weights
from hilum.perception.pyramid.backbones import pretrained_weights, read_weights
from hilum.perception.pyramid.contrast import equalise
from hilum.perception.pyramid.detector import pyramid_input
from hilum.perception.pyramid.runtime import compile_graph, new_graph
from hilum.perception.pyramid.trunk import joined_features

WEIGHTS = Path(__file__).parent / "guard.safetensors"
FRONTAL, LATERAL, OTHER = range(3)


@dataclass(frozen=True)
class _Glance(Architecture):
    """ResNet50's first three stages on a thumbnail, which cost a tenth of the pyramid."""

    def __post_init__(self) -> None:
        pass

    @property
    def scales(self) -> range:
        return range(2, 3)


GLANCE = _Glance("resnet50", size=128, components=(128,))


def thumbnail(pixels: Floats) -> Floats:
    return equalise(square(pixels, pyramid_input(GLANCE.size)))


class Guard:
    """A small classifier of the picture's layout, which `scripts/fit_guard.py` fits. Thread-safe."""

    def __init__(self, weights: Weights, backbones: StrPath | None = None) -> None:
        self._weights = weights
        weights = {**pretrained_weights(GLANCE, backbones), **weights}
        graph = new_graph(weights, "int8")
        self._network = compile_graph(graph, GLANCE.size, joined_features(graph, GLANCE, weights))

    def features(self, pixels: Floats) -> Floats:
        """For a picture of any size in 0..1: the trunk's features on a grid of 4 x 4, flattened."""
        maps = self._network(thumbnail(pixels))[0]
        pooled: Floats = maps.reshape(len(maps), 4, 2, 4, 2).mean(axis=(2, 4)).ravel()
        return pooled

    def evidence(self, features: Floats) -> Floats:
        """Log-odds of a lateral view and of anything else, each against a frontal view."""
        w = self._weights
        # Unlike a matrix product, einsum starts no threads of its own beside the reading threads.
        hidden = np.maximum(np.einsum("hf,f->h", w["hidden.weight"], features) + w["hidden.bias"], 0)
        scores = np.einsum("ch,h->c", w["classes.weight"], hidden) + w["classes.bias"]
        return np.asarray(scores[[LATERAL, OTHER]] - scores[FRONTAL])

    def refusal(self, pixels: Floats) -> str | None:
        """Why the picture is no frontal chest X-ray, or None if it is one."""
        lateral, other = self.evidence(self.features(pixels))
        if np.logaddexp(lateral, other) <= self._weights["threshold"][0]:
            return None
        if lateral > max(other, 0):
            return "its pixels look like a lateral view, or one side of the chest"
        return "its pixels do not show two lungs upright, with bone white"


@cache
def load_guard() -> Guard:
    """The bundled guard."""
    return Guard(read_weights(WEIGHTS))
