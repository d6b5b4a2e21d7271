"""Refuses what is plainly no frontal chest X-ray, before any model sees it."""

import re
from collections.abc import Callable

import numpy as np

from hilum.core.errors import InputError
from hilum.perception.detector import Floats
from hilum.perception.radiograph import Header, Radiograph

#: Says why a picture is no frontal chest X-ray, or None if it is one.
Guard = Callable[[Floats], str | None]

MIN_SIDE = 64
MAX_ELONGATION = 3.0
MAX_COLOUR = 0.04

# Sites write these fields freely and in their own language, so only a term that is known to be
# wrong refuses an image. Everything else is left to the guard by pixels.
_OTHER_MODALITIES = re.compile(
    r"CT|MR|US|MG|NM|PT|XA|RF|IO|PX|ES|OP|OPT|OCT|SM|GM|BMD|IVUS|SEG|ECG|RTIMAGE|RTDOSE"
)
_CHEST = re.compile(r"CHEST|T[H]?ORA[XC]|LUNG|PULM|RIB|HEART|CXR|PECHO|POUMON")
_OTHER_PARTS = re.compile(
    r"\b(ABDOMEN|ABDOMENPELVIS|PELVIS|SKULL|HEAD|BRAIN|JAW|NECK|BREAST|EXTREMITY|SHOULDER|CLAVICLE"
    r"|ARM|HUMERUS|ELBOW|FOREARM|WRIST|HAND|FINGER|THUMB|HIP|LEG|THIGH|FEMUR|KNEE|TIBIA|ANKLE|FOOT"
    r"|TOE|COCCYX|[CTLS]{0,2}SPINE)\b"
)
_FRONTAL = re.compile(r"\b(PA|AP|FRONTAL|POSTERO ?ANTERIOR|ANTERO ?POSTERIOR)\b")
# "Chest 2 views, with lateral" names the examination, not this image.
_SEVERAL = re.compile(r"\b(VIEWS|[2-9] ?V(IEW|WS?)?|TWO VIEW|(AND|WITH|INCL|Y|E|ET|UND) LAT\w*)\b")
_LATERAL = re.compile(r"\b(LL|RL|LAT|LATERAL)\b(?! (DECUB|OBLIQUE))")
_OBLIQUE = re.compile(r"\b([RL][LAP]O|OBLIQUE)\b")


class RefusedError(InputError):
    """The file is sound, but its picture is no frontal chest X-ray."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"not a frontal chest X-ray: {reason}")


class LateralError(RefusedError):
    """A lateral view, which is no failure in a study that also has a frontal one."""

    def __init__(self, reason: str = "it is a lateral view") -> None:
        super().__init__(reason)


def is_lateral(header: Header) -> bool:
    """By the stated view, or else the series' description, or else the patient's orientation."""
    for text in map(_words, (header.view, header.description)):
        frontal, lateral = bool(_FRONTAL.search(text)), bool(_LATERAL.search(text))
        if frontal != lateral and not (lateral and _SEVERAL.search(text)):
            return lateral
    return any(direction[0] in "AP" for direction in header.orientation)


def screen_header(header: Header) -> None:
    """Raises `RefusedError` if the header names another modality, part of the body or view."""
    if _OTHER_MODALITIES.fullmatch(header.modality):
        raise RefusedError(f"its modality is {header.modality}")
    part = _OTHER_PARTS.search(_words(header.body_part))
    if part and not _CHEST.search(_words(f"{header.body_part} {header.description}")):
        raise RefusedError(f"its body part is {part[0]}")
    if is_lateral(header):
        raise LateralError
    if _OBLIQUE.search(_words(header.view)):
        raise RefusedError("it is an oblique view")


def screen_picture(radiograph: Radiograph, guard: Guard) -> None:
    """Raises `RefusedError` for a picture that is tiny, a strip, blank or in colour, or that `guard` refuses."""
    rows, columns = radiograph.stretched.shape
    if min(rows, columns) < MIN_SIDE:
        raise RefusedError(f"at {columns} x {rows} pixels it is too small to read")
    if max(rows, columns) > MAX_ELONGATION * min(rows, columns):
        raise RefusedError(f"at {columns} x {rows} pixels it is a narrow strip")
    step = min(rows, columns) // MIN_SIDE
    if not np.ptp(radiograph.stretched[::step, ::step]):
        raise RefusedError("it is blank")
    if radiograph.colour > MAX_COLOUR:
        raise RefusedError("it is a colour picture")
    if reason := guard(radiograph.stretched):
        # Where header and pixels disagree, the image must not be skipped quietly.
        lateral = "lateral view" in reason and not _FRONTAL.search(_words(radiograph.header.view))
        raise (LateralError if lateral else RefusedError)(reason)


def _words(text: str) -> str:
    return re.sub(r"[\W_]+", " ", text.upper())
