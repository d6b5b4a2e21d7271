"""What Hilum asks of a model that scores chest X-rays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from hilum.core.errors import InputError

Floats = NDArray[np.float32]
FITS = ("crop", "pad", "squash")


@dataclass(frozen=True, kw_only=True)
class Input:
    """The batch that a detector wants: float32, `(images, channels, size, size)`.

    Pixels run from 0 (black, air) to 1 (white, bone) and then become `(pixel - mean) / std`, with one
    value or one for each channel. `fit` makes an image square: the central square (`crop`), black
    margins (`pad`), or a change of proportions (`squash`). `stretch` first spreads the resized image
    over all of 0..1, which makes the input independent of the file's bit depth.
    """

    size: int = 224
    channels: int = 1
    mean: float | tuple[float, ...] = 0.0
    std: float | tuple[float, ...] = 1.0
    fit: Literal["crop", "pad", "squash"] = "crop"
    stretch: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.size, int) or not 1 <= self.size <= 4096:
            raise InputError(f"input size must be a whole number from 1 to 4096, not {self.size!r}")
        if self.channels not in (1, 3):
            raise InputError(f"input channels must be 1 or 3, not {self.channels!r}")
        if self.fit not in FITS:
            raise InputError(f"input fit must be one of {', '.join(FITS)}, not {self.fit!r}")
        for name in ("mean", "std"):
            values = tuple(float(value) for value in np.ravel(getattr(self, name)))
            if len(values) not in (1, self.channels):
                raise InputError(f"input {name} needs one value, or one for each channel")
            # Lists are accepted but not hashable, and detectors that want the same input share it.
            object.__setattr__(self, name, values[0] if len(values) == 1 else values)
        if not np.all(self.std):
            raise InputError("input std must not be 0")


@runtime_checkable
class Detector(Protocol):
    """Scores images. No base class is needed: any object with these four members will do."""

    @property
    def identity(self) -> str:
        """A name that changes whenever the scores would. Reasoners are tied to it."""

    @property
    def findings(self) -> Sequence[str]:
        """One name for each output, in any spelling that the ontology knows."""

    @property
    def input(self) -> Input:
        """How images are to be prepared."""

    def predict(self, batch: Floats) -> Floats:
        """Probabilities, `(images, findings)`. A row must not depend on the rest of its batch."""


@runtime_checkable
class Thresholded(Protocol):
    """A detector with operating points of its own, used until a reasoner is fitted."""

    @property
    def thresholds(self) -> Mapping[str, float]:
        """By the names in `findings`; 0.5 stands for any that is left out."""


@runtime_checkable
class Locating(Protocol):
    """A detector that can show where it looked."""

    def locate(self, batch: Floats) -> Floats:
        """Activation maps, `(images, findings, rows, columns)`.

        Each covers the whole input at any resolution and on any scale; higher is more evidence.
        """


@runtime_checkable
class Concurrent(Protocol):
    """A detector that is fastest on one image a call, with a call on every core at once."""

    @property
    def thread_safe(self) -> bool:
        """Without this, calls come one at a time and carry several images."""
