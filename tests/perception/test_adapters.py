"""TorchXRayVision's real classes, with random weights: the published ones are never downloaded."""

import numpy as np
import pytest
import torch
import torchvision

import hilum
from hilum.perception.plugins import load_detector
from hilum.perception.scoring import Scorer

xrv = pytest.importorskip("torchxrayvision")

PIXELS = np.random.default_rng(0).random((300, 260), np.float32)


def small_network(seed):
    torch.manual_seed(seed)
    layers = [torch.nn.Conv2d(1, 4, 3), torch.nn.ReLU(inplace=True), torch.nn.Dropout()]
    return torch.nn.Sequential(
        *layers, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(4, 2)
    )


def wrapped(model, **options):
    return hilum.TorchDetector(model, ["mass", "nodule"], hilum.Input(size=16), **options)


def test_identity_follows_the_weights():
    assert wrapped(small_network(0)).identity == wrapped(small_network(0)).identity
    assert wrapped(small_network(0)).identity != wrapped(small_network(1)).identity


def test_a_torch_module_keeps_the_contract():
    model = small_network(0)
    assert [check for check in hilum.check_detector(wrapped(model, layer=model[0])) if check.problem] == []


def test_a_bare_module_gets_advice():
    with pytest.raises(hilum.InputError, match=r"hilum\.TorchDetector"):
        load_detector(small_network(0))


def test_grad_cam_of_a_pooled_linear_head_averages_to_its_logit():
    model = small_network(0)
    detector = wrapped(model, layer=model[1])
    batch = hilum.prepare(PIXELS, detector.input)[None]
    logits = model(torch.from_numpy(batch)) - model[-1].bias
    assert detector.locate(batch).sum(axis=(2, 3)) == pytest.approx(logits.detach().numpy(), abs=1e-5)


def test_densenet_scores_are_probabilities_again(tmp_path, monkeypatch):
    torch.manual_seed(0)
    plain = xrv.models.DenseNet().eval()
    with torch.no_grad():
        plain.classifier.weight *= 3 / plain(torch.full((1, 1, 224, 224), 200.0)).abs().max()
    torch.save(plain, tmp_path / "random.pt")
    monkeypatch.setattr(xrv.models, "get_weights", lambda *_, **__: tmp_path / "random.pt")
    scorer = Scorer(load_detector("torchxrayvision:densenet121-res224-nih"), hilum.load_ontology())
    batch = hilum.prepare(PIXELS, scorer.input)[None]
    assert (batch.min(), batch.max()) == (-1024, 1024)
    with torch.no_grad():
        raw = plain(torch.from_numpy(batch)).sigmoid().numpy()
    assert scorer.predict(batch) == pytest.approx(raw[:, :14], abs=1e-5)
    assert (len(scorer.findings), scorer.unknown) == (14, ())
    points = xrv.models.model_urls["densenet121-res224-nih"]["op_threshs"]
    assert scorer.thresholds["atelectasis"] == pytest.approx(points[0])
    assert scorer.locate(batch).shape == (1, 14, 7, 7)


def test_resnet(tmp_path, monkeypatch):
    plain = torchvision.models.resnet50(num_classes=18)
    plain.conv1 = torch.nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    torch.save(plain.state_dict(), tmp_path / "random.pt")
    monkeypatch.setattr(xrv.models, "get_weights", lambda *_, **__: tmp_path / "random.pt")
    scorer = Scorer(load_detector(xrv.models.ResNet("resnet50-res512-all")), hilum.load_ontology())
    assert (scorer.input.size, scorer.unknown) == (512, ())
    assert scorer.predict(hilum.prepare(PIXELS, scorer.input)[None]).shape == (1, len(scorer.findings))
