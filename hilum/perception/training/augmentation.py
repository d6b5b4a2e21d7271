"""Random changes to a training image that leave its findings as they are."""

from dataclasses import dataclass

import cv2
import numpy as np

from hilum.perception.pyramid.architecture import Floats


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """The greatest size of each change, in either direction. The defaults change nothing."""

    probability: float = 1.0
    degrees: float = 0.0
    shift: float = 0.0
    """As a share of the side."""
    zoom: float = 0.0
    """This, `aspect` and `gamma` are natural logarithms of a ratio."""
    aspect: float = 0.0
    gamma: float = 0.0
    sharpness: float = 0.0
    """The share of fine and of coarse detail added or removed, as makers' processing does."""
    noise: float = 0.0
    mirror: bool = False

    def __call__(self, image: Floats, random: np.random.Generator) -> Floats:
        """A changed copy of a square image of pixels in 0..1."""
        if random.random() >= self.probability:
            return image
        side = len(image)
        angle, zoom, aspect, gamma, fine, coarse, *shift = random.uniform(-1, 1, 8)
        cos, sin = np.cos(np.radians(angle * self.degrees)), np.sin(np.radians(angle * self.degrees))
        scale = np.exp(zoom * self.zoom + np.array([1, -1]) * aspect * self.aspect / 2)
        if self.mirror and random.random() < 0.5:
            scale[0] *= -1
        linear = np.array([[cos, -sin], [sin, cos]]) * scale
        centre = np.full(2, (side - 1) / 2)
        offset = centre - linear @ centre + np.array(shift) * self.shift * side
        border = cv2.BORDER_CONSTANT if random.random() < 0.5 else cv2.BORDER_REPLICATE
        matrix = np.column_stack([linear, offset])
        moved = cv2.warpAffine(image, matrix, (side, side), flags=cv2.INTER_CUBIC, borderMode=border)
        for amount, sigma in ((fine, side / 400), (coarse / 2, side / 60)):
            detail = moved - cv2.GaussianBlur(moved, (0, 0), sigma)
            moved = moved + float(amount * self.sharpness) * detail
        grain = random.standard_normal(image.shape, np.float32) * (self.noise * random.random() ** 2)
        changed = np.clip(moved + grain, 0, 1) ** float(np.exp(gamma * self.gamma))
        return np.asarray(changed, np.float32)


PAPER = Augmentation(probability=0.8, degrees=10, shift=0.1)
HOSPITALS = Augmentation(
    degrees=7, shift=0.05, zoom=0.14, aspect=0.14, gamma=0.4, sharpness=0.6, noise=0.01, mirror=True
)
