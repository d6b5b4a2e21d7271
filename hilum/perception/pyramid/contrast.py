"""One contrast for every hospital's processing."""

import numpy as np

from hilum.perception.pyramid.architecture import Floats

LEVELS = 1024
# The spread of photographs' pixels, in the units that the backbones were trained on.
LIMIT = 2.0


def equalise(image: Floats) -> Floats:
    """Pixels in 0..1 as their ranks, in -LIMIT..LIMIT, so that a window or gamma changes little.

    Ranks come from the middle of the picture, where borders and collimation do not reach.
    """
    levels = (np.clip(image, 0, 1) * (LEVELS - 1) + 0.5).astype(np.intp)
    margin = len(image) // 8
    counts = np.bincount(levels[margin:-margin, margin:-margin].ravel(), minlength=LEVELS)
    # A tenth stays linear, which keeps detail at greys that the middle does not have.
    shares = 0.9 * counts / counts.sum() + 0.1 / LEVELS
    ranks = np.cumsum(shares) - shares / 2
    equalised: Floats = ((2 * ranks - 1) * LIMIT).astype(np.float32)[levels]
    return equalised
