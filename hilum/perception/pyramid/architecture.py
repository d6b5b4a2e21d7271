"""The shape of a pyramid network, shared by training (torch) and reading (ONNX Runtime)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hilum.core.errors import UsageError

Floats: TypeAlias = NDArray[np.float32]
Weights: TypeAlias = Mapping[str, NDArray[Any]]

GROUPS = 16
DILATIONS = (1, 2)
SIZES = range(224, 1025, 32)

NETWORKS = ("vgg16+resnet50", "vgg16+densenet121", "resnet50", "densenet121")

# Whitened features are bytes: this many steps to a standard deviation, around 128.
FEATURE_STEPS = 16

# A lesion's map holds its log-odds divided by the sharpness. Its peak is their soft maximum, centred and scaled.
PEAK_SHARPNESS, PEAK_TYPICAL, PEAK_GAIN = 2.0, 5.0, 2.0


@dataclass(frozen=True)
class Architecture:
    """Two backbones make a pyramid; one makes the paper's baseline, a linear layer on its top."""

    network: str = "vgg16+resnet50"
    size: int = 320
    halve_vgg: bool = True
    """VGG16 sees the image at half size and is tapped before pooling, for 1/4 of the work."""
    members: int = 1
    """Heads trained apart on the one trunk, whose log-odds are averaged."""
    components: tuple[int, ...] = (8, 48, 256)
    """Principal components kept from each backbone at each scale."""
    widths: tuple[int, ...] = (16, 32, 96)
    pooled: int = 192

    def __post_init__(self) -> None:
        if self.network not in NETWORKS:
            raise UsageError(f"unknown network {self.network!r}; choose from {', '.join(NETWORKS)}")
        if self.size not in SIZES:
            raise UsageError(f"size must be a multiple of 32 from 224 to 1024, not {self.size}")
        if self.members < 1:
            raise UsageError("a model needs at least one member")

    @property
    def backbones(self) -> list[str]:
        return self.network.split("+")

    @property
    def is_pyramid(self) -> bool:
        return len(self.backbones) > 1

    @property
    def scales(self) -> range:
        """The feature maps that the head reads: 0 is at 1/4 of the image's side, 3 at 1/32."""
        return range(3) if self.is_pyramid else range(3, 4)

    def side(self, scale: int) -> int:
        """The places along one side of a scale's map."""
        return self.size >> (scale + 2)

    def kept(self, scale: int) -> int:
        """The components kept from one backbone at a scale. A baseline has as many as both of a pyramid's."""
        return self.components[scale] if self.is_pyramid else 2 * self.components[-1]

    def joined(self, scale: int) -> int:
        """The channels that the head gets at a scale."""
        return self.kept(scale) * len(self.backbones)
