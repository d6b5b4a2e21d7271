"""From examples and a recipe to a calibrated model."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from numpy.typing import NDArray
from safetensors.numpy import save
from torch import Tensor

from hilum.core.arrays import ratio
from hilum.core.calibration import sigmoid
from hilum.core.errors import notice
from hilum.core.files import StrPath, replacing
from hilum.core.folds import patient_folds
from hilum.perception.pyramid.architecture import Floats, Weights
from hilum.perception.pyramid.backbones import pretrained_weights, read_weights
from hilum.perception.pyramid.stored import Model
from hilum.perception.training.activations import activation_ranges, contrast_ceilings, halved, whitening
from hilum.perception.training.examples import Examples
from hilum.perception.training.findings import FindingLoop
from hilum.perception.training.inputs import Features, Pictures
from hilum.perception.training.layout import SAY, fit_layout, scaled
from hilum.perception.training.lesions import LESIONS
from hilum.perception.training.network import Network, Trunk, learned
from hilum.perception.training.recipe import Recipe
from hilum.perception.training.refinement import Refinement
from hilum.perception.training.rehearsal import Finder, Rehearsal
from hilum.perception.training.targets import calibrate, population_weights

_CACHE_VERSION = 2  # Raise it when the same settings would leave other features or checkpoints.
_NOISE = 0.01  # of a mean AUC on some hundred images


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    held_out: Floats
    """Each example's probabilities from the members that did not learn from it, before any refit; NaN where all did."""


def start_accelerator() -> Accelerator:
    """On a GPU where there is one, in mixed precision where that is faster, and joined to torchrun's group."""
    gpu = torch.cuda.is_available()
    if gpu:
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    else:
        precision = "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"
    # The other processes wait while the first computes the features.
    patient = InitProcessGroupKwargs(backend="nccl" if gpu else "gloo", timeout=timedelta(days=2))
    handlers = [patient] if torch.distributed.is_torchelastic_launched() else []
    return Accelerator(cpu=not gpu, mixed_precision=precision, kwargs_handlers=handlers)


def train_model(
    accelerator: Accelerator,
    examples: Examples,
    recipe: Recipe,
    cache: Path,
    backbones: StrPath | None = None,
) -> Trained:
    """Trains, keeping in `cache` whatever a second call with the same examples and recipe can go on from."""
    architecture, rows = recipe.architecture, examples.training_rows
    files = [
        (str(path), (stat := path.stat()).st_size, stat.st_mtime_ns)
        for path in map(Path.resolve, examples.paths)
    ]
    seen = (
        _CACHE_VERSION,
        files,
        rows,
        replace(architecture, members=1, widths=(), pooled=0),
        recipe.augmentation,
        recipe.seed,
        recipe.refit,
        recipe.rehearsals and (recipe.rehearsals, examples.findings, examples.targets.tobytes()),
    )
    folder = cache / f"features-{_digest(seen)}"
    labels = (examples.targets.tobytes(), examples.positive.tobytes(), examples.patients.tobytes())
    checkpoint = folder / f"checkpoint-{_digest((recipe, labels))}.safetensors"

    with accelerator.main_process_first():
        pretrained = pretrained_weights(architecture, backbones)
        measured = _measured(examples, recipe, pretrained, folder / "trunk.safetensors")
    if recipe.rehearsals:
        torch.manual_seed(recipe.seed)
        finder = Finder(architecture, {**pretrained, **measured})
        Rehearsal(accelerator, finder, examples, recipe).run(folder / "rehearsal.safetensors")
        tuned = {name: tensor for name, tensor in learned(finder).items() if name.startswith("trunk.")}
        measured = _updated(measured, tuned | finder.projection(), examples, recipe, pretrained)

    if recipe.cached:
        with accelerator.main_process_first():
            Features(examples, recipe, folder).fill({**pretrained, **measured})

    taught = np.repeat(~examples.validation[:, None], architecture.members, axis=1)
    if recipe.bagged:
        taught[rows, patient_folds(examples.patients[rows], architecture.members, seed=recipe.seed)] = False
    learn = partial(_learn, accelerator, recipe, {**pretrained, **measured})
    loops = learn(examples, taught, checkpoint)
    loop, history = loops[-1], [area for stage in loops for area in stage.history]
    if (before := max(loops[0].history)) > (after := max(loop.history)) + _NOISE:
        notice(f"refinement lowered the validation AUC from {before:.3f} to {after:.3f}; try 0 refinements")

    held = np.flatnonzero(~taught.all(axis=1))
    unseen = ~taught[held, :, None]
    log_odds = (loop.log_odds(held.tolist()) * unseen).sum(axis=1) / unseen.sum(axis=1)
    weights = _updated(measured, learned(loop.network), examples, recipe, pretrained)
    if recipe.layout:
        layer, outputs = fit_layout(examples, recipe, {**pretrained, **weights}, held.tolist())
        gains = ratio(SAY * log_odds.std(axis=0), outputs.std(axis=0))
        log_odds = log_odds + gains * outputs
    shares = population_weights(examples.positive[held], examples.population)
    findings = {
        name: calibrate(log_odds[:, n].astype(np.float64), examples.positive[held, n], shares)
        for n, name in enumerate(examples.findings)
    }
    held_out = np.full(examples.positive.shape, np.nan, np.float32)
    held_out[held] = sigmoid(
        log_odds * [c.slope for c in findings.values()] + [c.intercept for c in findings.values()]
    )

    if recipe.refit:
        notice(
            "learning afresh with the validation images; the AUCs and held-out scores are from before this"
        )
        everything = replace(examples, validation=np.zeros_like(examples.validation))
        again = checkpoint.with_stem(f"{checkpoint.stem}-refit")
        final = learn(everything, np.ones_like(taught), again, [stage.best_epoch for stage in loops])[-1]
        weights = _updated(measured, learned(final.network), everything, recipe, pretrained)
        if recipe.layout:
            layer, _ = fit_layout(everything, recipe, {**pretrained, **weights})
    if recipe.layout:
        weights = {**weights, **scaled(layer, gains)}
    if recipe.subdue:
        weights = {**weights, **contrast_ceilings(partial(examples.picture, copy=0, recipe=recipe), rows)}

    record = {
        "recipe": {key: value for key, value in asdict(recipe).items() if key != "architecture"},
        "training_images": len(examples.paths) if recipe.refit else len(rows),
        "validation_images": int(examples.validation.sum()),
        "population_studies": len(examples.population),
        "processes": accelerator.num_processes,
        "best_epoch": len(history) - len(loop.history) + loop.best_epoch,
        "validation_auc": [round(value, 4) for value in history],
    }
    return Trained(Model(architecture, findings, weights, record), held_out)


