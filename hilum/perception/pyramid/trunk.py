"""The backbones as ONNX operators, so that reading starts without importing torch.

Weights carry timm's names under the backbone's, such as `resnet50.layer1.0.conv1.weight`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from hilum.perception.pyramid.architecture import FEATURE_STEPS, Architecture, Floats, Weights
from hilum.perception.pyramid.operators import GraphWriter

IMAGE = "image"


def backbone_maps(graph: GraphWriter, architecture: Architecture, weights: Weights) -> dict[str, str]:
    """The backbones' feature maps of `IMAGE`, by `<backbone>.<scale>`."""
    scales = architecture.scales
    maps = {}
    for backbone in architecture.backbones:
        layers = _Layers(graph, weights, backbone)
        if backbone == "vgg16":
            stages = _vgg16(layers, IMAGE, halve=architecture.halve_vgg)
        else:
            stages = {"resnet50": _resnet50, "densenet121": _densenet121}[backbone](layers, IMAGE)
        for scale, x in zip(scales, islice(stages, scales.start, scales.stop), strict=True):
            maps[f"{backbone}.{scale}"] = x
    return maps


def joined_features(graph: GraphWriter, architecture: Architecture, weights: Weights) -> list[str]:
    """For each scale, the backbones' whitened maps side by side."""
    maps = backbone_maps(graph, architecture, weights)

    def whitened(tap: str) -> str:
        weight, bias = weights[f"whiten.{tap}.weight"], weights[f"whiten.{tap}.bias"]
        return graph.rounded(graph.conv(maps[tap], weight, bias), 1 / FEATURE_STEPS, 128)

    return [
        graph.op("Concat", *(whitened(f"{b}.{scale}") for b in architecture.backbones), axis=1)
        for scale in architecture.scales
    ]


@dataclass(frozen=True)
class _Layers:
    graph: GraphWriter
    weights: Weights
    backbone: str

    def conv(self, x: str, name: str, norm: str = "", stride: int = 1, *, relu: bool = True) -> str:
        return self.finish(self.linear(x, name, norm, stride), name, relu=relu)

    def stem(self, x: str, name: str, norm: str) -> str:
        x = self.graph.op("Relu", self.linear(x, name, norm, stride=2))
        return self.graph.pool("MaxPool", x, kernel=3, pad=1)

    def linear(self, x: str, name: str, norm: str, stride: int) -> str:
        """A convolution, with the batch normalisation that follows it folded in."""
        weight = self.weights[f"{self.backbone}.{name}.weight"]
        bias = self.weights.get(f"{self.backbone}.{name}.bias", np.zeros(len(weight), np.float32))
        if weight.shape[1] == 3:  # A grey image is three equal channels.
            weight = weight.sum(axis=1, keepdims=True)
        if norm:
            gain, bias = self._affine(norm)
            weight = weight * gain[:, None, None, None]
        return self.graph.conv(x, weight, bias, stride)

    def norm(self, x: str, name: str) -> str:
        gain, bias = (values[:, None, None] for values in self._affine(name))
        return self.finish(self.graph.op("Add", self.graph.op("Mul", x, gain), bias), name)

    def finish(self, x: str, name: str, *, relu: bool = True) -> str:
        x = self.graph.op("Relu", x) if relu else x
        return self.graph.activation(x, f"{self.backbone}.{name}")

    def _affine(self, name: str) -> tuple[Floats, Floats]:
        weight, bias, mean, variance = (
            self.weights[f"{self.backbone}.{name}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain: Floats = weight / (variance + np.float32(1e-5)) ** 0.5
        return gain, bias - mean * gain


def _vgg16(layers: _Layers, x: str, *, halve: bool) -> Iterator[str]:
    if halve:
        x = layers.graph.pool("AveragePool", x)
    for stage, convolutions in enumerate([(0, 2), (5, 7), (10, 12, 14), (17, 19, 21)]):
        for index in convolutions:
            x = layers.conv(x, f"features.{index}")
        unpooled, x = x, layers.graph.pool("MaxPool", x)
        if stage:
            yield unpooled if halve else x


def _resnet50(layers: _Layers, x: str) -> Iterator[str]:
    x = layers.graph.balanced(layers.stem(x, "conv1", "bn1"), "resnet50.stem")
    for stage, blocks in enumerate((3, 4, 6, 3), 1):
        for block in range(blocks):
            at = f"layer{stage}.{block}"
            stride = 2 if stage > 1 and block == 0 else 1
            y = layers.conv(x, f"{at}.conv1", f"{at}.bn1")
            y = layers.conv(y, f"{at}.conv2", f"{at}.bn2", stride)
            y = layers.conv(y, f"{at}.conv3", f"{at}.bn3", relu=False)
            if block == 0:
                x = layers.conv(x, f"{at}.downsample.0", f"{at}.downsample.1", stride, relu=False)
            x = layers.finish(layers.graph.op("Add", x, y), at)
        yield x


def _densenet121(layers: _Layers, x: str) -> Iterator[str]:
    x = layers.stem(x, "features.conv0", "features.norm0")
    for stage, depth in enumerate((6, 12, 24, 16), 1):
        for layer in range(1, depth + 1):
            at = f"features.denseblock{stage}.denselayer{layer}"
            y = layers.conv(layers.norm(x, f"{at}.norm1"), f"{at}.conv1", f"{at}.norm2")
            x = layers.graph.op("Concat", x, layers.conv(y, f"{at}.conv2", relu=False), axis=1)
        at = f"features.transition{stage}"
        x = layers.norm(x, f"{at}.norm" if stage < 4 else "features.norm5")
        yield x
        x = layers.graph.pool("AveragePool", layers.conv(x, f"{at}.conv", relu=False))
