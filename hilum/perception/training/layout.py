"""Fits the layout's linear layer, by ridge regression on the finished trunk's features."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge

from hilum.perception.pyramid.architecture import Floats, Weights
from hilum.perception.pyramid.layout import layout_features
from hilum.perception.pyramid.runtime import compile_graph, new_graph
from hilum.perception.pyramid.trunk import joined_features
from hilum.perception.training.examples import Examples, on_all_cores
from hilum.perception.training.recipe import Recipe

SAY = 0.4
"""The spread of the layer's log-odds, as a share of the heads'."""
_PENALTY = 3  # times the features' total variance
_MOST_IMAGES = 10_000  # which bounds the memory


def fit_layout(
    examples: Examples, recipe: Recipe, weights: Weights, scored: Sequence[int] = ()
) -> tuple[Weights, Floats]:
    """The layer, centred on the training images, and its output for the rows `scored`."""
    architecture, rows = recipe.architecture, examples.training_rows
    rows = rows[:: math.ceil(len(rows) / _MOST_IMAGES)]
    graph = new_graph(weights, "int8")
    top = joined_features(graph, architecture, weights)[-1]
    network = compile_graph(graph, architecture.size, [layout_features(graph, architecture, top)])

    def measure(row: int) -> Floats:
        return network(examples.picture(row, 0, recipe))[0]

    seen = np.stack(list(on_all_cores(measure, rows, "measuring layouts")))
    ridge = Ridge(_PENALTY * float(seen.var(axis=0).sum())).fit(seen, examples.targets[rows])
    weight = np.atleast_2d(ridge.coef_).astype(np.float32)
    bias = -weight @ seen.mean(axis=0)
    outputs = np.array([weight @ one + bias for one in on_all_cores(measure, scored, "scoring layouts")])
    return {"layout.weight": weight, "layout.bias": bias}, outputs


def scaled(layer: Weights, gains: NDArray[np.floating]) -> Weights:
    """With each finding's output times its gain."""
    return {name: (values.T * gains).T.astype(np.float32, order="C") for name, values in layer.items()}
