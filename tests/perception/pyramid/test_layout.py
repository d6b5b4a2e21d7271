import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilum.perception.pyramid.architecture import SIZES, Architecture
from hilum.perception.pyramid.layout import layout_features
from hilum.perception.pyramid.operators import GraphWriter
from hilum.perception.pyramid.runtime import compile_graph
from hilum.perception.pyramid.trunk import IMAGE


def measure(channel, size):
    graph = GraphWriter()
    features = layout_features(graph, Architecture(size=size), IMAGE)
    return compile_graph(graph, len(channel), [features])(channel.astype(np.float32))[0]


def test_a_place_counts_in_its_zone_and_the_margin_in_none():
    channel = np.zeros((20, 20))
    channel[0] = 9
    channel[6:10, 14:18] = -2
    zones, (mean, positive, negative) = np.split(measure(channel, 320), [8])
    assert zones == pytest.approx([0, 0, -1, 0, 0, 0, 0, 0])
    assert (mean, positive, negative) == pytest.approx((1.5 * -2 / 16, 0, 1.5 * 2 / 4))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(SIZES), st.integers(0, 2**32))
def test_a_mirror_image_has_the_same_layout_and_an_upturned_one_has_not(size, seed):
    channel = np.random.default_rng(seed).standard_normal((size // 16,) * 2)
    features = measure(channel, size)
    assert measure(channel[:, ::-1], size) == pytest.approx(features, abs=1e-5)
    assert measure(channel[::-1], size) != pytest.approx(features, abs=1e-3)
