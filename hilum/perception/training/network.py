"""The papers' network in torch. `pyramid/trunk.py` and `pyramid/head.py` run the same layers for reading."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, relu

from hilum.perception.pyramid.architecture import (
    DILATIONS,
    FEATURE_STEPS,
    GROUPS,
    PEAK_GAIN,
    PEAK_SHARPNESS,
    PEAK_TYPICAL,
    Architecture,
    Weights,
)
from hilum.perception.pyramid.backbones import timm_name
from hilum.perception.training.recipe import Tuning

# timm's modules whose outputs are each scale's feature map.
_TAPS = {
    "vgg16": ("features.9", "features.16", "features.23"),
    "resnet50": ("layer1", "layer2", "layer3", "layer4"),
    "densenet121": (*(f"features.transition{n}.norm" for n in (1, 2, 3)), "features.norm5"),
}
_HALVED_VGG_TAPS = ("features.8", "features.15", "features.22")
# The stage before a pyramid's top scale, and before a baseline's. VGG16's has 5.9 million weights.
_LAST_STAGES = {
    2: ("resnet50.layer3", "densenet121.features.denseblock3"),
    3: ("resnet50.layer4", "densenet121.features.denseblock4"),
}


class DilatedBlock(nn.Module):
    """Group normalisation, spatial dropout and dilated convolutions, around a skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(GROUPS, width)
        self.dropout = nn.Dropout2d(0.1)
        branches = [nn.Conv2d(width, width // len(DILATIONS), 3, padding=d, dilation=d) for d in DILATIONS]
        for branch in branches:  # Starting near the identity converges faster.
            branch.weight.data *= 0.3
        self.branches = nn.ModuleList(branches)

    def forward(self, x: Tensor) -> Tensor:
        # With channels last, the gradient of narrow groups takes longer than all the rest of a step.
        y = self.norm(x.contiguous() if x.shape[1] < 4 * GROUPS else x)
        y = self.dropout(relu(y.contiguous(memory_format=torch.channels_last)))
        return x + torch.cat([branch(y) for branch in self.branches], dim=1)


class LinearHead(nn.Module):
    """Global average pooling and a linear layer: the single-network baselines' head."""

    def __init__(self, channels: int, prevalence: Tensor) -> None:
        super().__init__()
        self.scaling = nn.BatchNorm1d(channels, affine=False)
        self.dropout = nn.Dropout(0.2)
        self.classifier = nn.Linear(channels, len(prevalence))
        self.classifier.weight.data *= 0.1
        self.classifier.bias.data = torch.logit(prevalence, eps=1e-4)

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        pooled = self.maps(features).mean(dim=(2, 3))
        with torch.autocast(pooled.device.type, enabled=False):
            log_odds: Tensor = self.classifier(self.dropout(self.scaling(pooled)))
        return log_odds

    def maps(self, features: Sequence[Tensor]) -> Tensor:
        return features[0].float()


class PyramidHead(LinearHead):
    """Dilated blocks cascaded with max pooling, each scale joining on the way, then second-order pooling.

    The top scale's last `lesions` channels are maps of lesions. Their peaks go straight to the log-odds too, since
    an average over the picture dilutes a small one.
    """

    def __init__(self, architecture: Architecture, prevalence: Tensor, lesions: int = 0) -> None:
        super().__init__(architecture.pooled, prevalence)
        widths = architecture.widths
        self.laterals = nn.ModuleList(
            nn.Conv2d(architecture.joined(scale), width, 1) for scale, width in enumerate(widths)
        )
        self.risers = nn.ModuleList(nn.Conv2d(finer, coarser, 1) for finer, coarser in pairwise(widths))
        self.blocks = nn.ModuleList(DilatedBlock(width) for width in (*widths, widths[-1]))
        self.norm = nn.GroupNorm(GROUPS, widths[-1])
        self.second_order = nn.Conv2d(widths[-1], architecture.pooled, 1)
        self.peaks = nn.Parameter(torch.zeros(len(prevalence), lesions)) if lesions else None

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        log_odds = super().forward(features)
        if self.peaks is None:
            return log_odds
        maps = features[-1][:, -self.peaks.shape[1] :].float()
        peaks = (PEAK_SHARPNESS * maps).logsumexp(dim=(2, 3))
        return log_odds + (PEAK_GAIN * (peaks[:, None] - PEAK_TYPICAL) * self.peaks).sum(dim=2)

    def maps(self, features: Sequence[Tensor]) -> Tensor:
        x = self.laterals[0](features[0])
        for scale, coarser in enumerate(features[1:]):
            x = self.risers[scale](self.blocks[scale](max_pool2d(x, 2))) + self.laterals[scale + 1](coarser)
        x = self.blocks[-1](max_pool2d(self.blocks[-2](x), 2))
        projected: Tensor = self.second_order(relu(self.norm(x)))
        return projected.float().square()


class Trunk(nn.ModuleDict):
    """The ImageNet backbones, whitened and joined at each scale. Parameters are named as in `weights`."""

    def __init__(self, architecture: Architecture, weights: Weights, tuning: Tuning = "frozen") -> None:
        super().__init__({name: _backbone(name, architecture) for name in architecture.backbones})
        self.architecture = architecture
        self["whiten"] = nn.ModuleDict(
            {
                name: nn.ModuleDict(
                    {
                        str(scale): _conv_like(weights[f"whiten.{name}.{scale}.weight"].shape)
                        for scale in architecture.scales
                    }
                )
                for name in architecture.backbones
            }
        )
        self.load_state_dict(
            {name: torch.tensor(weights.get(name, 0)) for name in self.state_dict()}, assign=True
        )
        tuned = {
            "frozen": (),
            "last": _LAST_STAGES[architecture.scales[-1]],
            "all": tuple(architecture.backbones),
        }
        for name, parameter in self.named_parameters():
            parameter.requires_grad = name.startswith(tuned[tuning])
        self.train()

    def train(self, mode: bool = True) -> "Trunk":
        """Batch normalisation keeps ImageNet's statistics, which small batches would spoil."""
        return super().train(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        scales: list[list[Tensor]] = [[] for _ in self.architecture.scales]
        for name in self.architecture.backbones:
            seen = avg_pool2d(images, 2) if name == "vgg16" and self.architecture.halve_vgg else images
            maps = self[name](seen.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last))
            for joined, (scale, x) in zip(scales, maps.items(), strict=True):
                joined.append(self.get_submodule(f"whiten.{name}.{scale}")(x))
        return [
            torch.cat(joined, dim=1).clamp(-128 / FEATURE_STEPS, 127 / FEATURE_STEPS) for joined in scales
        ]


class Network(nn.Module):
    """Each member's log-odds, `(images, members, findings)`; from pictures, or without a trunk
    from cached features; both come channels last."""

    def __init__(
        self, architecture: Architecture, prevalence: Tensor, trunk: Trunk | None = None, lesions: int = 0
    ) -> None:
        super().__init__()
        self.trunk = trunk
        self.heads = nn.ModuleList(
            PyramidHead(architecture, prevalence, lesions)
            if architecture.is_pyramid
            else LinearHead(architecture.joined(architecture.scales[0]), prevalence)
            for _ in range(architecture.members)
        )

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        maps = [x.permute(0, 3, 1, 2) for x in inputs]
        if self.trunk is None:
            device = maps[0].device.type  # Cast here once, or autocast would for every member.
            dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
            features = [x.to(dtype) / FEATURE_STEPS for x in maps]
        else:
            features = self.trunk(maps[0])
        return torch.stack([head(features) for head in self.heads], dim=1)


def learned(network: nn.Module) -> dict[str, Tensor]:
    """What training changes: the parameters that are not frozen, and the heads' statistics."""
    tuned = {name for name, parameter in network.named_parameters() if parameter.requires_grad}
    return {
        name: values.detach().to("cpu", copy=True).contiguous()
        for name, values in network.state_dict().items()
        if name in tuned or name.startswith("heads.")
    }


def _backbone(name: str, architecture: Architecture) -> nn.Module:
    import timm

    taps = _HALVED_VGG_TAPS if name == "vgg16" and architecture.halve_vgg else _TAPS[name]
    with torch.device("meta"):  # Nothing is allocated for the layers that the taps leave out.
        whole = timm.create_model(timm_name(name)).eval()
    cut: nn.Module = timm.models.create_feature_extractor(
        whole, {taps[s]: str(s) for s in architecture.scales}
    )
    return cut


def _conv_like(shape: tuple[int, ...]) -> nn.Conv2d:
    return nn.Conv2d(shape[1], shape[0], 1)
