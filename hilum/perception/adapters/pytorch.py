"""Any torch module as a detector."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import torch

from hilum.core.errors import UsageError
from hilum.perception.detector import Floats, Input


class TorchDetector:
    """Runs `model` in evaluation mode, on the device that holds its weights.

    The identity ends in a digest of the weights, findings and input, so a reasoner fitted for one
    checkpoint refuses the next. With `layer`, a convolutional submodule, the detector also shows
    where it looked, by Grad-CAM.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        findings: Sequence[str],
        input: Input,
        *,
        output: Literal["logits", "probabilities"] = "logits",
        name: str | None = None,
        thresholds: Mapping[str, float] | None = None,
        layer: torch.nn.Module | None = None,
    ) -> None:
        if output not in ("logits", "probabilities"):
            raise UsageError(f"output must be logits or probabilities, not {output!r}")
        self.model, self.input, self.output, self._layer = model.eval(), input, output, layer
        self.findings, self.thresholds = tuple(findings), dict(thresholds or {})
        digest = hashlib.sha256(repr((self.findings, input, output)).encode())
        for weights in model.state_dict().values():
            if isinstance(weights, torch.Tensor):
                exact = weights.dequantize() if weights.is_quantized else weights
                digest.update(exact.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
        self.identity = f"{name or type(model).__name__}@{digest.hexdigest()[:12]}"
        if layer is not None:
            self.locate = self._grad_cam

    def predict(self, batch: Floats) -> Floats:
        with torch.inference_mode():
            scores = self._run(batch).float()
            scores = scores.sigmoid() if self.output == "logits" else scores
        return np.asarray(scores.cpu().numpy(), np.float32)

    def _run(self, batch: Floats) -> torch.Tensor:
        images = torch.from_numpy(batch)
        weights = next(self.model.parameters(), images)
        scores: torch.Tensor = self.model(images.to(weights.device, weights.dtype))
        return scores

    def _grad_cam(self, batch: Floats) -> Floats:
        assert self._layer is not None
        seen: list[torch.Tensor] = []

        def keep(_module: torch.nn.Module, _inputs: object, features: torch.Tensor) -> torch.Tensor:
            seen.append(features.detach().requires_grad_())
            return seen[-1].clone()  # The next layer may work in place.

        with self._layer.register_forward_hook(keep), torch.enable_grad():
            totals = self._run(batch).sum(dim=0)
            slopes = [torch.autograd.grad(total, seen[-1], retain_graph=True)[0] for total in totals]
        weights = torch.stack(slopes, dim=1).mean(dim=(3, 4))
        maps = torch.einsum("nfc,nchw->nfhw", weights, seen[-1].detach())
        return np.asarray(maps.float().cpu().numpy(), np.float32)
