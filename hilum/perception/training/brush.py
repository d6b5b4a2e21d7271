"""The strokes from which lesions are painted."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from hilum.perception.pyramid.architecture import Floats
from hilum.perception.training.lungs import Lung, blurred, enlarged, share

Place = tuple[float, float]
Map = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Brush:
    """Random shapes over one picture. Places and lengths are shares of its side."""

    image: Floats
    lungs: list[Lung]
    """In random order. A lesion of one side goes into the first."""
    tissue: Floats
    """The grey that each place would have without air."""
    random: np.random.Generator

    def filled(self, shares: Map) -> Map:
        """The picture with these shares of each pixel's air turned to tissue; where negative, air is added."""
        # Half of the picture's own detail shows through a lesion.
        air = np.maximum(self.tissue - (self.image + self.soft(self.image, 0.01)) / 2, 0)
        return self.image + shares * np.where(shares < 0, np.maximum(air, self.tissue / 4), air + 0.02)

    def flooded(self, shares: Map) -> Map:
        """As `filled`, but up to the grey of what lies below, so that the diaphragm's outline is lost."""
        smooth, reach = self.soft(self.image, 0.012), len(self.image) // 6
        below = cv2.dilate(smooth, np.ones((reach, 1), np.uint8), anchor=(0, 0))
        seen = 0.8 * self.soft(self.image, 0.002) + 0.2 * smooth
        depth: Map = np.maximum(self.soft(np.asarray(below, "f4"), 0.012) - seen - 0.01, 0)
        return self.image + shares * depth

    def moved(self, down: Map | float, across: Map | float) -> Map:
        """The picture with each pixel fetched from that far above and to the left."""
        side = len(self.image)
        rows, columns = np.indices(self.image.shape, np.float32)
        sources = np.asarray(columns - across * side, "f4"), np.asarray(rows - down * side, "f4")
        return np.asarray(cv2.remap(self.image, *sources, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))

    def holding(self, image: Floats) -> "Brush":
        return replace(self, image=image)

    def side(self) -> Floats:
        """1 on the first lung's side of the spine, fading beyond its chest wall and its base."""
        across, _ = self.axes(self.mediastinum(0.5)[0], 0)
        lung = self.lungs[0]
        return (
            share(across * lung.outwards / 0.06)
            * share(lung.from_wall / 0.03 + 2)
            * share(6 - 4.5 * lung.height)
        )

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
