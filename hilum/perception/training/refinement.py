"""Refinement: once the heads have learned on a frozen trunk, they and its last stage are tuned together.

A step costs many times a frozen trunk's, so these few epochs start from heads that already work.
"""

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from hilum.perception.pyramid.contrast import equalise
from hilum.perception.training.examples import Examples
from hilum.perception.training.findings import FindingLoop
from hilum.perception.training.inputs import Item, Key, Pictures
from hilum.perception.training.lesions import DECOYS, LIFELIKE, paint, resemblance
from hilum.perception.training.network import Network
from hilum.perception.training.recipe import Recipe

_PAINTED_LABEL = 0.8


class Touched(Pictures):
    """The middle of a picture, now and then with a lesion painted in, and the findings that this gives it."""

    def __getitem__(self, key: Key) -> Item:
        row, epoch = key
        if not epoch:
            return super().__getitem__(key)
        random = np.random.default_rng([self.recipe.seed, epoch, row, 2])
        findings = self.examples.findings
        lesions = [lesion for lesion in LIFELIKE if not set(findings).isdisjoint(lesion.resembles)]
        lesions = [*DECOYS, *lesions]
        image, places = paint(self.examples.pixels(row, epoch, self.recipe), lesions, random)
        seen = 32 * round(self.recipe.crop * len(image) / 32)
        spare = len(image) - seen
        top, left = random.integers(spare // 4, spare - spare // 4 + 1, 2)
        window = np.s_[..., top : top + seen, left : left + seen]
        given = resemblance(lesions, findings)[places[window].max(axis=(1, 2)) > 0.5].any(axis=0)
        return [equalise(image)[window][:, :, None], np.asarray(given)], row


class Refinement(FindingLoop):
    title = "refinement"

    def __init__(
        self, accelerator: Accelerator, network: Network, examples: Examples, recipe: Recipe
    ) -> None:
        own = recipe.stage(recipe.refinements, learning_rate=3e-4, trunk_share=0.2, weight_decay=0.1)
        taught = np.ones((len(examples.paths), recipe.architecture.members), bool)
        super().__init__(accelerator, network, Touched(examples, own), taught)

    def _loss(self, inputs: list[Tensor], rows: Tensor, random: np.random.Generator) -> Tensor:
        """A painted picture teaches only the findings that it was given: what else it now shows is unknown."""
        # These small batches would only add noise to the heads' statistics.
        for module in self.network.modules():
            if isinstance(module, nn.BatchNorm1d):
                module.eval()
        picture, given = inputs
        targets = torch.maximum(self._targets[rows], _PAINTED_LABEL * given)
        known = given | ~given.any(dim=1, keepdim=True)
        return self._error(self._model([picture]), targets, known[:, None])
