import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hilum.perception.training.augmentation import HOSPITALS, PAPER, Augmentation

DOWN, ACROSS = np.mgrid[:64, :64]
SPOT = np.exp(-((DOWN - 31.5) ** 2 + (ACROSS - 31.5) ** 2) / 8).astype(np.float32)


@given(st.integers(0, 10_000))
def test_a_changed_image_is_an_image_that_the_seed_fixes(seed):
    first, second = (HOSPITALS(SPOT, np.random.default_rng(seed)) for _ in range(2))
    assert first.shape == SPOT.shape and first.dtype == np.float32
    assert 0 <= first.min() < first.max() <= 1
    assert np.array_equal(first, second)


def test_the_defaults_change_nothing():
    assert np.allclose(Augmentation()(SPOT, np.random.default_rng(0)), SPOT, atol=1e-5)


def test_the_paper_moves_four_images_in_five_by_at_most_a_tenth():
    random = np.random.default_rng(0)
    images = [PAPER(SPOT, random) for _ in range(300)]
    assert 0.73 < np.mean([image is not SPOT for image in images]) < 0.87
    assert 5.5 < max(abs(np.average(ACROSS, weights=image) - 31.5) for image in images) < 6.5
