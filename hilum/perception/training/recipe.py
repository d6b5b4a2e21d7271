"""How a network is trained."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from hilum.core.errors import UsageError
from hilum.perception.pyramid.architecture import Architecture
from hilum.perception.training.augmentation import HOSPITALS, PAPER, Augmentation
from hilum.perception.training.lesions import LESIONS

Tuning = Literal["frozen", "last", "all"]

_LEAST = {
    "rehearsals": 0,
    "refinements": 0,
    "copies": 0,
    "batch_size": 2,
    "epochs": 1,
    "patience": 1,
    "seed": 0,
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults suit a few thousand images on a processor."""

    architecture: Architecture = field(default_factory=Architecture)
    trunk: Tuning = "frozen"
    """Which of the backbones' layers are tuned."""
    rehearsals: int = 0
    """Epochs in which the last stage first learns to find painted lesions."""
    refinements: int = 0
    """Epochs at the end in which the last stage is tuned together with the heads."""
    layout: bool = False
    """A linear layer on the top scale's means in zones of the picture joins the heads at the end."""
    refit: bool = False
    """Once validation has chosen the epochs and the calibration, the labels are learned afresh from all images."""
    subdue: bool = False
    """Reading lowers a picture's local contrast where it is above that of most training images."""
    copies: int = 4
    """A frozen trunk's features are kept on disk for this many copies of each image, all but one of them
    augmented. With 0, the trunk runs on a new copy in every epoch."""
    augmentation: Augmentation = HOSPITALS
    crop: float = 0.8
    """The share of a cached feature map's side that a training step sees."""
    mixup: float = 0.4
    """Cached features and their labels are blended in pairs, by shares from a beta distribution with this shape."""
    neighbours: float = 0.5
    """The say of a patient's neighbouring studies in a training label."""
    balance: float = 0.5
    """A finding's loss is weighted by its rarity to this power."""
    optimiser: Literal["adamw", "nadam"] = "adamw"
    """AdamW warms up and decays along a cosine; Nadam keeps its rate."""
    learning_rate: float = 2e-3
    trunk_share: float = 0.025
    """Of the learning rate, for the backbones' layers."""
    weight_decay: float = 0.3
    batch_size: int = 32
    """Images in a step of each process."""
    epochs: int = 12
    patience: int = 8
    """Training stops after this many epochs without a better validation AUC."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.trunk not in get_args(Tuning):
            raise UsageError(f"unknown trunk {self.trunk!r}; choose from {', '.join(get_args(Tuning))}")
        for name, least in _LEAST.items():
            if getattr(self, name) < least:
                raise UsageError(f"{name.replace('_', ' ')} must be at least {least}")
        if self.refinements and self.trunk != "frozen":
            raise UsageError("refinements follow a frozen trunk; give a tuned one 0 refinements")
        if self.rehearsals and not self.architecture.is_pyramid:
            raise UsageError("only a pyramid rehearses; give a baseline 0 rehearsals")
        if self.rehearsals and self.architecture.components[-1] < len(LESIONS):
            raise UsageError(f"rehearsal needs at least {len(LESIONS)} components at the top scale")
        if not self.learning_rate > 0:
            raise UsageError("the learning rate must be above 0")

    def changed(self, **settings: Any) -> "Recipe":
        """With other values for its own or its architecture's fields. None keeps a value."""
        given = {name: value for name, value in settings.items() if value is not None}
        shape = {f.name: given.pop(f.name) for f in fields(Architecture) if f.name in given}
        if unknown := given.keys() - {f.name for f in fields(self)}:
            raise UsageError(f"unknown training setting: {', '.join(sorted(unknown))}")
        return replace(self, **{"architecture": replace(self.architecture, **shape), **given})

    def stage(
        self, epochs: int, *, learning_rate: float, trunk_share: float, weight_decay: float
    ) -> "Recipe":
        """For a stage that tunes the trunk beside the main one: in small batches, and to its last epoch."""
        return replace(
            self,
            optimiser="adamw",
            learning_rate=learning_rate,
            trunk_share=trunk_share,
            weight_decay=weight_decay,
            batch_size=min(16, self.batch_size),
            epochs=epochs,
            patience=epochs,
        )

    @property
    def cached(self) -> bool:
        return self.trunk == "frozen" and self.copies > 0

    @property
    def bagged(self) -> bool:
        """Each of five or more heads on a frozen trunk leaves out a fold of patients, and scores it unseen."""
        return (
            self.trunk == "frozen"
            and not (self.refinements or self.layout)
            and self.architecture.members >= 5
        )


PRESETS = {
    "default": Recipe(),
    "bundled": Recipe(
        architecture=Architecture(members=4),
        rehearsals=12,
        refinements=5,
        layout=True,
        refit=True,
        subdue=True,
        copies=5,
        mixup=0,
        epochs=8,
    ),
    "paper": Recipe(
        architecture=Architecture(size=512, halve_vgg=False),
        trunk="all",
        augmentation=PAPER,
        neighbours=0,
        balance=0,
        optimiser="nadam",
        learning_rate=2e-6,
        trunk_share=1,
        weight_decay=0,
        batch_size=48,
        epochs=20,
        patience=20,
    ),
}
