"""The network is written twice, in torch to train and in ONNX to read. These hold the two together."""

import numpy as np
import pytest
import torch

from hilum.core.calibration import logit
from hilum.perception.pyramid.architecture import Architecture
from hilum.perception.pyramid.backbones import pretrained_weights
from hilum.perception.pyramid.contrast import equalise
from hilum.perception.pyramid.detector import PyramidDetector
from hilum.perception.pyramid.stored import Calibration, Model
from hilum.perception.training.activations import activation_ranges, whitening
from hilum.perception.training.findings import _blended
from hilum.perception.training.network import Network, Trunk, learned

SMALL = {"size": 224, "components": (4, 8, 16), "widths": (16, 16, 32), "pooled": 32, "members": 2}


def picture(seed):
    coarse = np.random.default_rng(seed).random((14, 14), np.float32)
    return torch.nn.functional.interpolate(torch.tensor(coarse)[None, None], 224, mode="bilinear")[
        0, 0
    ].numpy()


@pytest.mark.parametrize(
    ("name", "halve", "lesions"),
    [
        ("vgg16+resnet50", True, 3),
        ("vgg16+densenet121", False, 0),
        ("resnet50", True, 0),
        ("densenet121", True, 0),
    ],
)
def test_reading_computes_what_training_does(name, halve, lesions):
    architecture = Architecture(name, halve_vgg=halve, **SMALL)
    weights = dict(pretrained_weights(architecture))
    for measure in (activation_ranges, whitening):
        weights |= measure(architecture, weights, lambda n: equalise(picture(n)), range(2))
    torch.manual_seed(0)
    network = Network(architecture, torch.tensor([0.3, 0.5]), Trunk(architecture, weights), lesions).eval()
    for tensor in network.heads.state_dict().values():
        if tensor.is_floating_point():
            tensor += torch.rand_like(tensor) * 0.1 - 0.05
    with torch.no_grad():
        expected = network([torch.tensor(equalise(picture(5)))[None, :, :, None]]).mean(dim=1).numpy()
    weights |= {key: tensor.numpy() for key, tensor in learned(network).items()}
    model = Model(architecture, dict.fromkeys("ab", Calibration(1, 0, 0.5)), weights)
    for precision, tolerance in (("float32", 1e-3), ("int8", 0.1)):
        read = PyramidDetector(model, precision=precision).predict(picture(5)[None, None])
        assert logit(read) == pytest.approx(expected, abs=tolerance)


def test_mixup_never_shows_a_member_a_study_that_it_leaves_out():
    folds = torch.arange(12) % 3
    taught = 1 - torch.eye(3)[folds]
    features, targets = _blended([torch.eye(12)], torch.eye(12), taught, 0.4)
    assert torch.equal(features[0] > 0, targets > 0)
    for row, sources in enumerate(targets > 0):
        assert folds[sources].tolist() == [folds[row]] * 2
