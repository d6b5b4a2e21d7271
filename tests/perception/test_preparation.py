import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.core.errors import InputError
from hilum.perception.detector import FITS, Input
from hilum.perception.overlay import peak
from hilum.perception.preparation import prepare, project, resize, square

shapes = st.tuples(st.integers(2, 1200), st.integers(2, 1200))


def noise(shape):
    return np.random.default_rng(0).random(shape, np.float32)


@given(shapes, st.sampled_from(FITS), st.integers(1, 80))
def test_any_image_gives_the_wanted_input(shape, fit, size):
    prepared = prepare(noise(shape), Input(size=size, channels=3, fit=fit))
    assert (prepared.shape, prepared.dtype) == ((3, size, size), np.float32)
    assert 0 <= prepared.min() <= prepared.max() <= 1


@given(st.floats(0.05, 0.8), st.floats(0, 0.2), st.sampled_from(FITS))
def test_the_range_that_a_file_uses_does_not_matter(gain, offset, fit):
    pixels, wanted = noise((90, 70)), Input(size=32, fit=fit)
    assert np.allclose(square(pixels * gain + offset, wanted), square(pixels, wanted), atol=1e-4)


def test_channels_are_normalised():
    wanted = Input(size=2, channels=3, mean=[0, 0.25, 0.5], std=0.5, stretch=False)
    assert prepare(np.full((4, 4), 0.5, np.float32), wanted)[:, 0, 0].tolist() == [1, 0.5, 0]


@pytest.mark.parametrize("side", [1000, 2500, 2501])
def test_grid_lines_do_not_alias(side):
    grid = np.zeros((side, side), np.float32)
    grid[::2] = 1
    assert np.abs(resize(grid, (100, 100)) - 0.5).max() < 0.05


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("shape", [(400, 600), (600, 400)])
def test_a_map_lands_where_the_spot_was(fit, shape):
    pixels, wanted = np.zeros(shape, np.float32), Input(size=60, fit=fit)
    pixels[245:255, 145:155] = 1
    x, y = peak(project(square(pixels, wanted), wanted, shape))
    assert (x * shape[1], y * shape[0]) == pytest.approx((150, 250), abs=8)


@pytest.mark.parametrize(
    "wrong", [{"size": 0}, {"channels": 2}, {"fit": "zoom"}, {"std": 0}, {"mean": (1, 2)}]
)
def test_a_wrong_input_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Input(**wrong)
