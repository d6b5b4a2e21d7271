"""An image in Hilum's one pixel convention, and what its file says about it."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hilum.core.errors import InputError
from hilum.perception.detector import Floats

# The largest radiography panels, 43 cm at 76 µm, have 32 million pixels.
MAX_PIXELS = 50_000_000
MAX_BYTES = 400_000_000


class NoImageError(InputError):
    """A sound DICOM object of a kind that has no picture, such as a report or a DICOMDIR."""


@dataclass(frozen=True, kw_only=True)
class Header:
    """What is known before the pixels are decoded. PNG and JPEG files state only their size."""

    rows: int
    columns: int
    modality: str = ""
    body_part: str = ""
    view: str = ""
    description: str = ""
    orientation: tuple[str, ...] = ()
    study: str = field(default="", repr=False)
    patient: str = field(default="", repr=False)
    date: datetime.datetime | None = field(default=None, repr=False)
    age: float | None = field(default=None, repr=False)
    sex: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if self.rows * self.columns > MAX_PIXELS:
            raise InputError(f"{self.columns} x {self.rows} pixels is above the limit of {MAX_PIXELS:,}")


@dataclass(frozen=True)
class Radiograph:
    """A decoded image, kept as `stretched` over all of 0..1 and the `span` of greys that it really has.

    `stretched` is rounded only once, so it is the same to the last bit in every lossless encoding of a
    picture. That matters to quantised networks, whose scores move with any change of their input.
    """

    stretched: Floats
    span: tuple[float, float]
    header: Header
    colour: float = 0.0  #: how much colour was dropped that a tint does not explain

    @cached_property
    def pixels(self) -> Floats:
        """Float32, `(rows, columns)`, from 0 (black) to 1 (white), as a viewer shows it."""
        low, high = self.span
        return self.stretched if self.span == (0, 1) else self.stretched * (high - low) + low


@dataclass(frozen=True)
class ImageFile:
    """An opened file, which can be refused by its header without the cost of decoding it."""

    header: Header
    decode: Callable[[], Radiograph]


def to_grey(samples: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """The luminance of grey or RGB samples, in their own type, and `Radiograph.colour`."""
    if samples.ndim == 2:
        return samples, 0.0
    step = max(1, max(samples.shape) // 64)
    few = samples[::step, ::step].reshape(-1, 3).astype(np.float64)
    few /= max(few.max(), 1.0)
    # A scanned film is often blue or sepia all over: there, colour follows from brightness.
    tint = np.vander(few.mean(axis=1), 4)
    unexplained = few - tint @ np.linalg.lstsq(tint, few)[0]
    return cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY), float(unexplained.std())


def spread(values: NDArray[Any]) -> Floats:
    """The values scaled to 0..1 by their own range; all 0 where they have none."""
    low, high = float(values.min()), float(values.max())
    scaled: Floats = np.subtract(values, low, dtype=np.float32)
    scaled /= np.float32(high) - np.float32(low) or 1.0
    return scaled
