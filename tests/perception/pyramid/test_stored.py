import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from hilum import InputError
from hilum.perception.pyramid.backbones import backbone_file
from hilum.perception.pyramid.detector import load_pyramid
from hilum.perception.pyramid.stored import load_model, save_model

STORED = Path(__file__).parents[2] / "formats/model-1"
SCORES = [0.26951, 0.4682]
DOWN, ACROSS = np.mgrid[:224, :224] / 224
WAVES = (0.5 + 0.25 * np.sin(20 * ACROSS * DOWN) + 0.25 * np.cos(9 * DOWN)).astype(np.float32)[None, None]


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "model"))


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.02)])
def test_format_1_still_opens_and_scores_the_same(precision, tolerance):
    detector = load_pyramid(STORED, precision=precision)
    assert (detector.identity, detector.findings) == ("pyramid-71322f394d2c", ("mass", "normal"))
    assert detector.predict(WAVES)[0] == pytest.approx(SCORES, abs=tolerance)


def test_saving_keeps_the_identity(folder):
    save_model(load_model(STORED), folder)
    assert load_model(folder).identity == load_model(STORED).identity


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade Hilum"),
        ({"architecture": {"depth": 3}}, "damaged"),
        ({"findings": []}, "damaged"),
        ({"findings": {"mass": {"slope": 1, "intercept": 0, "threshold": 0.5}}}, "do not belong together"),
    ],
)
def test_a_newer_or_changed_description_is_refused(folder, change, message):
    path = folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_model(folder)


def test_truncated_or_missing_files_are_named(folder):
    weights = folder / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"weights\.safetensors: damaged"):
        load_model(folder)
    weights.unlink()
    with pytest.raises(InputError, match=r"weights\.safetensors: "):
        load_model(folder)
    with pytest.raises(InputError, match="not a folder written by `hilum train`"):
        load_model(folder.parent)


def test_backbones_come_from_a_folder(tmp_path, monkeypatch):
    files = {name: backbone_file(name) for name in ("vgg16", "resnet50")}
    monkeypatch.setenv("HILUM_BACKBONES", str(tmp_path))
    with pytest.raises(InputError, match=r"hf download timm/vgg16\.tv_in1k"):
        load_pyramid(STORED)
    for name, file in files.items():
        (tmp_path / f"{name}.tv_in1k").mkdir()
        (tmp_path / f"{name}.tv_in1k/model.safetensors").symlink_to(file)
    assert load_pyramid(STORED).predict(WAVES)[0] == pytest.approx(SCORES, abs=0.02)
    (tmp_path / "vgg16.tv_in1k/model.safetensors").unlink()
    (tmp_path / "vgg16.tv_in1k/model.safetensors").symlink_to(files["resnet50"])
    with pytest.raises(InputError, match="do not fit"):
        load_pyramid(STORED)
