"""Teaching a network the findings in its examples' labels."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from accelerate import Accelerator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from hilum.perception.pyramid.architecture import Floats
from hilum.perception.training.inputs import Inputs
from hilum.perception.training.loop import Loop, mean_auc
from hilum.perception.training.network import Network


class FindingLoop(Loop):
    """`taught` is `(rows, members)`: whether that member may learn from that row."""

    def __init__(
        self, accelerator: Accelerator, network: Network, inputs: Inputs, taught: NDArray[np.bool_]
    ) -> None:
        super().__init__(accelerator, network, inputs)
        targets = inputs.examples.targets
        rarity = targets[inputs.examples.training_rows].mean(axis=0) ** -inputs.recipe.balance
        self._targets, self._importance, self._taught = (
            torch.tensor(values, dtype=torch.float32, device=accelerator.device)
            for values in (targets, rarity / rarity.mean(), taught)
        )

    def log_odds(self, rows: Sequence[int]) -> Floats:
        """`(rows, members, findings)`."""
        return self._evaluate(rows, self._model)

    def _loss(self, inputs: list[Tensor], rows: Tensor, random: np.random.Generator) -> Tensor:
        recipe, targets = self._recipe, self._targets[rows]
        # After a rehearsal, a blend would dilute the lesions' peaks.
        if recipe.cached and recipe.mixup and not recipe.rehearsals:
            share = float(random.beta(recipe.mixup, recipe.mixup))
            inputs, targets = _blended(inputs, targets, self._taught[rows], share)
        return self._error(self._model(inputs), targets, self._taught[rows, :, None])

    def _error(self, scores: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        weights = weights * self._importance
        return binary_cross_entropy_with_logits(scores, targets[:, None].expand_as(scores), weights)

    def _validation_auc(self) -> float:
        rows = np.flatnonzero(self._examples.validation)
        return mean_auc(self._examples.positive[rows], self.log_odds(rows.tolist()).mean(axis=1))


def _blended(
    features: list[Tensor], targets: Tensor, taught: Tensor, share: float
) -> tuple[list[Tensor], Tensor]:
    """Mixup. Partners teach the same members, so that no member sees a study that it is to leave out."""
    partners = torch.arange(len(targets), device=targets.device)
    for kind in torch.unique(taught, dim=0):
        alike = (taught == kind).all(dim=1)
        partners[alike] = partners[alike].roll(1)
    spread = math.hypot(share, 1 - share)  # Whitened features keep their unit variance.
    blends = [x.float().lerp_(x[partners].float(), share).div_(spread) for x in features]
    return blends, targets.lerp(targets[partners], share)
