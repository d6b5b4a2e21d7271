"""An ONNX file, with a description beside it, as a detector."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from hilum.core.calibration import sigmoid
from hilum.core.errors import InputError
from hilum.perception.detector import Floats, Input

_KEYS = {"findings", "input", "output", "thresholds"}
_EXAMPLE = '{"findings": ["effusion"], "input": {"size": 224, "channels": 1}, "output": "logits"}'


class OnnxDetector:
    """`model.onnx`, described by `model.json`: `findings`, `input`, `output`, `thresholds`."""

    thread_safe = True

    def __init__(self, path: Path) -> None:
        beside = path.with_suffix(".json")
        description = _describe(beside)
        try:
            self.input = Input(**description["input"])
        except (TypeError, ValueError, InputError) as error:
            raise InputError(f"{beside}: bad input ({error})") from error
        self.findings, self.thresholds = description["findings"], description.get("thresholds", {})
        self._logits = description["output"] == "logits"
        digest = hashlib.sha256(repr((self.findings, self.input, self._logits)).encode())
        # Exporters may keep the weights in model.onnx.data.
        for part in filter(Path.exists, (path, path.with_name(f"{path.name}.data"))):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        self.identity = f"onnx@{digest.hexdigest()[:12]}"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def predict(self, batch: Floats) -> Floats:
        name = self._session.get_inputs()[0].name
        # One image a run, because many exports fix the batch's size at 1.
        runs = [self._session.run(None, {name: image[None]})[0] for image in batch]
        scores = np.concatenate(runs, dtype=np.float32)
        return sigmoid(scores).astype(np.float32) if self._logits else scores


def _describe(path: Path) -> dict[str, Any]:
    try:
        description = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path} is missing: describe the model there, as in {_EXAMPLE}") from None
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}") from error
    if not isinstance(description, dict) or description.keys() | {"thresholds"} != _KEYS:
        raise InputError(f"{path} must have findings, input and output, and may have thresholds: {_EXAMPLE}")
    if description["output"] not in ("logits", "probabilities"):
        raise InputError(f"{path}: output must be logits or probabilities")
    return description
