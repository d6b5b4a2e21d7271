"""Where a frontal picture's lungs roughly lie, from its greys alone: good enough to paint in, not to measure."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from hilum.perception.pyramid.architecture import Floats

_GRID = 80


def blurred(values: NDArray[np.generic], sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values.astype(np.float32, copy=False), (0, 0), sigma), np.float32)


def share(values: NDArray[np.floating]) -> Floats:
    return np.asarray(np.clip(values, 0, 1), np.float32)


def enlarged(values: NDArray[np.floating], side: int) -> Floats:
    return np.asarray(cv2.resize(values, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


@dataclass(frozen=True, eq=False)
class Lung:
    """One lung on a coarse grid. Places and distances are shares of the picture's side; maps have `side` pixels."""

    mask: NDArray[np.bool_]
    side: int

    @cached_property
    def places(self) -> Floats:
        """Down and across, of each cell."""
        return np.asarray((np.argwhere(self.mask) + 0.5) / _GRID, np.float32)

    @property
    def top(self) -> float:
        return float(self.places[0, 0])

    @property
    def bottom(self) -> float:
        return float(self.places[-1, 0])

    @property
    def outwards(self) -> int:
        """The direction from the heart to this lung's chest wall."""
        return 1 if self.places[:, 1].mean() > 0.5 else -1

    @cached_property
    def height(self) -> Floats:
        """For each row of pixels: 0 at the apex and 1 at the base."""
        down = (np.arange(self.side, dtype=np.float32)[:, None] + 0.5) / self.side
        return np.asarray((down - self.top) / (self.bottom - self.top), np.float32)

    @cached_property
    def inside(self) -> Floats:
        """1 in the lung, fading to 0 just outside it."""
        return share(2.5 * enlarged(blurred(self.mask, 1.2), self.side))

    @cached_property
    def from_wall(self) -> Floats:
        """The distance from the apex and the side of the chest; negative outside."""
        inwards = -self.outwards
        behind = np.maximum.accumulate(self.mask[:, ::inwards], axis=1)[:, ::inwards]
        chest = cv2.dilate(np.maximum.accumulate(behind).astype(np.uint8), np.ones((3, 3), np.uint8))
        within, without = (cv2.distanceTransform(part, cv2.DIST_L2, 5) for part in (chest, 1 - chest))
        return enlarged(blurred(np.minimum(within, _GRID) - without, 1.5) / _GRID, self.side)


def find_lungs(image: Floats) -> tuple[list[Lung], Floats]:
    """Those of the two lungs that stand out, and the grey that each place would have without air.

    Along a row, a lung is a valley between the chest wall and the mediastinum: that grey lies halfway between
    the level to which water would fill it and the mediastinum's.
    """
    small = blurred(cv2.resize(image, (_GRID, _GRID), interpolation=cv2.INTER_AREA), 1)
    level = np.minimum(np.maximum.accumulate(small, 1), np.maximum.accumulate(small[:, ::-1], 1)[:, ::-1])
    depth = blurred(level - small, 1)
    across = (np.arange(_GRID) + 0.5) / _GRID - 0.5
    lungs = []
    for outwards in (across, -across):
        core = np.zeros((_GRID, _GRID), bool)
        core[_GRID // 5 : _GRID * 3 // 5] = (outwards > 0.05) & (outwards < 0.3)
        deepest = np.percentile(depth[core], 90)
        dark = ((depth > 0.3 * deepest) & (outwards > -0.01)).astype(np.uint8)
        opened = cv2.morphologyEx(dark, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        parts = np.asarray(cv2.connectedComponents(opened, connectivity=4)[1], np.intp)
        mask = parts == 1 + np.bincount(parts[core], minlength=2)[1:].argmax()
        if deepest > 0.03 and 0.04 < mask.mean() < 0.3 and not mask[0].any():
            lungs.append(Lung(mask, len(image)))
    mediastinum = np.percentile(small[:, _GRID // 4 : _GRID * 3 // 4], 80, axis=1, keepdims=True)
    return lungs, enlarged((blurred(level, 2) + blurred(mediastinum, _GRID / 20)) / 2, len(image))
