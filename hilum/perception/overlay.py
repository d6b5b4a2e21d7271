"""Pictures of where a detector looked."""

import cv2
import numpy as np

from hilum.perception.detector import Floats
from hilum.perception.preparation import resize, within

MAX_SIDE = 1024


def preview(pixels: Floats) -> Floats:
    """The image at no more than `MAX_SIDE` pixels a side, in its own proportions."""
    return resize(pixels, within(pixels.shape, MAX_SIDE)) if max(pixels.shape) > MAX_SIDE else pixels


def overlay(pixels: Floats, heat: Floats, caption: str) -> bytes:
    """A PNG of the image, coloured where the heat (0..1, of the same shape) is high."""
    colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)
    # The cooler half stays clear, so that the anatomy there can be read.
    opacity = 0.55 * np.clip(2.5 * heat - 1, 0, 1)[..., None]
    picture = (255 * pixels[..., None] * (1 - opacity) + colours * opacity).astype(np.uint8)
    scale = pixels.shape[1] / 900
    x, y = round(10 * scale), round(31 * scale)
    # White on a shadow can be read on any ground, and hides less than a bar would.
    for place, grey in (((x + 1, y + 1), 0), ((x, y), 255)):
        cv2.putText(picture, caption, place, cv2.FONT_HERSHEY_SIMPLEX, scale, (grey,) * 3, 1, cv2.LINE_AA)
    return cv2.imencode(".png", picture)[1].tobytes()


def peak(heat: Floats) -> tuple[float, float]:
    """The hottest point as `(x, y)`, in shares of the width and height from the top left."""
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    return (float(column) + 0.5) / heat.shape[1], (float(row) + 0.5) / heat.shape[0]
