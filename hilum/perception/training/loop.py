"""The training loop. Accelerate looks after devices, mixed precision and several processes."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from accelerate import Accelerator
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Subset

from hilum.core.batches import cores
from hilum.core.errors import HilumError, logger, notice
from hilum.core.files import replacing
from hilum.core.metrics import auc
from hilum.core.progress import progress
from hilum.perception.pyramid.architecture import Floats
from hilum.perception.training.inputs import Inputs, Key
from hilum.perception.training.network import learned

_WARM_UP = 0.1
_TIE = 0.005  # a mean AUC on some hundred images moves this much from one epoch to the next by chance


def mean_auc(truth: NDArray[np.bool_], scores: Floats) -> float:
    """Over the columns that have both classes; NaN if none has."""
    areas = [area for area in map(auc, truth.T, scores.T) if not math.isnan(area)]
    return float(np.mean(areas)) if areas else math.nan


class Loop(ABC):
    """Trains `network` in place; a subclass says on what. All chance follows from the seed and the epoch, so a
    resumed run ends as an unbroken one would. The network's `trunk` learns more slowly than the rest."""

    title = "epoch"

    def __init__(self, accelerator: Accelerator, network: nn.Module, inputs: Inputs) -> None:
        self.history: list[float] = []
        self._accelerator, self.network, self._inputs = accelerator, network, inputs
        self._recipe, self._examples = inputs.recipe, inputs.examples
        self._best = learned(network)
        network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._model, self._optimiser = accelerator.prepare(network, self._new_optimiser())

    @abstractmethod
    def _loss(self, inputs: list[Tensor], rows: Tensor, random: np.random.Generator) -> Tensor: ...

    @abstractmethod
    def _validation_auc(self) -> float: ...

    def run(self, checkpoint: Path, stop: int | None = None) -> None:
        """Trains until the epochs or the patience run out, or to epoch `stop` of the same schedule, and leaves
        the best epoch's weights in place."""
        recipe = self._recipe
        if checkpoint.exists():
            self._restore(checkpoint)
            notice(f"resuming after {self.title} {len(self.history)}")
        last, validated = stop or recipe.epochs, self._examples.validation.any()
        while len(self.history) < last and len(self.history) - self.best_epoch < recipe.patience:
            self._train(epoch := len(self.history) + 1)
            self.history.append(self._validation_auc() if validated else math.nan)
            if self.best_epoch == epoch:
                self._best = learned(self.network)
            if self._accelerator.is_main_process:
                self._save(checkpoint)
            outcome = f"validation AUC {self.history[-1]:.4f}" if validated else "on all images"
            logger.info("%s %d of %d: %s", self.title, epoch, last, outcome)
        self.network.load_state_dict(self._best, strict=False)

    @property
    def best_epoch(self) -> int:
        """The latest, where validation cannot tell; the schedule's last also wins a tie."""
        history = np.array(self.history)
        if np.isnan(history).all() or (
            len(history) == self._recipe.epochs and history[-1] >= np.nanmax(history) - _TIE
        ):
            return len(history)
        return int(np.nanargmax(history)) + 1

    @torch.no_grad()
    def _evaluate(self, rows: Sequence[int], score: Callable[[list[Tensor]], Tensor]) -> Floats:
        """`score` of the rows' unaugmented inputs, gathered from all processes."""
        self._model.eval()
        batches = self._batches([(row, 0) for row in rows], self._recipe.batch_size)
        scores = torch.cat([self._accelerator.gather_for_metrics(score(inputs)) for inputs, _ in batches])
        if not scores.isfinite().all():
            raise HilumError("training diverged; try a lower learning rate")
        return scores.cpu().numpy()

    def _train(self, epoch: int) -> None:
        recipe, processes = self._recipe, self._accelerator.num_processes
        random = np.random.default_rng([recipe.seed, epoch])
        rows = random.permutation(self._examples.training_rows)
        torch.manual_seed(int(random.integers(2**31)) + self._accelerator.process_index)
        size = max(2, min(recipe.batch_size, len(rows) // processes))
        steps = max(1, len(rows) // (size * processes))
        keys = [(int(row), epoch) for row in np.resize(rows, steps * size * processes)]
        self._model.train()
        with progress(f"{self.title} {epoch}", steps) as advance:
            for step, (inputs, at) in enumerate(self._batches(keys, size)):
                self._set_rate((epoch - 1 + (step + 0.5) / steps) / recipe.epochs)
                self._accelerator.backward(self._loss(inputs, at, random))
                self._optimiser.step()
                self._optimiser.zero_grad()
                advance(1)

    def _batches(self, keys: list[Key], size: int) -> Iterable[tuple[list[Tensor], Tensor]]:
        # A GPU would wait for pictures; on a processor, the cores are busy anyway.
        workers = (
            0
            if self._accelerator.device.type == "cpu"
            else min(8, cores() // self._accelerator.num_processes)
        )
        loader = DataLoader(Subset(self._inputs, keys), size, num_workers=workers)  # type: ignore[arg-type, var-annotated]
        return cast(Iterable[Any], self._accelerator.prepare(loader))

    def _new_optimiser(self) -> torch.optim.Optimizer:
        recipe, groups = self._recipe, defaultdict(list)
        for name, parameter in self.network.named_parameters():
            if parameter.requires_grad:
                in_head = not name.startswith("trunk.")
                decay = recipe.weight_decay if in_head and parameter.ndim > 1 else 0
                groups[recipe.learning_rate * (1 if in_head else recipe.trunk_share), decay].append(parameter)
        settings = [
            {"params": some, "peak": rate, "weight_decay": decay} for (rate, decay), some in groups.items()
        ]
        if recipe.optimiser == "nadam":
            return torch.optim.NAdam(settings, decoupled_weight_decay=True)
        return torch.optim.AdamW(settings, fused=True)

    def _set_rate(self, done: float) -> None:
        cosine = min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * (1 if self._recipe.optimiser == "nadam" else cosine)

    def _save(self, checkpoint: Path) -> None:
        """As safetensors, since Accelerate's own checkpoints are pickles."""
        parts = {"now": learned(self.network), "best": self._best, **self._optimiser.state_dict()["state"]}
        tensors = {
            f"{part}/{name}": t.contiguous() for part, some in parts.items() for name, t in some.items()
        }
        with replacing(checkpoint) as temporary:
            save_file({**tensors, "run/history": torch.tensor(self.history, dtype=torch.float64)}, temporary)

    def _restore(self, checkpoint: Path) -> None:
        parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in load_file(checkpoint).items():
            part, name = key.split("/")
            parts[part][name] = tensor
        self.history, self._best = parts.pop("run")["history"].tolist(), parts.pop("best")
        self.network.load_state_dict(parts.pop("now"), strict=False)
        parameters = [parameter for group in self._optimiser.param_groups for parameter in group["params"]]
        # The fused optimiser takes each moment to lie in memory as its parameter does.
        state = {
            int(n): {
                name: torch.empty_like(parameters[int(n)]).copy_(t) if t.ndim else t
                for name, t in some.items()
            }
            for n, some in parts.items()
        }
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": state})
