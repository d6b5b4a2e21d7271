"""A linear layer on where in the picture the top scale's features lie, beside heads that pool place away."""

import numpy as np

from hilum.perception.pyramid.architecture import Architecture, Floats, Weights
from hilum.perception.pyramid.operators import GraphWriter, scalar

_MARGIN = 0.1  # of the side
_ZONES = 4  # down and across
_WHOLE = 1.5  # the say of a measure over all zones, against one zone's


def layout_features(graph: GraphWriter, architecture: Architecture, top: str) -> str:
    """`(1, features)`: each channel's mean in each zone and its mirror image; and over all zones its mean, and the
    root mean square of its positive and of its negative part."""
    op = graph.op
    down = _zones(architecture.side(architecture.scales[-1]))
    across, whole = (down + down[::-1])[: _ZONES // 2] / 2, down.mean(axis=0, keepdims=True)

    def means(x: str, rows: Floats, columns: Floats) -> str:
        return op("Flatten", op("MatMul", rows, op("MatMul", x, np.ascontiguousarray(columns.T))))

    parts = op("Relu", top), op("Relu", op("Neg", top))
    spreads = [op("Sqrt", means(op("Mul", part, part), whole, whole)) for part in parts]
    overall = op("Mul", op("Concat", means(top, whole, whole), *spreads, axis=1), scalar(_WHOLE))
    return op("Concat", means(top, down, across), overall, axis=1)


def layout_evidence(graph: GraphWriter, architecture: Architecture, weights: Weights, top: str) -> str:
    """What the layout adds to each finding's log-odds, as a map of one place."""
    features = layout_features(graph, architecture, top)
    log_odds = graph.op("Gemm", features, weights["layout.weight"], weights["layout.bias"], transB=1)
    return graph.op("Reshape", log_odds, np.array([1, -1, 1, 1], np.int64))


def _zones(side: int) -> Floats:
    """`(zones, side)`: each place's share of each zone's mean."""
    edges = side * np.linspace(_MARGIN, 1 - _MARGIN, _ZONES + 1)
    overlaps = np.diff(np.clip(edges[:, None] - np.arange(side), 0, 1), axis=0)
    return np.asarray(overlaps / overlaps.sum(axis=1, keepdims=True), np.float32)
