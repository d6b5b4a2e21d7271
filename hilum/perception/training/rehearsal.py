"""Rehearsal: before it sees a label, the trunk's last stage learns to find painted lesions.

A few thousand labels mined from reports say too little to teach it what a mass looks like. Painted lesions are
unlimited, and their places are known.
"""

import math
from copy import deepcopy

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn.functional import mse_loss, softplus

from hilum.core.errors import InputError
from hilum.perception.pyramid.architecture import PEAK_SHARPNESS, Architecture, Weights
from hilum.perception.pyramid.contrast import equalise
from hilum.perception.training.examples import Examples
from hilum.perception.training.inputs import Item, Key, Pictures
from hilum.perception.training.lesions import DECOYS, LESIONS, paint, resemblance
from hilum.perception.training.loop import Loop, mean_auc
from hilum.perception.training.lungs import find_lungs
from hilum.perception.training.network import Trunk
from hilum.perception.training.recipe import Recipe

_CELL = 16  # pixels to a place on the top scale
_SEEN = 0.7  # of the picture's side, in a step
_TYPICAL = 6  # log-odds against a lesion at an ordinary place
_LESION, _RIM = 0.5, 0.15  # of a lesion's peak; a place between the two is neither lesion nor clear


class Painted(Pictures):
    """Part of a painted picture, and how much of each lesion lies in each of its cells."""

    def __getitem__(self, key: Key) -> Item:
        row, epoch = key
        random = np.random.default_rng([self.recipe.seed, epoch, row, 1])
        image, places = paint(self.examples.pixels(row, epoch, self.recipe), DECOYS + LESIONS, random)
        places = places[len(DECOYS) :]
        cells = 2 * round(_SEEN * len(image) / _CELL / 2)
        top, left = random.integers(len(image) - cells * _CELL + 1, size=2)
        window = np.s_[..., top : top + cells * _CELL, left : left + cells * _CELL]
        rows = places[window].reshape(-1, cells, _CELL, cells * _CELL).max(axis=2)
        return [equalise(image)[window][None], rows.reshape(-1, cells, cells, _CELL).max(axis=3)], row


class Finder(nn.Module):
    """The second backbone, with a linear layer that gives each lesion's log-odds at each place."""

    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__()
        trunk, backbone = Trunk(architecture, weights, "last"), architecture.backbones[-1]
        self._top = str(architecture.scales[-1])
        self.trunk = nn.ModuleDict({backbone: trunk[backbone]})
        self.original = deepcopy(trunk[backbone]).requires_grad_(False)
        self.whiten = trunk.get_submodule(f"whiten.{backbone}.{self._top}")
        self.lesions = nn.Conv2d(weights[f"whiten.{backbone}.{self._top}.weight"].shape[1], len(LESIONS), 1)
        nn.init.constant_(self.lesions.get_parameter("bias"), -3)
        self.train()

    def train(self, mode: bool = True) -> "Finder":
        return super().train(False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The maps, and how far the features that the heads will read have drifted from ImageNet's."""
        images = images.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        (backbone,) = self.trunk.values()
        features, some = backbone(images)[self._top], math.ceil(len(images) / 4)
        drift = mse_loss(self.whiten(features[:some]), self.whiten(self.original(images[:some])[self._top]))
        return self.lesions(features), drift

    def projection(self) -> dict[str, Tensor]:
        """The top scale's projection, with the lesions' maps in place of its last principal components."""
        (backbone,) = self.trunk
        rows = {"weight": self.lesions.weight, "bias": self.lesions.get_parameter("bias") + _TYPICAL}
        return {
            f"whiten.{backbone}.{self._top}.{part}": torch.cat(
                [self.whiten.get_parameter(part)[: -len(LESIONS)], values.detach() / PEAK_SHARPNESS]
            ).cpu()
            for part, values in rows.items()
        }


class Rehearsal(Loop):
    title = "rehearsal"

    def __init__(self, accelerator: Accelerator, finder: Finder, examples: Examples, recipe: Recipe) -> None:
        sample = examples.training_rows[:: math.ceil(len(examples.training_rows) / 50)]
        found = sum(bool(find_lungs(examples.pixels(row, 0, recipe))[0]) for row in sample)
        if 4 * found < len(sample):
            raise InputError(
                f"lungs to paint in were found in only {found} of {len(sample)} training images that were tried; "
                "rehearsal needs upright frontal chest X-rays with bone white, so give 0 rehearsals"
            )
        own = recipe.stage(recipe.rehearsals, learning_rate=5e-3, trunk_share=0.03, weight_decay=0)
        super().__init__(accelerator, finder, Painted(examples, own))
        resembles = resemblance(LESIONS, examples.findings)
        # Where the real thing may be, an unpainted place is no counter-example.
        clear = (1 - (examples.targets[:, None] * resembles).max(axis=2)) ** 2
        self._clear = torch.tensor(clear, device=accelerator.device)

    def _loss(self, inputs: list[Tensor], rows: Tensor, random: np.random.Generator) -> Tensor:
        """The strongest clear place should say no, and a lesion's places yes, however few they are."""
        maps, drift = self._model(inputs[0])
        maps, painted = maps.flatten(2), inputs[1].flatten(2)
        lesion, clear = painted >= _LESION, painted < _RIM
        false = softplus(maps.masked_fill(~clear, -1e4).logsumexp(dim=2)) * self._clear[rows]
        missed = (softplus(-maps) * lesion).sum(dim=2) / lesion.sum(dim=2).clamp(min=1)
        loss: Tensor = (false + missed).mean() + 0.3 * drift
        return loss

    def _validation_auc(self) -> float:
        """Of telling the pictures with each lesion from the rest."""

        def peaks(inputs: list[Tensor]) -> Tensor:
            return torch.stack([self._model(inputs[0])[0], inputs[1]], dim=1).amax(dim=(3, 4))

        both = self._evaluate(np.flatnonzero(self._examples.validation).tolist(), peaks)
        return mean_auc(both[:, 1] >= _LESION, both[:, 0])
