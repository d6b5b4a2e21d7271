"""TorchXRayVision's classifiers as detectors."""

from typing import Any

import numpy as np

from hilum.core.errors import InputError, require
from hilum.perception.detector import Floats, Input

DEFAULT_WEIGHTS = "densenet121-res224-all"


class XRayVisionDetector:
    """A TorchXRayVision DenseNet or ResNet, or the name of its published weights.

    The library bends its scores so that 0.5 is each finding's operating point. Here they are
    probabilities again, the operating points are the thresholds, and untrained labels are left out.
    """

    def __init__(self, model: Any = DEFAULT_WEIGHTS) -> None:
        library = require("torchxrayvision", "torchxrayvision")
        from hilum.perception.adapters.pytorch import TorchDetector

        if isinstance(model, str):
            if model not in library.models.model_urls:
                known = ", ".join(name for name in library.models.model_urls if "-res" in name)
                raise InputError(f"TorchXRayVision has no weights {model!r}; it has {known}")
            model = library.models.get_model(model)
        names, points = list(model.targets), model.op_threshs if hasattr(model, "op_threshs") else None
        self._rescaled = points is not None
        points = np.full(len(names), 0.5) if points is None else points.cpu().numpy()
        self._trained = np.flatnonzero(np.array(names, bool) & ~np.isnan(points))
        self._points = points[self._trained].astype(np.float32)
        self.findings = tuple(names[index] for index in self._trained)
        self.thresholds = dict(zip(self.findings, self._points.tolist(), strict=True))
        # The library wants -1024 to 1024, from the central square.
        self.input = Input(size=getattr(model, "input_resolution", 224), mean=0.5, std=1 / 2048)
        self._network = TorchDetector(
            model,
            names,
            self.input,
            output="probabilities" if self._rescaled or model.apply_sigmoid else "logits",
            name=f"xrv-{model.weights or type(model).__name__}",
            layer=model.model.layer4 if hasattr(model, "model") else model.features,
        )
        self.identity = self._network.identity

    def predict(self, batch: Floats) -> Floats:
        scores = self._network.predict(batch)[:, self._trained]
        if not self._rescaled:
            return scores
        below, above = 2 * scores * self._points, 1 - 2 * (1 - scores) * (1 - self._points)
        return np.where(scores < 0.5, below, above).astype(np.float32)

    def locate(self, batch: Floats) -> Floats:
        return self._network.locate(batch)[:, self._trained]
