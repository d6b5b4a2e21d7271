"""Finds the ImageNet backbones' weights: in a folder, in the Hugging Face cache, or by download."""

import os
from pathlib import Path

from safetensors import SafetensorError, safe_open

from hilum.core.errors import InputError, notice
from hilum.core.files import StrPath, reading
from hilum.perception.pyramid.architecture import Architecture, Floats, Weights

FOLDER_VARIABLE = "HILUM_BACKBONES"
MEGABYTES = {"vgg16": 553, "resnet50": 102, "densenet121": 32}
# VGG16's classifier is nine tenths of its file, and is never read into memory.
_UNUSED = ("pre_logits.", "head.", "fc.", "classifier.")
_TELLTALES = {
    "vgg16": "features.28.weight",
    "resnet50": "layer3.5.conv3.weight",
    "densenet121": "features.denseblock3.denselayer24.conv2.weight",
}


def timm_name(backbone: str) -> str:
    return f"{backbone}.tv_in1k"


def backbone_file(backbone: str, folder: StrPath | None = None) -> Path:
    """The weights as `<folder>/<timm name>/model.safetensors`, or else from Hugging Face.

    The folder defaults to the variable HILUM_BACKBONES. The network is used only if nothing is cached.
    """
    name = timm_name(backbone)
    fetch = f"hf download timm/{name} model.safetensors --local-dir"
    if folder := folder or os.environ.get(FOLDER_VARIABLE):
        path = Path(folder, name, "model.safetensors")
        if not path.is_file():
            raise InputError(f"{path}: no such file; get it with: {fetch} {path.parent}")
        return path

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(f"timm/{name}", "model.safetensors"), str):
        return Path(cached)
    notice(f"downloading the backbone timm/{name} from Hugging Face, once ({MEGABYTES[backbone]} MB)")
    try:
        return Path(hf_hub_download(f"timm/{name}", "model.safetensors"))
    except Exception as error:  # The hub's client passes on its HTTP library's and the disk's errors.
        raise InputError(
            f"cannot download the backbone timm/{name} ({type(error).__name__}). Without a network, run "
            f"`{fetch} FOLDER/{name}` elsewhere, copy FOLDER here, and set {FOLDER_VARIABLE}=FOLDER"
        ) from error


def read_weights(path: Path, prefix: str = "", skip: tuple[str, ...] = ()) -> Weights:
    """A safetensors file's arrays as float32, but for names that start with one of `skip`."""
    try:
        with reading(path), safe_open(path, "np") as file:
            names = [name for name in list(file.keys()) if not name.startswith(skip)]
            return {prefix + name: file.get_tensor(name).astype("float32", copy=False) for name in names}
    except SafetensorError as error:
        raise InputError(f"{path}: damaged, or not a safetensors file ({error})") from error


def pretrained_weights(architecture: Architecture, folder: StrPath | None = None) -> Weights:
    """The architecture's backbones, named `<backbone>.<timm's name>`."""
    skip = (*_UNUSED, "layer4.", "features.denseblock4.") if 3 not in architecture.scales else _UNUSED
    weights: dict[str, Floats] = {}
    for backbone in architecture.backbones:
        path = backbone_file(backbone, folder)
        weights |= read_weights(path, f"{backbone}.", skip)
        if f"{backbone}.{_TELLTALES[backbone]}" not in weights:
            raise InputError(f"{path}: these weights do not fit timm/{timm_name(backbone)}")
    return weights
