"""Lesions painted into real pictures: as many examples as are wanted, each with its exact place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hilum.perception.pyramid.architecture import Floats
from hilum.perception.training import shapes
from hilum.perception.training.brush import Brush, Map
from hilum.perception.training.lungs import blurred, find_lungs, share

_FAINTEST = 0.015  # a smaller change of grey is not painted


@dataclass(frozen=True)
class Lesion:
    name: str
    shape: Callable[[Brush], Map]
    chance: float
    resembles: tuple[str, ...]
    """A picture labelled with one of these findings may hold the real thing."""
    moves: bool = False
    """It displaces the lungs' borders, so it comes before those that do not."""


LESIONS = (
    Lesion("heart", shapes.large_heart, 0.15, ("enlarged_cardiac_silhouette",), moves=True),
    Lesion("nodules", shapes.nodules, 0.45, ("nodule", "mass")),
    Lesion("mass", shapes.mass, 0.2, ("mass", "nodule")),
    Lesion(
        "airspace", shapes.airspace, 0.22, ("pneumonia", "consolidation", "infiltrate", "pulmonary_edema")
    ),
    Lesion("bands", shapes.bands, 0.2, ("atelectasis", "fibrosis", "scarring")),
    Lesion(
        "markings",
        shapes.markings,
        0.15,
        ("pulmonary_edema", "fibrosis", "infiltrate", "interstitial_pattern"),
    ),
    Lesion("rind", shapes.rind, 0.15, ("pleural_thickening", "pleural_effusion")),
    Lesion("pleural air", shapes.pleural_air, 0.15, ("pneumothorax",)),
    # NIH's text mining files subcutaneous emphysema under emphysema.
    Lesion("wall air", shapes.wall_air, 0.15, ("subcutaneous_air", "emphysema", "pneumothorax")),
    Lesion("strands", shapes.strands, 0.15, ("fibrosis", "scarring", "atelectasis")),
    Lesion("base", shapes.base, 0.12, ("atelectasis", "consolidation", "pneumonia", "pleural_effusion")),
    Lesion("fluid", shapes.fluid, 0.15, ("pleural_effusion", "pleural_thickening")),
    Lesion("hernia", shapes.hernia, 0.12, ("hernia",)),
)

# Changes that are no finding, so that a stretched texture alone means nothing.
DECOYS = (
    Lesion("other build", shapes.other_build, 0.25, (), moves=True),
    Lesion("other heart", shapes.other_heart, 0.12, (), moves=True),
)

# Only these are given a finding's label: labelling the others gained nothing on real pictures, or cost accuracy.
LIFELIKE = (
    Lesion("heart", shapes.large_heart, 0.07, ("enlarged_cardiac_silhouette",), moves=True),
    Lesion("airspace", shapes.airspace, 0.1, ("pneumonia", "consolidation")),
)


def resemblance(lesions: Sequence[Lesion], findings: Sequence[str]) -> NDArray[np.bool_]:
    """`(lesions, findings)`."""
    rows = [[finding in lesion.resembles for finding in findings] for lesion in lesions]
    return np.array(rows, bool).reshape(len(lesions), len(findings))


def paint(image: Floats, lesions: Sequence[Lesion], random: np.random.Generator) -> tuple[Floats, Floats]:
    """A square picture in 0..1 with some of the lesions added, and a map of each that peaks at 1 where it lies.

    A picture whose lungs cannot be found comes back as it was.
    """
    places = np.zeros((len(lesions), *image.shape), np.float32)
    lungs, tissue = find_lungs(image)
    for lesion, place in zip(lesions, places, strict=True):
        if lungs and random.random() < lesion.chance:
            changed = share(lesion.shape(Brush(image, lungs[:: random.choice([1, -1])], tissue, random)))
            change = np.abs(blurred(changed - image, len(image) / 50) if lesion.moves else changed - image)
            if (peak := change.max()) > _FAINTEST:
                image, place[:] = changed, change / peak
                if lesion.moves:
                    lungs, tissue = find_lungs(image)
    return image, places
