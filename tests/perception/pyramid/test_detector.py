import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hilum
from hilum.core.calibration import logit
from hilum.core.metrics import auc
from hilum.perception.pyramid import runtime
from hilum.perception.pyramid.contrast import LIMIT, equalise
from hilum.perception.pyramid.detector import BUNDLED, load_pyramid

CHEST = hilum.load_radiograph(Path(hilum.__file__).parent / "api/demo.png").pixels


@pytest.fixture(scope="module")
def detector():
    return load_pyramid()


@pytest.fixture(scope="module")
def batch(detector):
    return np.stack(
        [hilum.prepare(pixels, detector.input) for pixels in (CHEST, CHEST[20:, ::-1], CHEST[:-40])]
    )


def test_a_result_depends_on_neither_its_batch_nor_its_thread(detector, batch):
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(detector.predict, batch[:, None]))
    assert np.array_equal(detector.predict(batch), np.concatenate(alone))


def test_int8_stays_near_float32(detector, batch):
    exact = load_pyramid(precision="float32")
    assert exact.identity == detector.identity
    assert np.abs(logit(exact.predict(batch)) - logit(detector.predict(batch))).mean() < 0.1


def test_processors_without_a_byte_dot_product_get_the_same_result(detector, batch, monkeypatch):
    monkeypatch.setattr(runtime, "has_byte_dot_product", lambda: False)
    assert load_pyramid().predict(batch) == pytest.approx(detector.predict(batch), abs=0.005)


@pytest.mark.parametrize("gamma", [0.6, 1.6])
def test_gamma_changes_little(detector, batch, gamma):
    assert np.abs(logit(detector.predict(batch**gamma)) - logit(detector.predict(batch))).mean() < 0.15


@given(st.lists(st.floats(0, 1, width=32), min_size=256, max_size=256))
def test_equalising_keeps_the_order_of_greys(values):
    image = np.array(values, np.float32).reshape(16, 16)
    result = equalise(image).ravel()[np.argsort(image, axis=None)]
    assert np.all(np.diff(result) >= 0) and np.abs(result).max() <= LIMIT


def test_an_effusion_is_located_low_in_the_chest(detector, batch):
    heat = detector.locate(batch[:1])[0, detector.findings.index("pleural_effusion")]
    assert np.unravel_index(heat.argmax(), heat.shape)[0] >= 0.4 * len(heat)


def test_reading_imports_no_torch():
    code = "import hilum, sys; hilum.Reader(); sys.exit('torch' in sys.modules or 'timm' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_shipped_weights_stay_under_20_mb():
    assert sum(file.stat().st_size for file in BUNDLED.parent.rglob("*.safetensors")) < 20e6


def test_effusions_are_found_in_patients_it_was_not_trained_on(detector, shared):
    nih = shared / "data/nih"
    held = pl.read_csv(nih / "split.csv").filter(split="test").select("id")
    studies = held.join(pl.read_csv(nih / "labels.csv.gz"), on="id").sort("id").group_by("Effusion").head(25)
    files = [(nih / "images" / name).with_suffix(".jpg") for name in studies["id"]]
    images = np.stack([hilum.prepare(hilum.load_radiograph(file).pixels, detector.input) for file in files])
    scores = detector.predict(images)[:, detector.findings.index("pleural_effusion")]
    assert auc(studies["Effusion"], scores) > 0.75
