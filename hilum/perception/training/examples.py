"""Labelled images, prepared by the same code as for reading."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hilum.core.batches import cores
from hilum.core.progress import progress
from hilum.perception.images import load_radiograph
from hilum.perception.preparation import square
from hilum.perception.pyramid.architecture import Floats
from hilum.perception.pyramid.contrast import equalise
from hilum.perception.pyramid.detector import pyramid_input
from hilum.perception.training.recipe import Recipe

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Examples:
    """One row an image. Those that are not `validation` are trained on."""

    findings: tuple[str, ...]
    paths: Sequence[Path]
    patients: NDArray[np.int64]
    validation: NDArray[np.bool_]
    positive: NDArray[np.bool_]
    targets: Floats
    """What training aims at, from 0 to 1."""
    population: NDArray[np.bool_]
    """The labels of all studies, with or without an image, to whose prevalence the model is calibrated."""

    @property
    def training_rows(self) -> list[int]:
        return [int(row) for row in np.flatnonzero(~self.validation)]

    def picture(self, row: int, copy: int, recipe: Recipe) -> Floats:
        """The network's input."""
        return equalise(self.pixels(row, copy, recipe))

    def pixels(self, row: int, copy: int, recipe: Recipe) -> Floats:
        """Copy 0 is what reading sees; each other is augmented in its own fixed way."""
        image = square(load_radiograph(self.paths[row]).pixels, pyramid_input(recipe.architecture.size))
        if copy:
            image = recipe.augmentation(image, np.random.default_rng([recipe.seed, copy, row]))
        return image


def on_all_cores(work: Callable[[Item], Result], items: Sequence[Item], description: str) -> Iterator[Result]:
    """`work` on each item, in order, with progress. Only a few results wait in memory."""
    step = 8 * cores()
    with ThreadPoolExecutor(cores()) as pool, progress(description, len(items)) as advance:
        for start in range(0, len(items), step):
            for result in pool.map(work, items[start : start + step]):
                advance(1)
                yield result
