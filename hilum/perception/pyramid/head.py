"""The trained heads as ONNX operators. `training/network.py` holds the same layers in torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hilum.perception.pyramid.architecture import (
    DILATIONS,
    GROUPS,
    PEAK_GAIN,
    PEAK_SHARPNESS,
    PEAK_TYPICAL,
    Architecture,
    Floats,
    Weights,
)
from hilum.perception.pyramid.layout import layout_evidence
from hilum.perception.pyramid.operators import GraphWriter, scalar


def evidence_maps(
    graph: GraphWriter, architecture: Architecture, weights: Weights, features: Sequence[str]
) -> str:
    """A map for each finding whose mean is its log-odds: its class activation map."""
    heads = (_Head(graph, weights, f"heads.{member}") for member in range(architecture.members))
    maps = [
        head.evidence(head.pyramid(features) if architecture.is_pyramid else features[0]) for head in heads
    ]
    mean = graph.op("Mean", *maps)
    if "layout.weight" in weights:
        mean = graph.op("Add", mean, layout_evidence(graph, architecture, weights, features[-1]))
    if "heads.0.peaks" not in weights:
        return mean
    says = np.mean([weights[f"heads.{member}.peaks"] for member in range(architecture.members)], axis=0)
    # Doubling by linear interpolation keeps a map's mean.
    doubled = graph.op("Resize", mean, "", np.array([1, 1, 2, 2], np.float32), mode="linear")
    return graph.op("Add", doubled, _peaks(graph, features[-1], PEAK_GAIN * says))


def _peaks(graph: GraphWriter, top: str, says: Floats) -> str:
    """What the lesions' peaks add to each finding, spread as the lesions' maps are. `says` is `(findings, lesions)`."""
    op = graph.op
    maps = op("Gather", top, np.arange(-says.shape[1], 0, dtype=np.int64), axis=1)
    maps = op("Mul", maps, scalar(PEAK_SHARPNESS))
    lift = op("Sub", op("ReduceLogSumExp", maps, axes=[2, 3]), op("GlobalAveragePool", maps))
    return graph.conv(op("Add", maps, lift), says[:, :, None, None], -PEAK_TYPICAL * says.sum(axis=1))


@dataclass(frozen=True)
class _Head:
    graph: GraphWriter
    weights: Weights
    name: str

    def pyramid(self, features: Sequence[str]) -> str:
        x, top = self._conv(features[0], "laterals.0"), len(features) - 1
        for scale, coarser in enumerate(features[1:]):
            x = self._conv(self._block(self.graph.pool("MaxPool", x), f"blocks.{scale}"), f"risers.{scale}")
            x = self.graph.op("Add", x, self._conv(coarser, f"laterals.{scale + 1}"))
        x = self._block(self.graph.pool("MaxPool", self._block(x, f"blocks.{top}")), f"blocks.{top + 1}")
        x = self._conv(self._norm(x, "norm"), "second_order")
        return self.graph.op("Mul", x, x)

    def evidence(self, x: str) -> str:
        """The classifier is linear, so it can come before the global average."""
        mean, variance = (self.weights[f"{self.name}.scaling.running_{part}"] for part in ("mean", "var"))
        weight = (self.weights[f"{self.name}.classifier.weight"] / np.sqrt(variance + 1e-5)).astype("f4")
        bias = self.weights[f"{self.name}.classifier.bias"] - weight @ mean
        return self.graph.conv(x, weight[:, :, None, None], bias)

    def _block(self, x: str, name: str) -> str:
        y = self._norm(x, f"{name}.norm")
        branches = [self._conv(y, f"{name}.branches.{n}", dilation) for n, dilation in enumerate(DILATIONS)]
        return self.graph.op("Add", x, self.graph.op("Concat", *branches, axis=1))

    def _conv(self, x: str, name: str, dilation: int = 1) -> str:
        weight, bias = (self.weights[f"{self.name}.{name}.{part}"] for part in ("weight", "bias"))
        return self.graph.conv(x, weight, bias, dilation=dilation)

    def _norm(self, x: str, name: str) -> str:
        """Group normalisation and ReLU."""
        op = self.graph.op
        gain, bias = (
            self.weights[f"{self.name}.{name}.{part}"][:, None, None] for part in ("weight", "bias")
        )
        groups = op("Reshape", x, np.array([1, GROUPS, -1], np.int64))
        standard = op(
            "InstanceNormalization", groups, np.ones(GROUPS, np.float32), np.zeros(GROUPS, np.float32)
        )
        return op("Relu", op("Add", op("Mul", op("Reshape", standard, op("Shape", x)), gain), bias))
