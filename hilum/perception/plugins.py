"""Finds the detector that a SPEC names."""

import hashlib
import importlib.util
import os
import pkgutil
import sys
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from hilum.core.errors import HilumError, InputError, UsageError
from hilum.perception.detector import Detector

GROUP = "hilum.detectors"
DEFAULT = "pyramid"

Spec = str | os.PathLike[str] | Detector


def registered() -> dict[str, EntryPoint]:
    """The installed detectors by name. None is imported."""
    return {entry.name: entry for entry in sorted(entry_points(group=GROUP), key=lambda e: e.name)}


def load_detector(spec: Spec = DEFAULT) -> Detector:
    """A registered `name[:argument]`, `module:object`, `file.py:object`, model folder or ONNX file.

    The object is a detector, a TorchXRayVision model, or a class or function that returns one. The
    first three forms run code, so a SPEC must come from someone who may do that.
    """
    if not isinstance(spec, str | os.PathLike):
        return _as_detector(spec, type(spec).__name__)
    try:
        return _as_detector(_find(os.fspath(spec)), os.fspath(spec))
    except HilumError:
        raise
    except (Exception, SystemExit) as error:  # Other people's code can raise anything.
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"cannot load the detector {spec}: {cause}") from error


def anchored(spec: Spec) -> Spec:
    """The SPEC as a process with another working folder must be given it."""
    if not isinstance(spec, str | os.PathLike) or os.fspath(spec).partition(":")[0] in registered():
        return spec
    path = Path(spec)
    return path.absolute() if path.exists() or ".py:" in path.name else spec


def _find(spec: str) -> object:
    name, _, argument = spec.partition(":")
    if entry := registered().get(name):
        return entry.load()(argument) if argument else entry.load()
    path = Path(spec)
    if path.is_dir():
        from hilum.perception.pyramid.detector import load_pyramid

        return load_pyramid(path)
    if path.suffix.lower() == ".onnx":
        from hilum.perception.adapters.onnx_file import OnnxDetector

        return OnnxDetector(_existing(path))
    where, _, attribute = spec.rpartition(":")
    if where.endswith(".py"):
        module = _import_file(_existing(Path(where)).resolve())
        return pkgutil.resolve_name(f"{module.__name__}:{attribute}")
    if where and attribute:
        _make_importable(Path.cwd())
        return pkgutil.resolve_name(spec)
    raise UsageError(
        f"no detector {spec!r}: give a registered name ({', '.join(registered())}), module:object, "
        "file.py:object, a folder written by `hilum train`, or an ONNX file"
    )


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    return path


def _make_importable(folder: Path) -> None:
    # Last, so that a stray file there cannot shadow an installed package.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _import_file(path: Path) -> ModuleType:
    name = f"hilum_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    found = importlib.util.spec_from_file_location(name, path)
    assert found and found.loader
    _make_importable(path.parent)
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def _as_detector(found: Any, name: str) -> Detector:
    is_model = hasattr(found, "predict") or hasattr(found, "state_dict")
    if isinstance(found, type) or (callable(found) and not is_model):
        found = found()
    if any(kind.__module__ == "torchxrayvision.models" for kind in type(found).__mro__):
        from hilum.perception.adapters.xrv import XRayVisionDetector

        return XRayVisionDetector(found)
    lacking = [m for m in ("identity", "findings", "input", "predict") if not hasattr(found, m)]
    if lacking:
        hint = "; wrap a torch module in hilum.TorchDetector" if hasattr(found, "state_dict") else ""
        raise InputError(f"{name} is not a detector: it has no {', '.join(lacking)}{hint}")
    return cast(Detector, found)
