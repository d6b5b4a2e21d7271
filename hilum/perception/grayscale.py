"""DICOM's grayscale pipeline (PS3.3 C.11): stored bits, modality, one VOI step, one inversion."""

from collections.abc import MutableSequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from hilum.perception.detector import Floats

Values = NDArray[np.float64]
Span = tuple[float, float]


def display(samples: NDArray[Any], dataset: Dataset) -> tuple[Floats, Span]:
    """Decoded samples as a viewer shows them: a `Radiograph`'s `stretched` and `span`."""
    if samples.dtype.kind == "f":
        return _stretched(_shade(np.nan_to_num(samples.astype(np.float64)), dataset))
    size = samples.dtype.itemsize
    words = samples.astype(samples.dtype.newbyteorder("="), copy=False).view(f"u{size}")
    if size > 2:
        return _stretched(_show_words(words, dataset))
    # Every step is a function of the pixel's word, so run the steps on the words that occur and
    # touch the millions of pixels once.
    levels = 256**size
    low, high = int(words.min()), int(words.max())
    plain = not dataset.get("PixelRepresentation") and number(dataset, "PixelPaddingValue") is None
    if plain and high < 2 ** _bits(dataset, words):
        used = np.arange(low, high + 1)
    else:
        used = np.flatnonzero(cv2.calcHist([words], [0], None, [levels], [0, levels]))
    table = np.zeros(levels, np.float32)
    table[used], span = _stretched(_show_words(used.astype(words.dtype), dataset))
    return np.asarray(cv2.LUT(words, table), np.float32), span


def _stretched(shown: Values) -> tuple[Floats, Span]:
    return _own_range(shown).astype(np.float32), (float(shown.min()), float(shown.max()))


def _own_range(values: Values) -> Values:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def number(dataset: Dataset, keyword: str) -> float | None:
    """An attribute's first value; None where it is missing, empty or no number."""
    try:
        value = dataset.get(keyword)
        first = float(value[0] if isinstance(value, MutableSequence) else value)
    except (TypeError, ValueError, IndexError):
        return None
    return first if np.isfinite(first) else None


def _bits(dataset: Dataset, words: NDArray[Any]) -> int:
    return min(int(dataset.get("BitsStored") or 64), 8 * int(words.dtype.itemsize))


def _stored(words: NDArray[Any], bits: int, dataset: Dataset) -> NDArray[np.int64]:
    values: NDArray[np.int64] = words.astype(np.int64) & (2**bits - 1)
    if dataset.get("PixelRepresentation"):
        values[values >= 2 ** (bits - 1)] -= 2**bits
    return values


def _show_words(words: NDArray[Any], dataset: Dataset) -> Values:
    bits = _bits(dataset, words)
    # Old files may keep the stored bits at the top of the word; codecs return them at the bottom.
    spare = int(dataset.get("HighBit") or 0) + 1 - bits
    shifted = spare > 0 and int(words.max()) >= 2**bits
    stored = _stored(words >> spare if shifted else words, bits, dataset)
    shown = np.zeros(words.shape)
    picture = ~_padding(words, stored, dataset)
    if picture.any():
        shown[picture] = _shade(stored[picture].astype(np.float64), dataset)
    return shown


def _padding(words: NDArray[Any], stored: NDArray[Any], dataset: Dataset) -> NDArray[np.bool_]:
    value, limit = number(dataset, "PixelPaddingValue"), number(dataset, "PixelPaddingRangeLimit")
    if value is None:
        return np.zeros(words.shape, bool)
    # Writers mix up US and SS here, and some pad with a word that lies outside the stored bits.
    ends = _stored(np.array([value, value if limit is None else limit]), 16, dataset)
    within = (stored >= ends.min()) & (stored <= ends.max())
    return np.asarray(within | (words == int(value) % 2**16))


def _shade(stored: Values, dataset: Dataset) -> Values:
    values = _modality(stored, dataset)
    shown = _voi(values, dataset)
    # A window that misses the picture altogether is as unusable as none.
    if shown is None or np.ptp(shown) < 1e-6:
        shown = _own_range(values)
    # INVERSE restates MONOCHROME1 and does not undo it.
    shape = str(dataset.get("PresentationLUTShape") or "").strip().upper()
    if dataset.get("PhotometricInterpretation") == "MONOCHROME1" or shape == "INVERSE":
        shown = 1 - shown
    return shown


def _modality(stored: Values, dataset: Dataset) -> Values:
    if (found := _look_up(stored, dataset, "ModalityLUTSequence")) is not None:
        return found[0]
    slope, intercept = number(dataset, "RescaleSlope"), number(dataset, "RescaleIntercept")
    return stored * (slope or 1.0) + (intercept or 0.0)


def _voi(values: Values, dataset: Dataset) -> Values | None:
    if (found := _look_up(values, dataset, "VOILUTSequence")) is not None:
        return found[0] / found[1]
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    function = str(dataset.get("VOILUTFunction") or "").strip().upper()
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function != "LINEAR_EXACT":
        centre, width = centre - 0.5, width - 1
    return np.clip((values - centre) / width + 0.5, 0, 1) if width > 0 else None


def _look_up(values: Values, dataset: Dataset, keyword: str) -> tuple[Values, int] | None:
    """The values through the sequence's first table, and the highest output that it can give."""
    items = dataset.get(keyword)
    if not items or not items[0].get("LUTDescriptor") or not items[0].get("LUTData"):
        return None
    count, first, bits = items[0].LUTDescriptor
    count, data = count % 2**16 or 2**16, items[0].LUTData
    if isinstance(data, bytes):
        word = ">u2" if dataset.original_encoding[1] is False else "<u2"
        table = np.frombuffer(data, "u1" if len(data) < 2 * count and bits <= 8 else word)
    else:
        table = np.atleast_1d(data) % 2**16
    if first >= 2**15 and (dataset.get("PixelRepresentation") or values.min() < 0):
        first -= 2**16
    index = np.clip(np.rint(values) - first, 0, min(count, len(table)) - 1).astype(np.intp)
    return table[index].astype(np.float64), 2 ** max(bits, int(table.max()).bit_length()) - 1
