"""What each training step is fed: pictures, or a frozen trunk's features from disk."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hilum.core.files import replacing
from hilum.perception.pyramid.architecture import FEATURE_STEPS, Architecture, Weights
from hilum.perception.pyramid.runtime import compile_graph, new_graph
from hilum.perception.pyramid.trunk import joined_features
from hilum.perception.training.examples import Examples, on_all_cores
from hilum.perception.training.recipe import Recipe

Key = tuple[int, int]
"""A row and an epoch. Epoch 0 is for evaluation, and changes nothing at random."""
Item = tuple[list[NDArray[Any]], int]


@dataclass(frozen=True)
class Inputs(ABC):
    examples: Examples
    recipe: Recipe

    @abstractmethod
    def __getitem__(self, key: Key) -> Item: ...


class Pictures(Inputs):
    def __getitems__(self, keys: list[Key]) -> list[Item]:
        """torch's loader asks for a batch through this. A processor's other cores would idle meanwhile."""
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(self.__getitem__, keys))

    def __getitem__(self, key: Key) -> Item:
        row, epoch = key
        return [self.examples.picture(row, epoch, self.recipe)[:, :, None]], row


@dataclass(frozen=True)
class Features(Inputs):
    """A file for each copy, holding each row's whitened maps as bytes, channels last."""

    folder: Path

    def __getitem__(self, key: Key) -> Item:
        row, epoch = key
        copy = (row + epoch) % self.recipe.copies if epoch else 0
        layout = _layout(self.recipe.architecture)
        record = np.fromfile(self._file(copy), layout, count=1, offset=row * layout.itemsize)[0]
        maps = list(record.item())
        if epoch:
            side = len(maps[-1])
            seen = 2 * round(self.recipe.crop * side / 2)
            top, left = np.random.default_rng([self.recipe.seed, epoch, row]).integers(
                side - seen + 1, size=2
            )
            units = [len(x) // side for x in maps]
            maps = [
                x[top * u : (top + seen) * u, left * u : (left + seen) * u]
                for x, u in zip(maps, units, strict=True)
            ]
        return maps, row

    def fill(self, weights: Weights) -> None:
        """Computes the copies that are missing, in the int8 arithmetic that reading will use."""
        architecture, copies = self.recipe.architecture, self.recipe.copies
        graph = new_graph(weights, "int8")
        network = compile_graph(graph, architecture.size, joined_features(graph, architecture, weights))

        def record(key: Key) -> bytes:
            row, copy = key
            if copy and self.examples.validation[row] and not self.recipe.refit:
                return bytes(_layout(architecture).itemsize)
            maps = network(self.examples.picture(row, copy, self.recipe))
            return b"".join(
                np.rint(x * FEATURE_STEPS).astype(np.int8).transpose(1, 2, 0).tobytes() for x in maps
            )

        for copy in range(copies):
            if not self._file(copy).exists():
                keys = [(row, copy) for row in range(len(self.examples.paths))]
                with replacing(self._file(copy)) as temporary, temporary.open("wb") as file:
                    file.writelines(on_all_cores(record, keys, f"features, copy {copy + 1} of {copies}"))

    def _file(self, copy: int) -> Path:
        return self.folder / f"copy-{copy}.bytes"


def _layout(architecture: Architecture) -> np.dtype[np.void]:
    sides = {scale: architecture.side(scale) for scale in architecture.scales}
    return np.dtype(
        [(str(scale), np.int8, (side, side, architecture.joined(scale))) for scale, side in sides.items()]
    )
