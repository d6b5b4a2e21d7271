import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilum.perception.pyramid.architecture import SIZES
from hilum.perception.pyramid.contrast import LIMIT, equalise, local_contrast, subdued

some_pictures = given(st.sampled_from(SIZES[:6]), st.integers(0, 2**32))
quick = settings(max_examples=10, deadline=None, derandomize=True)


def picture(size, seed, grain):
    random = np.random.default_rng(seed)
    slope = np.linspace(0.2, 0.8, size, dtype=np.float32)
    return slope + grain * cv2.GaussianBlur(random.standard_normal((size, size), np.float32), (0, 0), 1.5)


@quick
@some_pictures
def test_a_picture_under_the_ceilings_is_only_equalised(size, seed):
    image = picture(size, seed, 0.02)
    assert np.array_equal(subdued(image, 1.01 * local_contrast(equalise(image))), equalise(image))


@quick
@some_pictures
def test_enhanced_detail_comes_back_to_the_plain_picture(size, seed):
    plain, enhanced = equalise(picture(size, seed, 0.03)), picture(size, seed, 0.09)
    result = subdued(enhanced, local_contrast(plain))
    assert result.dtype == np.float32 and np.abs(result).max() <= LIMIT
    assert local_contrast(result)[:3] == pytest.approx(local_contrast(plain)[:3], rel=0.15)
    assert np.abs(result - plain).mean() < np.abs(equalise(enhanced) - plain).mean() / 2


@pytest.mark.parametrize("image", [np.zeros((224, 224), np.float32), picture(224, 0, 0.1)])
def test_a_blank_picture_and_ceilings_of_nothing_give_numbers(image):
    assert np.isfinite(subdued(image, np.zeros(5, np.float32))).all()