def _learn(
    accelerator: Accelerator,
    recipe: Recipe,
    weights: Weights,
    examples: Examples,
    taught: NDArray[np.bool_],
    checkpoint: Path,
    stops: Sequence[int | None] = (None, None),
) -> list[FindingLoop]:
    """The stages that learn from labels, each run to its stop. The last one holds the network."""
    architecture = recipe.architecture
    torch.manual_seed(recipe.seed)
    inputs = Features(examples, recipe, checkpoint.parent) if recipe.cached else Pictures(examples, recipe)
    trunk = None if recipe.cached else Trunk(architecture, weights, recipe.trunk)
    prevalence = torch.tensor(examples.targets[examples.training_rows].mean(axis=0))
    network = Network(architecture, prevalence, trunk, len(LESIONS) if recipe.rehearsals else 0)
    first = FindingLoop(accelerator, network, inputs, taught)
    first.run(checkpoint, stops[0])
    if not recipe.refinements:
        return [first]
    refined = Network(architecture, prevalence, Trunk(architecture, weights, "last"))
    refined.heads = network.heads
    second = Refinement(accelerator, refined, examples, recipe)
    second.run(checkpoint.with_stem(f"{checkpoint.stem}-refined"), stops[1])
    return [first, second]


def _measured(examples: Examples, recipe: Recipe, pretrained: Weights, path: Path) -> Weights:
    """The trunk's ranges and whitening on these examples."""
    if not path.exists():
        sample = partial(examples.picture, copy=1, recipe=recipe), examples.training_rows
        ranges = activation_ranges(recipe.architecture, pretrained, *sample)
        components = whitening(recipe.architecture, {**pretrained, **ranges}, *sample)
        with replacing(path) as temporary:
            temporary.write_bytes(save({**ranges, **components}))
    return read_weights(path)


def _updated(
    weights: Weights, changed: dict[str, Tensor], examples: Examples, recipe: Recipe, pretrained: Weights
) -> Weights:
    """`weights` with what was learned, and new ranges if the trunk is among it."""
    weights = dict(weights)
    for name, tensor in changed.items():
        if tensor.is_floating_point():  # Only kernels are large enough for rounding to be worth it.
            weights[name.removeprefix("trunk.")] = (
                halved(tensor.numpy()) if tensor.ndim == 4 else tensor.numpy()
            )
    if any(name.startswith("trunk.") for name in changed):
        sample = partial(examples.picture, copy=1, recipe=recipe), examples.training_rows
        weights.update(activation_ranges(recipe.architecture, {**pretrained, **weights}, *sample))
    return weights


def _digest(settings: object) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
