"""What is measured on the training images: the backbones' ranges and principal components, and contrast."""

from collections.abc import Callable, Sequence

import numpy as np

from hilum.perception.pyramid.architecture import Architecture, Floats, Weights
from hilum.perception.pyramid.contrast import CEILINGS, local_contrast
from hilum.perception.pyramid.operators import GraphWriter
from hilum.perception.pyramid.runtime import RANGE, compile_graph, new_graph
from hilum.perception.pyramid.trunk import backbone_maps
from hilum.perception.training.examples import on_all_cores

Picture = Callable[[int], Floats]

_RANGE_IMAGES, _WHITENING_IMAGES, _CONTRAST_IMAGES, _PLACES = 32, 300, 500, 200


def activation_ranges(
    architecture: Architecture, weights: Weights, picture: Picture, rows: Sequence[int]
) -> Weights:
    """Each channel's least and greatest value in a typical image: clipping rarer ones costs less than
    coarser steps would."""
    graph = GraphWriter()
    backbone_maps(graph, architecture, weights)
    network = compile_graph(graph, architecture.size, graph.activations)

    def extremes(row: int) -> list[Floats]:
        return [
            np.stack([x.min(axis=(1, 2), initial=0), x.max(axis=(1, 2), initial=0)])
            for x in network(picture(row))
        ]

    images = on_all_cores(extremes, _spread(rows, _RANGE_IMAGES), "measuring ranges")
    return {
        RANGE + name: np.median(ranges, axis=0)
        for name, ranges in zip(graph.activations, zip(*images, strict=True), strict=True)
    }


def whitening(architecture: Architecture, weights: Weights, picture: Picture, rows: Sequence[int]) -> Weights:
    """For each feature map, the 1x1 convolution onto its principal components, at unit variance."""
    graph = new_graph(weights, "int8")
    maps = backbone_maps(graph, architecture, weights)
    network = compile_graph(graph, architecture.size, list(maps.values()))

    def samples(row: int) -> list[Floats]:
        random, outputs = np.random.default_rng(row), network(picture(row))
        # Borders and burnt-in letters vary most and say least.
        places = [
            random.integers(x.shape[1] // 10, x.shape[1] - x.shape[1] // 10, (2, _PLACES)) for x in outputs
        ]
        return [x[:, down, across] for x, (down, across) in zip(outputs, places, strict=True)]

    images = on_all_cores(samples, _spread(rows, _WHITENING_IMAGES), "finding principal components")
    found = {}
    for tap, parts in zip(maps, zip(*images, strict=True), strict=True):
        values = np.concatenate(parts, axis=1)
        variances, directions = np.linalg.eigh(np.cov(values, dtype=np.float32).astype(np.float64))
        kept = np.argsort(-variances)[: architecture.kept(int(tap[-1]))]
        # The floor matters with a handful of images, whose last components are empty.
        weight = (directions[:, kept] / np.sqrt(np.maximum(variances[kept], variances.max() * 1e-4))).T
        found[f"whiten.{tap}.weight"] = halved(weight[:, :, None, None])
        found[f"whiten.{tap}.bias"] = halved(-weight @ values.mean(axis=1))
    return found


def contrast_ceilings(picture: Picture, rows: Sequence[int]) -> Weights:
    """The upper quartile of each octave's local contrast."""
    some = _spread(rows, _CONTRAST_IMAGES)
    found = on_all_cores(lambda row: local_contrast(picture(row)), some, "measuring contrast")
    return {CEILINGS: np.quantile(list(found), 0.75, axis=0).astype(np.float32)}


def halved(values: Floats) -> Floats:
    """Rounded to half precision, in which a model stores them."""
    return np.ascontiguousarray(values, np.float16).astype(np.float32)


def _spread(rows: Sequence[int], most: int) -> Sequence[int]:
    return rows[:: max(1, len(rows) // most)][:most]
