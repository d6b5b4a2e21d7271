"""A trained model's folder: `model.json` and `weights.safetensors`."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from hilum.core.errors import InputError, UsageError
from hilum.core.files import StrPath, read_stored, replacing, write_stored
from hilum.perception.pyramid.architecture import Architecture, Weights
from hilum.perception.pyramid.backbones import read_weights

VERSION = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


@dataclass(frozen=True)
class Calibration:
    """A finding's probability is `sigmoid(slope * log_odds + intercept)`, and is called from `threshold`."""

    slope: float
    intercept: float
    threshold: float


@dataclass(frozen=True, eq=False)
class Model:
    """`weights` holds what training made or changed; the rest is the ImageNet backbones'."""

    architecture: Architecture
    findings: Mapping[str, Calibration]
    weights: Weights
    training: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def identity(self) -> str:
        """Changes with anything that would change the scores."""
        findings = [(name, asdict(calibration)) for name, calibration in self.findings.items()]
        digest = hashlib.sha256(json.dumps([asdict(self.architecture), findings]).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].astype("<f4").tobytes())
        return f"{'pyramid' if self.architecture.is_pyramid else self.architecture.network}-{digest.hexdigest()[:12]}"


def check_destination(folder: StrPath) -> None:
    """Refuses a place where saving a model would destroy anything but an earlier model."""
    path = Path(folder)
    if path.exists() and not (path.is_dir() and {e.name for e in path.iterdir()} <= {DESCRIPTION, WEIGHTS}):
        raise UsageError(f"{path} holds something other than a model; choose a new folder")


def save_model(model: Model, folder: StrPath) -> None:
    """Writes the folder whole or not at all. Weights that half precision holds exactly take half the room."""
    check_destination(folder)
    description = {
        "identity": model.identity,
        "architecture": asdict(model.architecture),
        "findings": {name: asdict(calibration) for name, calibration in model.findings.items()},
        "training": model.training,
    }
    with replacing(folder) as temporary:
        write_stored(temporary / DESCRIPTION, "model", VERSION, description)
        (temporary / WEIGHTS).write_bytes(save({name: _compact(w) for name, w in model.weights.items()}))


def load_model(folder: StrPath) -> Model:
    """Reads a folder that `save_model` wrote."""
    path = Path(folder, DESCRIPTION)
    if not path.is_file():
        raise InputError(f"{folder}: not a folder written by `hilum train` (it has no {DESCRIPTION})")
    stored = read_stored(path, "model", VERSION)
    try:
        shape: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in stored["architecture"].items()
        }
        findings = {name: Calibration(**values) for name, values in stored["findings"].items()}
        model = Model(
            Architecture(**shape), findings, read_weights(Path(folder, WEIGHTS)), stored["training"]
        )
    except (KeyError, TypeError, AttributeError, UsageError) as error:
        raise InputError(f"{path}: damaged ({type(error).__name__}: {error})") from error
    if model.identity != stored.get("identity"):
        raise InputError(f"{folder}: {DESCRIPTION} and {WEIGHTS} do not belong together, or one was changed")
    return model


def _compact(values: Any) -> Any:
    with np.errstate(over="ignore"):
        half = values.astype(np.float16)
    return np.ascontiguousarray(half if np.array_equal(half, values) else values)
