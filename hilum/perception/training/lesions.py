"""Lesions painted into real pictures: as many examples as are wanted, each with its exact place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from hilum.perception.pyramid.architecture import Floats
from hilum.perception.training.lungs import Lung, blurred, enlarged, find_lungs, share

Place = tuple[float, float]
Map = NDArray[np.floating]

_FAINTEST = 0.015  # a smaller change of grey is not painted


@dataclass(frozen=True, eq=False)
class Brush:
    """Random shapes over one picture. Places and lengths are shares of its side."""

    image: Floats
    lungs: list[Lung]
    """In random order. A lesion of one side goes into the first."""
    random: np.random.Generator

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def length(self, low: float, high: float) -> float:
        """Small ones are commoner."""
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def place(self, highest: float = 0, lowest: float = 1) -> Place:
        """A point of the first lung, between two heights."""
        places = self.lungs[0].places
        down, across = places[int(self.between(highest, lowest) * len(places))]
        return float(down) + self.between(-0.01, 0.01), float(across) + self.between(-0.01, 0.01)

    def noise(self, cells: float, stretch: float = 1) -> Floats:
        """Smooth, with that many bumps across; `stretch` draws them out into upright streaks."""
        shape = int(cells / stretch), int(cells)
        return enlarged(self.random.standard_normal(shape, np.float32), len(self.image))

    def turned(self, values: Floats, degrees: float) -> Floats:
        side = len(values)
        matrix = cv2.getRotationMatrix2D((side / 2, side / 2), degrees, 1)
        return np.asarray(cv2.warpAffine(values, matrix, (side, side), borderMode=cv2.BORDER_REFLECT), "f4")

    def soft(self, values: Map, sigma: float) -> Floats:
        return blurred(values, sigma * len(values))

    def axes(self, at: Place, angle: float) -> tuple[Map, Map]:
        """Each pixel's offset from a place, along a direction and across it."""
        steps = (np.arange(len(self.image), dtype=np.float32) + 0.5) / len(self.image)
        down, across = (steps - at[0])[:, None], (steps - at[1])[None]
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return across * cos + down * sin, down * cos - across * sin

    def dome(self, at: Place, radius: float, stretch: float, rough: Floats | float = 0) -> Floats:
        """1 at the centre of an ellipse, falling to 0 at its edge."""
        along, across = self.axes(at, self.between(0, np.pi))
        ratio = self.between(1, stretch)
        return share(1 - (along / radius / ratio) ** 2 - (across * ratio / radius) ** 2 + rough)

    def zone(self, height: float, reach: float) -> Floats:
        """A dome over the rows about a height of the first lung."""
        return share(1 - ((self.lungs[0].height - height) / reach) ** 2)

    def vessels(self) -> Floats:
        """The picture's own fine lung markings, moved and turned: a texture that no formula gives."""
        detail = self.soft(self.image, 0.0015) - self.soft(self.image, 0.008)
        shift = self.random.integers(-len(detail) // 14, len(detail) // 14, 2)
        moved = self.turned(np.roll(detail, tuple(shift), (0, 1)), self.between(-20, 20))
        spread = float(detail[self.lungs[0].inside > 0.9].std()) + 1e-4
        return np.asarray(np.tanh(moved / (2 * spread)) * 2, np.float32)

    def mediastinum(self, height: float) -> tuple[Place, float]:
        """The middle of the gap between the lungs at a height, and half its width."""
        down = float(np.mean([lung.top + height * (lung.bottom - lung.top) for lung in self.lungs]))
        edges = {1: 0.62, -1: 0.38}
        for lung in self.lungs:
            if (near := np.abs(lung.places[:, 0] - down) < 0.02).any():
                edges[lung.outwards] = float((lung.places[near, 1] * lung.outwards).min()) * lung.outwards
        return (down, (edges[1] + edges[-1]) / 2), (edges[1] - edges[-1]) / 2


def _edge(distance: Floats, width: float) -> Floats:
    return share(0.5 + distance / (2 * width))


def _line(distance: Map, width: Map | float) -> Floats:
    return np.asarray(np.exp(-np.minimum((distance / width) ** 2, 30)), np.float32)


def _nodules(b: Brush) -> Map:
    rough, shares = b.noise(b.between(50, 110)) * b.between(0, 0.3), np.zeros_like(b.image)
    for _ in range(b.random.choice([1, 1, 1, 2, 3, 6])):
        radius = b.length(0.007, 0.03)
        ball = b.dome(b.place(), radius, 1.25, rough) ** b.between(0.5, 1)
        shares = np.maximum(shares, ball * (0.14 + 6 * radius) * b.length(0.7, 1.9))
    return b.soft(shares, b.between(0.0015, 0.004))


def _mass(b: Brush) -> Map:
    radius = b.length(0.03, 0.1)
    rough = b.noise(b.between(0.7, 1.5) / radius) * b.between(0.03, 0.3)
    ball = b.dome(b.place(0, 0.9), radius, 1.35, rough) ** b.between(0.35, 0.9)
    density = b.between(0.3, 0.95) * (1 + b.between(0, 0.12) * b.vessels())
    return b.soft(ball, b.length(0.0015, 0.009)) * density * np.maximum(b.lungs[0].inside, 0.3)


def _airspace(b: Brush) -> Map:
    rough = b.noise(b.between(8, 24)) * b.between(0.05, 0.3)
    patch = b.soft(b.dome(b.place(0.1), b.length(0.06, 0.22), 1.5, rough), 0.006) ** b.between(0.8, 1.8)
    texture = 1 + b.between(0, 0.18) * b.noise(b.between(25, 60)) + b.between(0.05, 0.3) * b.vessels()
    return share(np.minimum(patch * texture * b.length(0.28, 0.95), 0.9)) * b.lungs[0].inside


def _bands(b: Brush) -> Map:
    shares, (down, across), tilt = np.zeros_like(b.image), b.place(0.65), b.between(-0.6, 0.6)
    for _ in range(b.random.integers(1, 4)):
        at = down + b.between(-0.025, 0.025), across + b.between(-0.03, 0.03)
        along, off = b.axes(at, tilt + b.between(-0.25, 0.25))
        off = off + b.between(-2, 2) * along**2 + b.between(0, 0.004) * b.noise(25)
        taper = share(1 - (along / b.between(0.04, 0.11)) ** 2)
        band = _line(off, b.length(0.003, 0.02) * (0.4 + 0.6 * taper)) * taper * b.between(0.2, 0.55)
        shares = np.maximum(shares, band)
    haze = b.dome((down + 0.02, across), 0.08, 1.3) * b.between(0, 0.25)
    return np.asarray((shares + haze) * (1 + 0.15 * b.noise(45) + 0.15 * b.vessels()) * b.lungs[0].inside)


def _markings(b: Brush) -> Map:
    if b.random.random() < 0.5:
        region = b.dome(b.mediastinum(0.55)[0], b.between(0.28, 0.45), 1.1)
        region *= sum(lung.inside for lung in b.lungs)
    else:
        region = b.dome(b.place(), b.length(0.09, 0.25), 1.4) * b.lungs[0].inside
    texture = b.vessels() * b.between(0.05, 0.13) + b.noise(b.between(70, 130)) * b.between(0, 0.04)
    return np.asarray(np.minimum(region, 1) ** 0.7 * (texture + b.between(0.05, 0.35)), np.float32)


def _rind(b: Brush) -> Map:
    zone = b.zone(b.random.choice([0, 0, b.between(0.1, 0.9)]), b.between(0.15, 0.35))
    depth = (b.between(0.02, 0.045) + b.between(0.001, 0.005) * b.noise(35)) * zone - b.lungs[0].from_wall
    rind = _edge(depth, b.between(0.004, 0.009)) * np.minimum(4 * zone, 1)
    return rind * b.lungs[0].inside * b.between(0.25, 0.6)


def _pleural_air(b: Brush) -> Map:
    lung = b.lungs[0]
    gap = b.length(0.035, 0.11) * b.zone(b.between(0, 0.25), b.between(0.3, 0.9)) - lung.from_wall
    pleura = _line(gap, 0.003) * b.between(0.04, 0.14)
    collapsed = _line(np.minimum(gap, 0), 0.05) * (1 - _edge(gap, 0.003)) * b.between(0, 0.1)
    air = _edge(gap, 0.003) * b.between(0.05, 0.2)
    return np.asarray((pleura + collapsed - air) * share(lung.inside + lung.from_wall * 50 - 1) * lung.inside)


def _wall_air(b: Brush) -> Map:
    lung = b.lungs[0]
    height = b.between(-0.1, 0.8)
    layer = _line(lung.from_wall + b.between(0.03, 0.07), b.between(0.02, 0.05))
    streaks = b.turned(
        b.noise(b.between(70, 150), b.between(1.5, 6)), b.between(-35, 35) + 25 * lung.outwards
    )
    pockets = np.clip(streaks + 0.6 * b.noise(25) + b.between(-0.5, 0.3), 0, 1.5)
    near = b.dome((lung.top + height * (lung.bottom - lung.top), 0.5 + 0.3 * lung.outwards), 0.28, 1.2)
    return -b.soft(pockets, 0.0015) * layer * near * b.between(0.25, 0.7)


def _heart(b: Brush) -> Map:
    (down, across), half = b.mediastinum(b.between(0.7, 0.8))
    along, off = b.axes((down + 0.03, across), b.between(0, 0.5) * (1 if across > 0.5 else -1))
    half = min(max(half, 0.14) + b.between(0.03, 0.07), 0.27)
    ball = share(1 - (along / half) ** 2 - (off / (half * b.between(0.8, 1))) ** 2)
    solid = np.minimum(ball * b.between(2, 6), 1) ** 0.6
    return b.soft(solid, b.between(0.002, 0.005)) * b.between(0.75, 0.95)


@dataclass(frozen=True)
class Lesion:
    name: str
    shape: Callable[[Brush], Map]
    """The share of each pixel's air that becomes tissue; where negative, air is added."""
    chance: float
    resembles: tuple[str, ...]
    """A picture labelled with one of these findings may hold the real thing."""


LESIONS = (
    Lesion("nodules", _nodules, 0.45, ("nodule", "mass")),
    Lesion("mass", _mass, 0.2, ("mass", "nodule")),
    Lesion("airspace", _airspace, 0.22, ("pneumonia", "consolidation", "infiltrate", "pulmonary_edema")),
    Lesion("bands", _bands, 0.2, ("atelectasis", "fibrosis", "scarring")),
    Lesion(
        "markings", _markings, 0.15, ("pulmonary_edema", "fibrosis", "infiltrate", "interstitial_pattern")
    ),
    Lesion("rind", _rind, 0.15, ("pleural_thickening", "pleural_effusion")),
    Lesion("pleural air", _pleural_air, 0.15, ("pneumothorax",)),
    # NIH's text mining files subcutaneous emphysema under emphysema.
    Lesion("wall air", _wall_air, 0.15, ("subcutaneous_air", "emphysema", "pneumothorax")),
    Lesion("heart", _heart, 0.12, ("enlarged_cardiac_silhouette",)),
)

# Only these look real enough to be given a finding's label; labelling the others cost accuracy on real pictures.
LIFELIKE = (
    Lesion("nodules", _nodules, 0.06, ("nodule",)),
    Lesion("mass", _mass, 0.04, ("mass",)),
    Lesion("airspace", _airspace, 0.14, ("pneumonia", "consolidation")),
)


def resemblance(lesions: Sequence[Lesion], findings: Sequence[str]) -> NDArray[np.bool_]:
    """`(lesions, findings)`."""
    rows = [[finding in lesion.resembles for finding in findings] for lesion in lesions]
    return np.array(rows, bool).reshape(len(lesions), len(findings))


def paint(image: Floats, lesions: Sequence[Lesion], random: np.random.Generator) -> tuple[Floats, Floats]:
    """A square picture in 0..1 with some of the lesions added, and a map of each that peaks at 1 where it lies.

    A picture whose lungs cannot be found comes back as it was.
    """
    side, places = len(image), np.zeros((len(lesions), *image.shape), np.float32)
    lungs, airless = find_lungs(image)
    mediastinum = np.percentile(image[:, side // 4 : side * 3 // 4 : 4], 80, axis=1, keepdims=True)
    tissue = (airless + blurred(mediastinum, side / 20)) / 2
    real = image
    for lesion, place in zip(lesions, places, strict=True):
        if lungs and random.random() < lesion.chance:
            shares = lesion.shape(Brush(real, lungs[:: random.choice([1, -1])], random))
            # Half of the picture's own detail shows through a lesion.
            air = np.maximum(tissue - (image + blurred(image, side / 100)) / 2, 0)
            change = shares * np.where(shares < 0, np.maximum(air, tissue / 4), air + 0.02)
            if (peak := np.abs(change).max()) > _FAINTEST:
                image, place[:] = share(image + change), np.abs(change) / peak
    return image, places
