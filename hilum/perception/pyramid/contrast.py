"""One contrast for every hospital's processing."""

import cv2
import numpy as np

from hilum.perception.pyramid.architecture import Floats

LEVELS = 1024
# The spread of photographs' pixels, in the units that the backbones were trained on.
LIMIT = 2.0
CEILINGS = "contrast.ceilings"
_OCTAVES = 5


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


def local_contrast(equalised: Floats) -> Floats:
    """The mean size of the middle's detail in each octave, the finest first."""
    middles = (
        x[len(x) // 6 : -(len(x) // 6), len(x) // 6 : -(len(x) // 6)] for x in _octaves(equalised)[:-1]
    )
    return np.array([np.abs(middle).mean() for middle in middles])


def subdued(image: Floats, ceilings: Floats) -> Floats:
    """As `equalise`, with each octave's local contrast lowered towards its ceiling, and never raised.

    Some makers' software enhances detail, which a network that never saw it takes for disease.
    """
    equalised = equalise(image)
    for _ in range(2):  # Equalising gives some of the contrast back.
        found = local_contrast(equalised)
        if (found <= ceilings).all():
            break
        *details, image = _octaves(image)
        for detail, has, most in zip(details[::-1], found[::-1], ceilings[::-1], strict=True):
            image = np.asarray(cv2.pyrUp(image), np.float32) + detail * (most / has if has > most else 1)
        equalised = equalise(image)
    return equalised


def _octaves(image: Floats) -> list[Floats]:
    """A Laplacian pyramid: each octave's detail, and then what is left."""
    details = []
    for _ in range(_OCTAVES):
        smaller = np.asarray(cv2.pyrDown(image), np.float32)
        details.append(image - np.asarray(cv2.pyrUp(smaller), np.float32))
        image = smaller
    return [*details, image]
