"""From a radiograph's pixels to a detector's input, and from its maps back to the radiograph."""

import cv2
import numpy as np

from hilum.perception.detector import Floats, Input
from hilum.perception.radiograph import Radiograph, spread


def prepare(image: Radiograph | Floats, wanted: Input) -> Floats:
    """One radiograph, or its pixels, as the detector wants it: `(channels, size, size)`."""
    if isinstance(image, Radiograph):
        image = image.stretched if wanted.stretch else image.pixels
    return normalise(square(image, wanted), wanted)


def square(pixels: Floats, wanted: Input) -> Floats:
    """The image at `(size, size)`, still from 0 to 1."""
    rows, columns = pixels.shape
    size = wanted.size
    if wanted.fit == "crop":
        pixels = pixels[_centred(pixels.shape, (min(rows, columns),) * 2)]
    shape = within(pixels.shape, size) if wanted.fit == "pad" else (size, size)
    small = resize(pixels, shape)
    result = np.zeros((size, size), np.float32)
    # Averaging leaves a blank image with rounding errors, which must not be spread into a picture.
    stretch = wanted.stretch and np.ptp(small) > 1e-5
    result[_centred(result.shape, shape)] = spread(small) if stretch else np.clip(small, 0, 1)
    return result


def normalise(squares: Floats, wanted: Input) -> Floats:
    """`(..., size, size)` from 0 to 1 as `(..., channels, size, size)` on the detector's scale."""
    mean, std = (
        np.broadcast_to(np.asarray(value, np.float32), wanted.channels)[:, None, None]
        for value in (wanted.mean, wanted.std)
    )
    return (squares[..., None, :, :] - mean) / std


def resize(pixels: Floats, shape: tuple[int, int]) -> Floats:
    """Averages over areas when shrinking, so that fine detail does not alias."""
    rows, columns = shape
    # Exact halving is five times as fast as averaging over an arbitrary area.
    while pixels.shape[0] >= 4 * rows and pixels.shape[1] >= 4 * columns and min(pixels.shape) > 800:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        # An odd last line is dropped: interpolating over it turns a scatter grid's lines into moiré.
        even = pixels[: 2 * half[1], : 2 * half[0]]
        pixels = np.asarray(cv2.resize(even, half, interpolation=cv2.INTER_AREA), np.float32)
    shrinking = pixels.shape[0] > rows or pixels.shape[1] > columns
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (columns, rows), interpolation=method), np.float32)


def project(activation: Floats, wanted: Input, shape: tuple[int, int]) -> Floats:
    """A map of the detector's input laid over an image of that shape, scaled to 0..1."""
    heat = spread(activation)
    if wanted.fit == "squash":
        return _enlarge(heat, shape)
    if wanted.fit == "pad":
        side = max(shape)
        return _enlarge(heat, (side, side))[_centred((side, side), shape)]
    seen = (min(shape), min(shape))
    result = np.zeros(shape, np.float32)
    result[_centred(shape, seen)] = _enlarge(heat, seen)
    return result


def _enlarge(heat: Floats, shape: tuple[int, int]) -> Floats:
    return spread(cv2.resize(heat, shape[::-1], interpolation=cv2.INTER_CUBIC))


def within(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """The shape scaled so that its longer side is `side`."""
    rows, columns = (max(1, round(length * side / max(shape))) for length in shape)
    return rows, columns


def _centred(outer: tuple[int, ...], inner: tuple[int, ...]) -> tuple[slice, ...]:
    starts = ((whole - part) // 2 for whole, part in zip(outer, inner, strict=True))
    return tuple(slice(start, start + part) for start, part in zip(starts, inner, strict=True))
